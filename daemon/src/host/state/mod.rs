//! What the daemon remembers on the host. It is all in one file, so one rename changes all of it.
//!
//! **The JSON of these types is a stored format.** A later version of the daemon must be able to
//! open it, and the undo timer may run an earlier version on it. So a change that an earlier
//! version would misread needs a new [`FORMAT`] and a migration in [`State::parse`].

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{anyhow, ensure};
use mco_crds::PastUpdate;
use mco_crds::names::NO_CONFIG;
use serde::{Deserialize, Serialize};

use crate::managed_paths::ManagedPaths;
use crate::os_update::{ExpectedOs, OsChange};
use crate::passwords::PasswordChange;
use crate::rootfs::{FsObject, Tree};

const FORMAT: u32 = 1;

/// The contents of `state.json`.
#[derive(Serialize, Deserialize)]
pub(super) struct State {
    format: u32,
    /// The config of the last update that was confirmed.
    pub(super) current: InstalledConfig,
    /// The update that is under way, if any.
    pub(super) journal: Option<Journal>,
    /// The last update that was undone. It is forgotten when a later update is confirmed, when a
    /// retry is granted, or when the node is idle at its desired config.
    pub(super) failure: Option<Failure>,
    /// The last updates, newest first. They are only shown, so an earlier version may drop them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) history: Vec<PastUpdate>,
}

/// A config, and what it amounts to on this host: the paths that it manages and the OS to boot.
#[derive(Serialize, Deserialize)]
pub(super) struct InstalledConfig {
    pub(super) name: String,
    /// Finds the MachineConfig's spec in the content store. A host that has never been updated has
    /// no spec.
    #[serde(rename = "spec")]
    pub(super) spec_hash: Option<String>,
    #[serde(rename = "claims")]
    pub(super) paths: ManagedPaths,
    #[serde(rename = "booted")]
    pub(super) expected_os: ExpectedOs,
}

/// An update that is under way, with all that is needed to finish it or to undo it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Journal {
    #[serde(rename = "to")]
    pub(super) new_config: InstalledConfig,
    /// Every path that either config manages or that the OS backend rewrites, as the update found
    /// it.
    #[serde(rename = "before")]
    pub(super) tree_before: Tree,
    /// The password changes, by user name.
    pub(super) passwords: BTreeMap<String, PasswordChange>,
    #[serde(rename = "os")]
    pub(super) os_change: OsChange,
    #[serde(rename = "effect")]
    pub(super) post_action: PostAction,
    #[serde(rename = "forced")]
    pub(super) mode: UpdateMode,
    /// How long the undo timer waits.
    pub(super) undo_after_seconds: u64,
    /// The id of the boot in which the update began, or `None` if it has no post-update action.
    #[serde(rename = "beganIn")]
    pub(super) boot_id_at_start: Option<String>,
    pub(super) stage: Stage,
    #[serde(rename = "redone")]
    pub(super) attempt: Attempt,
    /// Once this is set, the journal goes through its stages again, towards the old config.
    pub(super) undo: Option<Undo>,

    // An earlier version ignores the fields below, and finishes the update as it would its own.
    /// The paths that had drifted, and that neither the update nor its undo touches.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) spared_paths: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Checks::is_empty")]
    pub(super) checks: Checks,
    /// The kubelet's checkpoints, if each reboot of the update and of its undo must remove them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) stale_checkpoints: Vec<String>,
}

/// What must hold after an update's restarts or its reboot.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Checks {
    /// The units that the update changes or acts on, and that were not failing before it.
    pub(super) must_not_fail: BTreeSet<String>,
    /// Those that were. The update is not to blame if they go on failing.
    pub(super) failing_before: BTreeSet<String>,
    /// The units of the kubelet and the runtime, as far as they were running before.
    pub(super) must_run: BTreeSet<String>,
    /// The directory that the kubelet must have been started with.
    pub(super) kubelet_config_dir: Option<String>,
    /// The drop-ins of the KubeletConfigs whose settings no flag may defeat.
    pub(super) kubelet_dropins: BTreeSet<String>,
}

