//! Writes the status of the ControllerConfig, which reports on the version gate and on the base
//! configs. The conditions and their messages are those of upstream's template controller.

use jiff::Timestamp;
use mco_common::{ApiError, Raw};
use mco_crds::{Condition, ControllerConfig, ControllerConfigStatus};
use mco_render::Diagnostic;

use super::base;
use super::result::RegenerationResult;
use crate::configs::observation::Observation;
use crate::observe::{Caches, ClosedVersionGate};

const RUNNING: &str = "TemplateControllerRunning";
const COMPLETED: &str = "TemplateControllerCompleted";
const FAILING: &str = "TemplateControllerFailing";

/// How the sync of the base configs has ended.
enum SyncOutcome<'a> {
    /// Both base configs are up to date.
    Completed,
    /// The version gate is closed, so nothing was tried.
    Blocked(&'a ClosedVersionGate),
    /// A base config cannot be made, or the API server has refused it.
    Failed(&'a Diagnostic),
}

/// Writes the ControllerConfig's status, if it differs.
pub(in crate::configs) async fn update_controller_config_status(
    caches: &Caches,
    observation: &Observation,
    generated: &RegenerationResult,
) -> Result<(), ApiError> {
    let Some(controller_config) = &observation.controller_config else {
        return Ok(());
    };
    let Some(outcome) = sync_outcome(observation, generated) else {
        return Ok(());
    };

    let controller_version = &observation.controller_version;
    let status = next_status(controller_config, controller_version, outcome);
    if status == controller_config.status() {
        return Ok(());
    }
    let store = &caches.controller_configs;
    store.patch_status(controller_config, &status).await
}

/// Returns `None` while the write of a base config has yet to show in the cache.
fn sync_outcome<'a>(
    observation: &'a Observation,
    generated: &'a RegenerationResult,
) -> Option<SyncOutcome<'a>> {
    if let Err(closed) = &observation.version_gate {
        return Some(SyncOutcome::Blocked(closed));
    }
    if base::ROLES.iter().any(|role| generated.is_outdated(role)) {
        return None;
    }

    match generated.first_error_of(&base::ROLES.map(base::name)) {
        Some(error) => Some(SyncOutcome::Failed(error)),
        None => Some(SyncOutcome::Completed),
    }
}

fn next_status(
    controller_config: &Raw<ControllerConfig>,
    controller_version: &str,
    outcome: SyncOutcome,
) -> ControllerConfigStatus {
    let generation = controller_config.metadata.generation.unwrap_or_default();
    let towards =
        format!("towards ({generation}) generation using controller version {controller_version}");

    // A sync takes milliseconds, so only its end is written. Until then, a reader can tell from
    // `observedGeneration` that the status is old.
    let running = Condition::new(RUNNING, false);
    let completed = match outcome {
        SyncOutcome::Completed => {
            Condition::new(COMPLETED, true).message(format!("sync completed {towards}"))
        }
        SyncOutcome::Blocked(closed) => Condition::new(COMPLETED, false)
            .reason(closed.reason.as_str())
            .message(&closed.message),
        SyncOutcome::Failed(_) => Condition::new(COMPLETED, false),
    };
    let failure = match outcome {
        SyncOutcome::Failed(error) => Some(format!("failed to syncing {towards}: {error}")),
        SyncOutcome::Completed | SyncOutcome::Blocked(_) => None,
    };
    let failing = Condition::when(FAILING, "", failure);

    let now = Timestamp::now();
    let mut status: ControllerConfigStatus = controller_config.status();
    status.observed_generation = generation;
    for condition in [running, completed, failing] {
        status.conditions.set(condition, now);
    }
    status
}
