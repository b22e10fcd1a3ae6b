//! What the host reports about reboots and patches, and what it notes when its tasks are done.

use std::collections::BTreeSet;

use jiff::Timestamp;
use mco_crds::{LastPatch, MaintenanceReport, PatchScope, PendingUpdates, RequiredReboot};

use super::facts::platform;
use super::handle::Host;
use super::package_output::Privacy;
use super::state::{Journal, Maintenance, PostAction};

const PENDING_EXAMPLES: usize = 5;
const MAX_PROBLEM_BYTES: usize = 300;

/// What the daemon publishes on its Node.
pub(crate) struct MaintenanceStatus {
    /// The report, without the pending updates.
    pub(crate) report: MaintenanceReport,
    /// The `ProvenPackages` as JSON, if the host was a canary when it was last patched.
    pub(crate) proven_packages: Option<String>,
}

impl Host {
    pub(crate) fn maintenance_status(&self) -> anyhow::Result<MaintenanceStatus> {
        let reason = self.reboot_signal().map(|signal| signal.reason);

        let mut state = self.lock_state()?;
        let mut signals = state.maintenance.signals.clone();
        signals.observe(reason.as_deref(), Timestamp::now());
        if signals != state.maintenance.signals {
            state.maintenance.signals = signals;
            self.save_state(&state)?;
        }

        let maintenance = &state.maintenance;
        let mut report = MaintenanceReport::default();
        if let Some(reason) = reason {
            let mut required = RequiredReboot::default();
            required.has_survived = maintenance.signals.has_survived(&reason);
            required.reason = reason;
            report.required_reboot = Some(required);
        }
        if self.has_package_manager() {
            report.platform = Some(platform(&self.root));
        }
        report.last_patch.clone_from(&maintenance.last_patch);

        let mut proven_packages = None;
        if let Some(hash) = &maintenance.proven_hash {
            proven_packages = Some(String::from_utf8(self.content_store().read(hash)?)?);
        }
        Ok(MaintenanceStatus {
            report,
            proven_packages,
        })
    }

    /// Asks the repositories which updates there are. This may take minutes.
    pub(crate) fn find_pending_updates(&self, scope: &PatchScope) -> PendingUpdates {
        let found = self.find_pending_names(scope);

        let mut pending = PendingUpdates::default();
        pending.checked = now_in_whole_seconds();
        match found {
            Ok(names) => {
                pending.count = names.len();
                pending.examples = names.into_iter().take(PENDING_EXAMPLES).collect();
            }
            Err(error) => {
                let mut problem = format!("{error:#}");
                problem.truncate(problem.floor_char_boundary(MAX_PROBLEM_BYTES));
                pending.problem = Some(problem);
            }
        }
        pending
    }

    fn find_pending_names(&self, scope: &PatchScope) -> anyhow::Result<BTreeSet<String>> {
        let managed = self.lock_state()?.current.packages();
        self.with_packages(|packages| packages.pending(scope, &managed))
            .or_else(|error| {
                let state = self.lock_state()?;
                Err(self.quote_package_manager(error, &Privacy::Configs(&state.current, None)))
            })
    }

    /// Notes what a confirmed update has done besides changing the config.
    pub(super) fn note_maintenance(&self, maintenance: &mut Maintenance, journal: &Journal) {
        if journal.had_reboot_signal && journal.post_action == PostAction::Reboot {
            let reason = self.reboot_signal().map(|signal| signal.reason);
            maintenance
                .signals
                .note_reboot(reason.as_deref(), Timestamp::now());
        }

        let Some(tasks) = &journal.tasks else {
            return;
        };
        maintenance.finished_tasks = Some(tasks.receipt.clone());
        if let Some(round) = tasks.patch_round {
            let mut patch = LastPatch::default();
            patch.round = round;
            patch.ended = now_in_whole_seconds();
            patch.count = journal.patched_count();
            maintenance.last_patch = Some(patch);
            maintenance.proven_hash.clone_from(&tasks.proven_hash);
        }
    }
}

pub(super) fn now_in_whole_seconds() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}
