//! Decides the base configs, `00-master` and `00-worker`, and what the ControllerConfig's status says of them.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::{Resource, ResourceExt};
use mco_crds::names::{MASTER, WORKER, annotation, label};
use mco_crds::{Condition, ControllerConfigStatus, MachineConfig, MachineConfigSpec};
use mco_render::{Diagnostic, Source};
use serde_json::json;

use super::Templates;
use super::gate::{Closed, Open};
use crate::observe::Config;

pub(super) const ROLES: [&str; 2] = [MASTER, WORKER];

pub(super) fn name(role: &str) -> String {
    format!("00-{role}")
}

pub(super) enum Base {
    /// The cluster has it as it should be.
    Current,
    Write(Box<MachineConfig>),
    /// It cannot be made. Pools see this faulty source in its place, and so hold their targets.
    Faulty(Source),
}

pub(super) fn decide(role: &str, open: &Open, templates: &Templates, existing: Option<&Config>) -> Base {
    if existing.is_some_and(|existing| !is_generated(existing)) {
        let problem = "the name is taken by a MachineConfig that the controller did not write";
        return Base::Faulty(faulty(role, problem, "save that one under another name, and delete it"));
    }
    let variables = json!({"role": role, "version": open.version(), "release": open.revision().release, "config": open.config().spec});
    let mut spec = MachineConfigSpec::default();
    match templates.fill(role, &variables) {
        Ok(config) => spec.config = Some(config),
        Err(problem) => return Base::Faulty(faulty(role, &problem, "mend the controller's --templates")),
    }
    let mut metadata = existing.map_or_else(|| identity(role), |existing| existing.metadata.clone());
    metadata.labels.get_or_insert_default().insert(label::ROLE.into(), role.into());
    metadata
        .annotations
        .get_or_insert_default()
        .insert(annotation::GENERATED_BY_CONTROLLER.into(), open.version().into());
    metadata.owner_references = open.config().controller_owner_ref(&()).map(|owner| vec![owner]);

    let source = Source::read(&metadata, &json!(spec));
    if source.diagnostics().iter().any(Diagnostic::is_error) {
        Base::Faulty(source)
    } else if existing.is_some_and(|existing| existing.metadata == metadata && existing.source() == Some(&source)) {
        Base::Current
    } else {
        Base::Write(Box::new(MachineConfig { metadata, spec }))
    }
}

pub(super) fn faulty(role: &str, problem: &str, remedy: &str) -> Source {
    Source::read(&identity(role), &json!({})).with_error(&["spec"], problem, remedy)
}

fn identity(role: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name(role)),
        labels: Some([(label::ROLE.into(), role.into())].into()),
        ..ObjectMeta::default()
    }
}

fn is_generated(config: &Config) -> bool {
    let owned = config.metadata.owner_references.iter().flatten().any(|owner| owner.kind == "ControllerConfig");
    owned || config.source().is_some_and(|source| source.generated_by().is_some())
}

/// The ControllerConfig's status, given the base configs that could not be made.
pub(super) fn status(
    mut status: ControllerConfigStatus,
    config: &impl ResourceExt,
    version: &str,
    outcome: Result<&[Source], &Closed>,
    now: Timestamp,
) -> ControllerConfigStatus {
    const COMPLETED: &str = "TemplateControllerCompleted";
    status.observed_generation = config.meta().generation.unwrap_or_default();
    let towards = format!("towards ({}) generation using controller version {version}", status.observed_generation);
    let error = outcome.into_iter().flatten().flat_map(Source::diagnostics).find(|diagnostic| diagnostic.is_error());
    let completed = match (outcome, error) {
        (Err(closed), _) => Condition::new(COMPLETED, false).reason(closed.reason).message(&closed.message),
        (_, Some(_)) => Condition::new(COMPLETED, false),
        (_, None) => Condition::new(COMPLETED, true).message(format!("sync completed {towards}")),
    };
    let failing = Condition::when(
        "TemplateControllerFailing",
        "",
        error.map(|error| format!("failed to syncing {towards}: {error}")),
    );
    // A sync takes milliseconds, so only its end is written; until then `observedGeneration` lags.
    for condition in [Condition::new("TemplateControllerRunning", false), completed, failing] {
        status.conditions.set(condition, now);
    }
    status
}
