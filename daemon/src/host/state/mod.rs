//! What the daemon remembers on the host. It is all in one file, so one rename changes all of it.
//!
//! **The JSON of these types is a stored format.** A later version of the daemon must be able to
//! open it, and the undo timer may run an earlier version on it. So a change that an earlier
//! version would misread needs a new [`format`](mod@format) and a migration.

mod format;
mod maintenance;
mod node_config;

use std::collections::BTreeSet;

use jiff::Timestamp;
use mco_crds::PastUpdate;
use mco_crds::names::NO_CONFIG;
use serde::{Deserialize, Serialize};

pub(super) use self::maintenance::{
    Installation, JournalTasks, Maintenance, OpenHooks, SignalMemory,
};
pub(crate) use self::maintenance::{TaskReceipt, TurnId};
pub(super) use self::node_config::{InstalledNodeConfig, Restlessness};
use crate::items::{Item, ManagedItem, Step};
use crate::managed_paths::ManagedPaths;
use crate::os_update::{ExpectedOs, OsChange};
use crate::packages::ManagedPackages;
use crate::rootfs::{FsObject, Tree};

/// The contents of `state.json`.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct State {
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
    #[serde(default, skip_serializing_if = "Maintenance::is_empty")]
    pub(super) maintenance: Maintenance,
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
    /// Set if a NodeConfig has a part in the config.
    #[serde(
        rename = "nodeConfig",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    pub(super) node_config: Option<InstalledNodeConfig>,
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
    /// The changes to everything that is not a whole path.
    #[serde(default)]
    pub(super) steps: Vec<Step>,
    /// The names of the items that had drifted, and that the update leaves as they are.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) spared_items: BTreeSet<String>,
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
    /// The change of packages, which comes before all the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) installation: Option<Installation>,

    // An earlier version ignores the fields below, and finishes the update as it would its own.
    /// The paths that had drifted, and that neither the update nor its undo touches.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) spared_paths: BTreeSet<String>,
    #[serde(default, skip_serializing_if = "Checks::is_empty")]
    pub(super) checks: Checks,
    /// The kubelet's checkpoints, if each reboot of the update and of its undo must remove them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) stale_checkpoints: Vec<String>,
    /// When the turn's tasks were granted, even if none of them is left for this update.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) tasks_granted: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) tasks: Option<JournalTasks>,
    /// Whether the OS was asking for a reboot when the update was prepared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) had_reboot_signal: bool,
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
    /// Finds the secrets of both configs in the content store, which a failure must not quote.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) secret_hashes: BTreeSet<String>,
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
/// If either config has a NodeConfig, `Activating` follows `Writing` unless the host reboots, and
/// `Checking` comes before `Confirming`.
///
/// An update that changes packages begins with `Installing`, `Installed` and `Planning`. A second
/// journal then takes over at `Writing`.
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
    /// Packages are being changed.
    Installing,
    /// The host has the packages, and the update waits for the daemon to reach the API server.
    Installed,
    /// The update waits for the daemon to prepare the rest of it, which may take a drain.
    Planning,
    /// Paths and the items in files are being written, and the OS backend is being run.
    Writing,
    /// Modules are being loaded, and sysctls are being set.
    Activating,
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
    /// Units are being brought to their states, and the host is being checked.
    Checking,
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
    /// These actions are taken in order. There may be none, if only a step of the journal changes the
    /// running system.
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
    /// stage failed before any restart, reboot or change of packages, because repeating that harms no
    /// workload.
    #[serde(rename = "retry")]
    pub(crate) is_retryable: bool,
    /// The fingerprint of the output of the config's templates, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<String>,
    /// When the update's tasks were granted, if it had any.
    #[serde(
        rename = "tasksGranted",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    pub(crate) tasks_granted: Option<Timestamp>,
}

impl Default for InstalledConfig {
    /// The config of a host that has never been updated.
    fn default() -> Self {
        Self {
            name: NO_CONFIG.into(),
            spec_hash: None,
            paths: ManagedPaths::new(),
            expected_os: ExpectedOs::default(),
            node_config: None,
        }
    }
}

