//! Prepares an update: checks it, and puts the backups and the new contents in the content store.
//!
//! This is all that can be done before the node is drained. No managed path changes, so a failure
//! here disturbs nothing.

use anyhow::{Context, ensure};
use itertools::Itertools;
use mco_render::HostConfig;
use mco_render::plan::{Action, DisruptionPolicy, Plan, check_disruption_policy};

use super::handle::Host;
use super::planned_writes::{PlannedWrites, plan_writes};
use super::request::UpdateRequest;
use super::state::{InstalledConfig, Journal, PostAction};
use super::{post_action, reconcilable, undo_timer};
use crate::managed_paths::ManagedPaths;
use crate::os_update::Download;
use crate::rootfs::{Root, check_free_space, check_no_obstacles, is_in_memory};

/// An update that has passed every check, and is ready for [`Host::begin`].
pub(crate) struct PreparedUpdate {
    pub(super) journal: Journal,
    /// The disk space that undoing the update needs.
    pub(super) undo_bytes: u64,
    /// All that the update calls for, including the drain, which the journal leaves out.
    actions: Vec<Action>,
    download: Download,
    /// The parts of the config that will not have the effect that their author probably expects.
    pub(crate) warnings: Vec<String>,
}

impl PreparedUpdate {
    pub(crate) fn needs_drain(&self) -> bool {
        self.actions.contains(&Action::Drain) || self.actions.contains(&Action::Reboot)
    }

    pub(crate) fn needs_reboot(&self) -> bool {
        self.journal.post_action == PostAction::Reboot
    }

    pub(crate) fn restarts_services(&self) -> bool {
        matches!(self.journal.post_action, PostAction::Services(_))
    }

    /// Whether there is anything for [`Host::download`] to do.
    pub(crate) fn needs_download(&self) -> bool {
        !self.download.is_empty()
    }

    /// Lists the update's actions, for the log.
    pub(crate) fn describe_actions(&self) -> String {
        if self.actions.is_empty() {
            return "none".to_owned();
        }
        self.actions.iter().join(", ")
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PrepareError {
    /// This host can never take the config.
    #[error("can't reconcile config {current} with {desired}: {cause:#}")]
    Unreconcilable {
        current: String,
        desired: String,
        cause: anyhow::Error,
    },
    /// The host may be able to take the config once something on it has changed.
    #[error("{0:#}")]
    Failed(#[from] anyhow::Error),
}

impl Host {
    pub(crate) fn prepare(&self, request: &UpdateRequest) -> Result<PreparedUpdate, PrepareError> {
        let state = self.lock_state()?;
        let prepared = self.check_and_plan(&state.current, request);
        if prepared.is_err() {
            // What was added to the content store may be what filled the disk.
            self.clean_up(&state)?;
        }
        prepared
    }

    /// Fetches what the update's OS change needs. Returns a warning if that has to be put off.
    pub(crate) fn download(&self, update: &PreparedUpdate) -> anyhow::Result<Option<String>> {
        let config = &update.journal.new_config.name;
        update
            .download
            .run(&self.root)
            .with_context(|| format!("cannot download what {config} needs"))
    }

    fn check_and_plan(
        &self,
        current: &InstalledConfig,
        request: &UpdateRequest,
    ) -> Result<PreparedUpdate, PrepareError> {
        let old = self.read_stored_spec(current)?;
        let new = match reconcilable::check(&self.root, &old, request) {
            Ok(new) => new,
            Err(cause) => {
                return Err(PrepareError::Unreconcilable {
                    current: current.name.clone(),
                    desired: request.name.clone(),
                    cause,
                });
            }
        };

        let prepared = self
            .plan_update(current, &old, &new, request)
            .with_context(|| format!("cannot update to {}", request.name))?;
        Ok(prepared)
    }

    /// `current` and `old` are the same config: as it is installed, and as its spec describes it.
    fn plan_update(
        &self,
        current: &InstalledConfig,
        old: &HostConfig,
        new: &HostConfig,
        request: &UpdateRequest,
    ) -> anyhow::Result<PreparedUpdate> {
        let store = self.content_store();
        let disruption_policy = DisruptionPolicy::new(&request.settings.node_disruption_policy);
        let disruption_plan = Plan::new(old, new, &disruption_policy);
        let actions = post_action::required_actions(&disruption_plan, request.mode);
        let changed_units = post_action::changed_units(&disruption_plan, &actions);

        let PlannedWrites {
            mut journal,
            download,
            mut warnings,
        } = plan_writes(self, current, old, new, request.mode, &changed_units)?;
        journal.new_config.name = request.name.clone();
        journal.new_config.spec_hash = Some(store.add(&serde_json::to_vec(&request.spec)?)?);
        journal.post_action = post_action::from_actions(&actions);
        journal.undo_after_seconds = request.undo_after.as_secs();

        let tree_after = journal.tree_after(current);
        if journal.post_action.needs_undo_timer() {
            let systemd = post_action::require_systemd(&self.root, &disruption_plan, request.mode)?;
            post_action::check_units_exist(&systemd, &journal.post_action, &tree_after)?;
            undo_timer::copy_executable(self)?;
        }
        if journal.post_action == PostAction::Reboot {
            check_paths_outlast_reboot(&self.root, &journal.new_config.paths)?;
        }
        check_no_obstacles(&self.root, &tree_after)?;
        let undo_bytes = check_free_space(&store, &journal.tree_before, &tree_after)?;

        for diagnostic in check_disruption_policy(&request.settings.node_disruption_policy) {
            if diagnostic.is_error() {
                warnings.push(format!("MachineConfiguration cluster: {diagnostic}"));
            }
        }
        Ok(PreparedUpdate {
            journal,
            undo_bytes,
            actions,
            download,
            warnings,
        })
    }
}

/// The check after the reboot would miss such a path, and undo the update after a second reboot.
fn check_paths_outlast_reboot(root: &Root, paths: &ManagedPaths) -> anyhow::Result<()> {
    for (path, managed) in paths {
        let Some(desired) = &managed.desired else {
            continue;
        };
        let original = managed.original.as_ref();
        let host_makes_it = original.is_some_and(|original| original.kind == desired.kind);
        ensure!(
            managed.is_implied_parent || host_makes_it || !is_in_memory(root, path)?,
            "{path:?} is on a file system in memory, so the update's reboot would lose it; create \
             it with a file in /etc/tmpfiles.d"
        );
    }
    Ok(())
}