/// How far an update, or its undo, has come.
///
/// ```text
///            +-- no post-update action -------+
///            |                                v
/// Writing ---+-- service actions --> Acting --> Confirming
///    ^       |                                ^
///    |       +-- reboot --> Rebooting --------+
///    |                          |
///    +-- the reboot lost the ---+
///        change
/// ```
///
/// A reboot has *lost* the change if the host comes up without all the files and OS settings that
/// were written, as it may after a hard reset. An update is then made again once, and an undo up to
/// twice.
///
/// If any stage fails or the undo timer fires, the journal gets an [`Undo`] and starts again from
/// `Writing`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Stage {
    /// Paths and passwords are being written, and the OS backend is being run.
    Writing,
    /// The service actions are being taken, one at a time.
    Acting {
        /// How many actions are complete, which is also the index of the next one.
        #[serde(rename = "done")]
        completed: usize,
        /// Which try at the next action this is, counted from 1. An action may kill the daemon,
        /// so a try is recorded before it is made.
        tries: u8,
    },
    /// The update waits for the boot with this id to end.
    Rebooting {
        #[serde(rename = "from")]
        boot_id: String,
    },
    /// The host has the config, and the update waits for the daemon to reach the API server. An
    /// undo that reaches this stage is complete.
    Confirming,
}

/// What makes an update's written files take effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum PostAction {
    /// The files are only written. Such an update needs neither systemd nor the undo timer.
    Nothing,
    /// These actions are taken in order.
    Services(Vec<ServiceAction>),
    /// The host reboots.
    Reboot,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ServiceAction {
    /// systemd reads its unit files again.
    DaemonReload,
    /// This unit is reloaded.
    Reload(String),
    /// This unit is restarted.
    Restart(String),
}

/// Why an update is made. The journal stores this as the boolean `forced`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub(crate) enum UpdateMode {
    /// The node has a new desired config. The disruption policy chooses the post-update action.
    Normal,
    /// An administrator has created the force file. Drifted paths are overwritten, the kernel
    /// arguments are set again and the host reboots, even if the two configs are the same.
    Forced,
}

/// Which pass through the stages a journal is on. An undo starts again at `First`.
///
/// The journal stores this as the boolean `redone`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub(super) enum Attempt {
    /// No reboot has lost the change so far.
    First,
    /// A reboot lost the change, so it is being made once more. An update gets no third attempt.
    Second,
}

/// Marks a journal as being undone.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Undo {
    pub(super) failure: Failure,
    /// Whether anything may be running with the new config. If so, the undo has to repeat the
    /// post-update action after it has restored the files.
    pub(super) took_effect: bool,
    /// How often the undo has started again because a reboot showed it to be incomplete. An earlier
    /// version ignores this field, and goes by the journal's [`Attempt`].
    #[serde(default, skip_serializing_if = "is_zero")]
    pub(super) repeats: u8,
}

fn is_zero(count: &u8) -> bool {
    *count == 0
}

/// An update that was undone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Failure {
    /// The config that the update was for.
    pub(crate) config: String,
    pub(crate) reason: String,
    /// Whether the daemon may try the update again without being granted a retry. This is set if a
    /// stage failed before any restart or reboot, because repeating that harms no workload.
    #[serde(rename = "retry")]
    pub(crate) is_retryable: bool,
}

impl Default for State {
    /// The state of a host that has never been updated.
    fn default() -> Self {
        let current = InstalledConfig {
            name: NO_CONFIG.into(),
            spec_hash: None,
            paths: ManagedPaths::new(),
            expected_os: ExpectedOs::default(),
        };
        Self {
            format: FORMAT,
            current,
            journal: None,
            failure: None,
            history: Vec::new(),
        }
    }
}

impl State {
    pub(super) fn parse(json: &str) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        let Header { format } = serde_json::from_str(json).map_err(redact_parse_error)?;
        ensure!(
            format == FORMAT,
            "it has format {format}, and this daemon reads format {FORMAT}; run the release that \
             wrote it, or a later one"
        );
        serde_json::from_str(json).map_err(redact_parse_error)
    }

    /// The hashes of everything in the content store that this state refers to.
    pub(super) fn referenced_hashes(&self) -> BTreeSet<&str> {
        let mut hashes = BTreeSet::new();
        self.current.collect_hashes(&mut hashes);
        if let Some(journal) = &self.journal {
            journal.new_config.collect_hashes(&mut hashes);
            for object in journal.tree_before.values() {
                collect_hash(object.as_ref(), &mut hashes);
            }
        }
        hashes
    }
}

/// Keeps only the line number, because the parser's own message could quote a password hash.
fn redact_parse_error(error: serde_json::Error) -> anyhow::Error {
    anyhow!(
        "it is damaged at line {}; restore it from a backup of this host",
        error.line()
    )
}

impl InstalledConfig {
    fn collect_hashes<'a>(&'a self, hashes: &mut BTreeSet<&'a str>) {
        if let Some(hash) = &self.spec_hash {
            hashes.insert(hash);
        }
        for managed in self.paths.values() {
            collect_hash(managed.desired.as_ref(), hashes);
            collect_hash(managed.original.as_ref(), hashes);
        }
    }
}

