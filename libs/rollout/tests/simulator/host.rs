//! A machine with its kubelet and its daemon. The daemon keeps to the real one's handshake.

use crate::api::*;

const REBOOT_TIME: i64 = 60;
const RESTART_TIME: i64 = 2;
const LATE_DEATH: i64 = 180;
/// After this long, the daemon reports a drain as failed.
const DRAIN_PATIENCE: i64 = 3600;

#[derive(Clone, Debug, Default)]
pub(crate) struct Host {
    pub(crate) config: String,
    pub(crate) applied_at: i64,
    pub(crate) update: Option<Update>,
    /// The config whose update was undone, and is not tried again.
    pub(crate) failed_on: Option<String>,
    /// Neither its kubelet nor its daemon runs.
    pub(crate) is_dead: bool,
    pub(crate) not_ready_until: i64,
    pub(crate) disk_pressure_until: i64,
    pub(crate) drain_blocked_until: i64,
    pub(crate) deleted_at: Option<i64>,
}

#[derive(Clone, Debug)]
pub(crate) struct Update {
    config: String,
    ends: i64,
    reboots: bool,
}

impl Host {
    /// Takes the host and its Node one step on.
    pub(crate) fn step(&mut self, node: &mut NodeObject, api: &Api) {
        if !self.is_dead {
            match self.update.take_if(|update| update.ends <= api.now) {
                Some(update) => self.finish(update, api),
                None if self.update.is_none() => self.daemon(node, api),
                None => {}
            }
        }
        let is_ready = self.is_ready(api);
        if node.ready.is_good != is_ready {
            node.ready = Condition {
                is_good: is_ready,
                since: api.now,
            };
        }
        let has_room = self.disk_pressure_until <= api.now;
        if node.disk.is_good != has_room {
            node.disk = Condition {
                is_good: has_room,
                since: api.now,
            };
        }
    }

    /// The times at which it may do something by itself.
    pub(crate) fn timers(&self, node: &NodeObject) -> impl Iterator<Item = i64> + use<> {
        let always = [
            self.not_ready_until,
            self.disk_pressure_until,
            self.drain_blocked_until,
            self.applied_at + LATE_DEATH,
        ];
        let update_ends = self.update.as_ref().map(|update| update.ends);
        let drain_overdue = drain_started(node).map(|since| since + DRAIN_PATIENCE);
        always
            .into_iter()
            .chain(update_ends)
            .chain(self.deleted_at)
            .chain(drain_overdue)
    }

    fn is_ready(&self, api: &Api) -> bool {
        let is_killed = match api.quality(&self.config) {
            Quality::KillsNode => true,
            Quality::KillsNodeLater => api.now >= self.applied_at + LATE_DEATH,
            _ => false,
        };
        let is_rebooting = self.update.as_ref().is_some_and(|update| update.reboots);
        !self.is_dead && !is_killed && !is_rebooting && self.not_ready_until <= api.now
    }

    fn finish(&mut self, update: Update, api: &Api) {
        if api.quality(&update.config) == Quality::FailsUpdate {
            self.failed_on = Some(update.config);
        } else {
            self.config = update.config;
            self.applied_at = api.now;
            self.failed_on = None;
        }
    }

    fn daemon(&mut self, node: &mut NodeObject, api: &Api) {
        let desired = node.get(DESIRED).to_owned();
        if node.get(RETRY) == "granted" {
            self.failed_on = None;
            node.annotations.remove(RETRY);
        } else if desired == self.config {
            self.come_to_rest(node);
        } else if self.failed_on.as_ref() == Some(&desired) {
            node.set(CURRENT, &self.config);
            node.set(STATE, "Degraded");
            node.set(REASON, "the update was undone");
        } else {
            self.update(node, desired, api);
        }
    }

    fn come_to_rest(&mut self, node: &mut NodeObject) {
        if node.get(WANTED_DRAIN).starts_with("drain-") {
            node.set(WANTED_DRAIN, &format!("uncordon-{}", self.config));
        } else if node.get(CORDON).is_empty() {
            self.failed_on = None;
            node.set(CURRENT, &self.config);
            node.set(STATE, "Done");
            node.set(REASON, "");
        }
    }

    fn update(&mut self, node: &mut NodeObject, desired: String, api: &Api) {
        node.set(CURRENT, &self.config);
        // Another try keeps the failure on show.
        if !node.has_failed() {
            node.set(STATE, "Working");
        }
        let needs_drain = api.configs[&desired].needs_drain;
        let request = format!("drain-{desired}");
        let is_answered = node.get(WANTED_DRAIN) == request && !node.has_open_request();
        let is_drained = is_answered && (node.cordoned || node.get(CORDON).is_empty());
        if needs_drain && !is_drained {
            node.set(WANTED_DRAIN, &request);
            if !node.has_open_request() {
                node.set(APPLIED_DRAIN, "");
            }
            if drain_started(node).is_some_and(|since| api.now >= since + DRAIN_PATIENCE) {
                node.set(STATE, "Degraded");
                node.set(REASON, "failed to drain node after 1 hour");
            }
            return;
        }
        let duration = if needs_drain {
            REBOOT_TIME
        } else {
            RESTART_TIME
        };
        self.update = Some(Update {
            config: desired,
            ends: api.now + duration,
            reboots: needs_drain,
        });
    }
}

pub(crate) fn drain_started(node: &NodeObject) -> Option<i64> {
    let since: jiff::Timestamp = node.annotations.get(DRAIN_STARTED)?.parse().ok()?;
    Some(since.as_second())
}