impl State {
    /// The hashes of everything in the content store that this state refers to.
    pub(super) fn referenced_hashes(&self) -> BTreeSet<&str> {
        let mut hashes = BTreeSet::new();
        self.current.collect_hashes(&mut hashes);
        hashes.extend(self.maintenance.proven_hash.as_deref());
        if let Some(journal) = &self.journal {
            journal.new_config.collect_hashes(&mut hashes);
            hashes.extend(
                journal
                    .tasks
                    .as_ref()
                    .and_then(|tasks| tasks.proven_hash.as_deref()),
            );
            for object in journal.tree_before.values() {
                collect_hash(object.as_ref(), &mut hashes);
            }
        }
        hashes
    }
}

impl InstalledConfig {
    pub(super) fn items(&self) -> &[ManagedItem] {
        self.node_config
            .as_ref()
            .map_or(&[], |installed| &installed.items)
    }

    pub(super) fn desired_items(&self) -> impl Iterator<Item = &Item> {
        self.items().iter().map(|item| &item.desired)
    }

    /// Whether both are the same config, with the same output of its templates.
    pub(super) fn is_written_like(&self, other: &Self) -> bool {
        let outputs = self
            .node_config
            .as_ref()
            .map(|installed| &installed.outputs);
        let other_outputs = other
            .node_config
            .as_ref()
            .map(|installed| &installed.outputs);
        self.name == other.name && outputs == other_outputs
    }

    pub(super) fn packages(&self) -> ManagedPackages {
        let installed = self.node_config.as_ref();
        installed.map_or_else(ManagedPackages::default, |installed| {
            installed.packages.clone()
        })
    }

    /// Only a NodeConfig can have packages, so there are none to set in any other config.
    pub(super) fn set_packages(&mut self, packages: ManagedPackages) {
        if let Some(installed) = &mut self.node_config {
            installed.packages = packages;
        }
    }

    /// Finds one version of a secret's value in the content store.
    pub(super) fn secret_hash(&self, version: &str) -> Option<&str> {
        Some(self.node_config.as_ref()?.secrets.get(version)?)
    }

    pub(super) fn secret_hashes(&self) -> BTreeSet<String> {
        let installed = self.node_config.iter();
        installed
            .flat_map(InstalledNodeConfig::secret_hashes)
            .collect()
    }

    fn collect_hashes<'a>(&'a self, hashes: &mut BTreeSet<&'a str>) {
        if let Some(hash) = &self.spec_hash {
            hashes.insert(hash);
        }
        if let Some(installed) = &self.node_config {
            let contents = installed.outputs.values().chain(installed.secrets.values());
            hashes.extend(contents.map(String::as_str));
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
    /// A journal that leads to `new_config`, and has nothing to do yet.
    pub(super) fn new(new_config: InstalledConfig) -> Self {
        Self {
            new_config,
            tree_before: Tree::new(),
            steps: Vec::new(),
            spared_items: BTreeSet::new(),
            os_change: OsChange::default(),
            post_action: PostAction::Nothing,
            mode: UpdateMode::Normal,
            undo_after_seconds: 0,
            boot_id_at_start: None,
            stage: Stage::Writing,
            attempt: Attempt::First,
            undo: None,
            installation: None,
            spared_paths: BTreeSet::new(),
            checks: Checks::default(),
            stale_checkpoints: Vec::new(),
            tasks_granted: None,
            tasks: None,
            had_reboot_signal: false,
        }
    }

    pub(super) fn turn_id(&self) -> TurnId {
        TurnId {
            config: self.new_config.name.clone(),
            tasks_granted: self.tasks_granted,
        }
    }

    pub(super) fn awaits_plan(&self) -> bool {
        self.stage == Stage::Planning
    }

    pub(super) fn patched_count(&self) -> usize {
        let installation = self.installation.as_ref();
        installation.map_or(0, |installation| installation.change.patched_count())
    }

    /// Whether the update is only for tasks, and those have turned out to need nothing.
    pub(super) fn has_nothing_to_do(&self, old_config: &InstalledConfig) -> bool {
        self.tasks.is_some()
            && self.installation.is_none()
            && self.post_action != PostAction::Reboot
            && self.new_config.is_written_like(old_config)
    }

    pub(super) fn awaits_confirmation(&self) -> bool {
        self.stage == Stage::Confirming && self.undo.is_none()
    }

    /// Whether a NodeConfig has a part in this update's new config or in its old one.
    pub(super) fn involves_node_config(&self, old_config: &InstalledConfig) -> bool {
        old_config.node_config.is_some() || self.new_config.node_config.is_some()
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

impl Failure {
    pub(crate) fn turn_id(&self) -> TurnId {
        TurnId {
            config: self.config.clone(),
            tasks_granted: self.tasks_granted,
        }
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