fn collect_hash<'a>(object: Option<&'a FsObject>, hashes: &mut BTreeSet<&'a str>) {
    if let Some(hash) = object.and_then(FsObject::sha256) {
        hashes.insert(hash);
    }
}

impl Journal {
    pub(super) fn awaits_confirmation(&self) -> bool {
        self.stage == Stage::Confirming && self.undo.is_none()
    }

    /// The paths of both configs as the update leaves them. A path that only the old config manages
    /// gets its original back, and a spared one is left out.
    pub(super) fn tree_after(&self, old_config: &InstalledConfig) -> Tree {
        let mut tree = Tree::new();
        for (path, managed) in &old_config.paths {
            tree.insert(path.clone(), managed.original.clone());
        }
        for (path, managed) in &self.new_config.paths {
            tree.insert(path.clone(), managed.desired.clone());
        }
        tree.retain(|path, _| !self.spared_paths.contains(path));
        tree
    }
}

impl Checks {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl PostAction {
    /// Whether the action could cut the node off, so that the update needs the undo timer.
    pub(crate) fn needs_undo_timer(&self) -> bool {
        *self != Self::Nothing
    }

    /// Whether this unit is among those that are restarted without a reboot.
    pub(super) fn restarts(&self, unit: &str) -> bool {
        let restart = ServiceAction::Restart(unit.to_owned());
        matches!(self, Self::Services(actions) if actions.contains(&restart))
    }
}

impl ServiceAction {
    pub(super) fn unit(&self) -> Option<&str> {
        match self {
            Self::DaemonReload => None,
            Self::Reload(unit) | Self::Restart(unit) => Some(unit),
        }
    }
}

impl From<bool> for UpdateMode {
    fn from(forced: bool) -> Self {
        if forced { Self::Forced } else { Self::Normal }
    }
}

impl From<UpdateMode> for bool {
    fn from(mode: UpdateMode) -> Self {
        mode == UpdateMode::Forced
    }
}

impl From<bool> for Attempt {
    fn from(redone: bool) -> Self {
        if redone { Self::Second } else { Self::First }
    }
}

impl From<Attempt> for bool {
    fn from(attempt: Attempt) -> Self {
        attempt == Attempt::Second
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// This fixture must never change, because hosts have files like it.
    const FORMAT_1: &str = include_str!("../../tests/fixtures/state-format-1.json");

    #[track_caller]
    fn assert_survives_a_round_trip(stored: &str) {
        let parsed = State::parse(stored).unwrap();
        let expected: Value = serde_json::from_str(stored).unwrap();
        assert_eq!(json!(parsed), expected);
    }

    #[test]
    fn format_1_opens_whole() {
        assert_survives_a_round_trip(FORMAT_1);
    }

    #[test]
    fn the_optional_fields_keep_their_stored_form() {
        let mut stored: Value = serde_json::from_str(FORMAT_1).unwrap();
        stored["history"] = json!([{
            "ended": "2026-01-02T03:04:05Z",
            "from": "a",
            "to": "b",
            "actions": ["reboot"],
            "failure": "it failed",
        }]);
        stored["journal"]["sparedPaths"] = json!(["/etc/a"]);
        stored["journal"]["staleCheckpoints"] = json!(["/var/lib/kubelet/cpu_manager_state"]);
        stored["journal"]["checks"] = json!({
            "mustNotFail": ["a.service"],
            "failingBefore": ["b.service"],
            "mustRun": ["kubelet.service"],
            "kubeletConfigDir": "/etc/kubernetes/kubelet.conf.d",
            "kubeletDropins": ["/etc/kubernetes/kubelet.conf.d/50-a.conf"],
        });

        assert_survives_a_round_trip(&stored.to_string());
    }

    #[test]
    fn the_values_that_the_fixture_lacks_keep_their_stored_form() {
        let cases = [
            ("/journal/stage", json!("writing")),
            ("/journal/stage", json!({"rebooting": {"from": "dd"}})),
            ("/journal/stage", json!("confirming")),
            ("/journal/effect", json!("nothing")),
            ("/journal/effect", json!("reboot")),
            ("/journal/forced", json!(true)),
            ("/journal/redone", json!(true)),
            ("/journal/os/backward", json!({"run": ["update-grub"]})),
            ("/journal/os/backward", json!({"bootc": "cc.0"})),
        ];
        for (pointer, value) in cases {
            let mut stored: Value = serde_json::from_str(FORMAT_1).unwrap();
            *stored.pointer_mut(pointer).unwrap() = value;

            assert_survives_a_round_trip(&stored.to_string());
        }
    }
}
