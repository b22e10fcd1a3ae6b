//! What a host remembers of tasks, packages, hooks and reboot signals. This is part of the stored
//! state.

use jiff::{SignedDuration, Timestamp};
use mco_crds::LastPatch;
use mco_render::node_config::Hook;
use serde::{Deserialize, Serialize};

use crate::packages::{ManagedPackages, PackageChange};

/// A signal that comes back this soon after a reboot may be one that each boot brings, or that an
/// hourly timer creates whatever happens.
const QUICK_RETURN: SignedDuration = SignedDuration::from_hours(3);
/// A signal counts as having survived once it has come back quickly after this many reboots in a row.
const MAX_QUICK_RETURNS: u8 = 2;

/// What outlasts an update, and belongs to no config. An earlier version drops it, which costs the
/// node at most one more turn.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::host) struct Maintenance {
    /// The tasks of the last turn that had any, and that succeeded.
    pub(in crate::host) finished_tasks: Option<TaskReceipt>,
    pub(in crate::host) last_patch: Option<LastPatch>,
    /// Finds the `ProvenPackages` in the content store, if the host was a canary when it was last
    /// patched.
    pub(in crate::host) proven_hash: Option<String>,
    pub(in crate::host) signals: SignalMemory,
    pub(in crate::host) open_hooks: Option<OpenHooks>,
}

/// Tells the tasks of one turn from all others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TaskReceipt {
    pub(crate) granted: Timestamp,
    /// The request for a reboot that the turn serves.
    pub(crate) reboot_request: Option<String>,
}

/// Tells one turn from the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TurnId {
    /// The node's desired config.
    pub(crate) config: String,
    /// When the turn's tasks were granted, if it has any.
    pub(crate) tasks_granted: Option<Timestamp>,
}

/// A turn whose `beforeDrain` hooks have begun, and whose `afterUpdate` hooks are still owed.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::host) struct OpenHooks {
    pub(in crate::host) turn: TurnId,
    /// Whether every `beforeDrain` hook has succeeded.
    pub(in crate::host) have_passed: bool,
    /// The hooks to run if the turn ends without an update. The host may never get their config.
    pub(in crate::host) after_update: Vec<Hook>,
}

/// The tasks that an update carries out.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::host) struct JournalTasks {
    pub(in crate::host) receipt: TaskReceipt,
    /// The round of patching that the update is a part of.
    pub(in crate::host) patch_round: Option<Timestamp>,
    /// Finds the `ProvenPackages` in the content store, if the host is that round's canary.
    pub(in crate::host) proven_hash: Option<String>,
}

/// The part of an update that changes packages.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::host) struct Installation {
    pub(in crate::host) change: PackageChange,
    /// The packages of the new config.
    pub(in crate::host) managed: ManagedPackages,
    /// The stamp of the reboot signal from before the change, if there was one.
    pub(in crate::host) earlier_signal: Option<String>,
    /// Whether dnf could not tell before the change, so that a later signal may be an old one.
    pub(in crate::host) was_signal_unknown: bool,
}

/// Recognizes a reboot signal that reboots do not end.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::host) struct SignalMemory {
    /// The reason of the signal that has survived, for as long as that stays the same.
    survivor: Option<String>,
    /// When the host last rebooted with a signal. This is forgotten when a new signal is seen.
    rebooted: Option<Timestamp>,
    /// After how many reboots in a row a new signal has followed quickly.
    quick_returns: u8,
}

impl Maintenance {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl SignalMemory {
    /// Notes a reboot that a signal preceded. `reason` is that of the signal after it, if any.
    pub(in crate::host) fn note_reboot(&mut self, reason: Option<&str>, now: Timestamp) {
        self.survivor = reason.map(str::to_owned);
        self.rebooted = Some(now);
    }

    /// Notes the signal that the host has now, by its reason.
    pub(in crate::host) fn observe(&mut self, reason: Option<&str>, now: Timestamp) {
        if self.survivor.as_deref() == reason {
            return;
        }
        self.survivor = None;
        let Some(reason) = reason else {
            return;
        };
        let Some(rebooted) = self.rebooted.take() else {
            return;
        };

        if now.duration_since(rebooted) >= QUICK_RETURN {
            self.quick_returns = 0;
            return;
        }
        self.quick_returns += 1;
        if self.quick_returns >= MAX_QUICK_RETURNS {
            self.quick_returns = 0;
            self.survivor = Some(reason.to_owned());
        }
    }

    pub(in crate::host) fn has_survived(&self, reason: &str) -> bool {
        self.survivor.as_deref() == Some(reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minute(count: i64) -> Timestamp {
        Timestamp::UNIX_EPOCH + SignedDuration::from_mins(count)
    }

    #[test]
    fn a_signal_that_is_there_after_its_reboot_has_survived_until_it_goes_or_changes() {
        let mut memory = SignalMemory::default();
        memory.note_reboot(Some("a"), minute(0));
        memory.observe(Some("a"), minute(100));
        assert!(memory.has_survived("a"));

        let mut changed = memory.clone();
        changed.observe(Some("a and b"), minute(101));
        assert!(!changed.has_survived("a and b"));

        memory.observe(None, minute(101));
        memory.observe(Some("a"), minute(102));
        assert!(!memory.has_survived("a"));
    }

    /// How many reboots a host makes if each is followed, after `delay`, by a signal. Stops at ten.
    fn reboots_with(delay: i64, reason_after: fn(i64) -> String) -> i64 {
        let mut memory = SignalMemory::default();
        for reboots in 1..10 {
            let now = reboots * 1000;
            memory.note_reboot(None, minute(now));
            memory.observe(None, minute(now));
            let reason = reason_after(reboots);
            memory.observe(Some(&reason), minute(now + delay));
            memory.observe(Some(&reason), minute(now + delay + 1));
            if memory.has_survived(&reason) {
                return reboots;
            }
        }
        10
    }

    #[test]
    fn a_signal_that_each_boot_brings_a_little_later_costs_two_reboots() {
        assert_eq!(reboots_with(1, |_| "a".to_owned()), 2);
        assert_eq!(reboots_with(179, |boot| format!("boot {boot}")), 2);
    }

    #[test]
    fn signals_that_come_long_after_each_reboot_are_all_new() {
        assert_eq!(reboots_with(180, |_| "a".to_owned()), 10);
    }
}
