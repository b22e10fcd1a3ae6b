//! Decides the base configs, `00-master` and `00-worker`, and what the ControllerConfig's status says of them.

use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use mco_crds::names::{MASTER, WORKER};
use mco_crds::{Condition, ControllerConfigStatus};
use mco_render::Source;
use serde_json::json;

use super::Templates;
use super::gate::Open;
use super::own::{Own, Slot};
use crate::observe::{CachedConfig, ClosedVersionGate};

pub(crate) const ROLES: [&str; 2] = [MASTER, WORKER];

pub(crate) fn name(role: &str) -> String {
    format!("00-{role}")
}

pub(crate) fn decide(
    role: &str,
    open: &Open,
    templates: &Templates,
    existing: Option<&CachedConfig>,
) -> (Slot, Own) {
    let slot = Slot {
        name: name(role),
        role: role.into(),
    };
    let variables = json!({"role": role, "version": open.version(), "release": open.revision().release, "config": open.config().spec});
    let own = match templates.fill(role, &variables) {
        _ if existing.is_some_and(|existing| !is_generated(existing)) => {
            let problem = "the name is taken by a MachineConfig that the controller did not write";
            Own::Faulty(slot.faulty(problem, "save that one under another name, and delete it"))
        }
        Ok(config) => slot.fill(
            config,
            open.config().controller_owner_ref(&()),
            Default::default(),
            open,
            existing,
        ),
        Err(problem) => Own::Faulty(slot.faulty(&problem, "mend the controller's --templates")),
    };
    (slot, own)
}

fn is_generated(config: &CachedConfig) -> bool {
    let owned = config
        .metadata
        .owner_references
        .iter()
        .flatten()
        .any(|owner| owner.kind == "ControllerConfig");
    owned
        || config
            .source()
            .is_some_and(|source| source.generated_by().is_some())
}

/// The ControllerConfig's status, given the MachineConfigs that could not be made.
pub(crate) fn status(
    mut status: ControllerConfigStatus,
    config: &impl ResourceExt,
    version: &str,
    outcome: Result<&[Source], &ClosedVersionGate>,
    now: Timestamp,
) -> ControllerConfigStatus {
    const COMPLETED: &str = "TemplateControllerCompleted";
    status.observed_generation = config.meta().generation.unwrap_or_default();
    let towards = format!(
        "towards ({}) generation using controller version {version}",
        status.observed_generation
    );
    let bases = outcome
        .into_iter()
        .flatten()
        .filter(|source| ROLES.iter().any(|role| name(role) == source.name()));
    let error = bases
        .flat_map(Source::diagnostics)
        .find(|diagnostic| diagnostic.is_error());
    let completed = match (outcome, error) {
        (Err(closed), _) => Condition::new(COMPLETED, false)
            .reason(closed.reason.as_str())
            .message(&closed.message),
        (_, Some(_)) => Condition::new(COMPLETED, false),
        (_, None) => Condition::new(COMPLETED, true).message(format!("sync completed {towards}")),
    };
    let failing = Condition::when(
        "TemplateControllerFailing",
        "",
        error.map(|error| format!("failed to syncing {towards}: {error}")),
    );
    // A sync takes milliseconds, so only its end is written; until then `observedGeneration` lags.
    for condition in [
        Condition::new("TemplateControllerRunning", false),
        completed,
        failing,
    ] {
        status.conditions.set(condition, now);
    }
    status
}
