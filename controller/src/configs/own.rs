//! One MachineConfig that the controller generates, compared with what the cluster has.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use mco_common::Stored;
use mco_crds::names::{annotation, label};
use mco_crds::{MachineConfig, MachineConfigSpec};
use mco_render::{Diagnostic, Source};
use serde_json::{Value, json};

use super::gate::Open;
use crate::observe::CachedConfig;

/// Which MachineConfig.
pub(crate) struct Slot {
    pub(crate) name: String,
    pub(crate) role: String,
}

pub(crate) enum Own {
    /// The cluster has it as it should be.
    Current,
    Write(Box<MachineConfig>),
    /// It cannot be made. Pools see this faulty source in its place, and so hold their targets.
    Faulty(Source),
}

impl Slot {
    pub(crate) fn of(config: &Stored<CachedConfig>) -> Self {
        let role = config.source().and_then(|source| source.label(label::ROLE));
        Self {
            name: config.name().into(),
            role: role.unwrap_or_default().into(),
        }
    }

    pub(crate) fn fill(
        &self,
        config: Value,
        owner: Option<OwnerReference>,
        mut annotations: BTreeMap<String, String>,
        open: &Open,
        existing: Option<&CachedConfig>,
    ) -> Own {
        let mut spec = MachineConfigSpec::default();
        spec.config = Some(config);
        let mut metadata =
            existing.map_or_else(|| self.identity(), |existing| existing.metadata.clone());
        metadata
            .labels
            .get_or_insert_default()
            .insert(label::ROLE.into(), self.role.clone());
        annotations.insert(
            annotation::GENERATED_BY_CONTROLLER.into(),
            open.version().into(),
        );
        metadata
            .annotations
            .get_or_insert_default()
            .extend(annotations);
        metadata.owner_references = owner.map(|owner| vec![owner]);

        let source = Source::read(&metadata, &json!(spec));
        if source.diagnostics().iter().any(Diagnostic::is_error) {
            Own::Faulty(source)
        } else if existing.is_some_and(|existing| {
            existing.metadata == metadata && existing.source() == Some(&source)
        }) {
            Own::Current
        } else {
            Own::Write(Box::new(MachineConfig { metadata, spec }))
        }
    }

    pub(crate) fn faulty(&self, problem: &str, remedy: &str) -> Source {
        Source::read(&self.identity(), &json!({})).with_error(&["spec"], problem, remedy)
    }

    fn identity(&self) -> ObjectMeta {
        ObjectMeta {
            name: Some(self.name.clone()),
            labels: Some([(label::ROLE.into(), self.role.clone())].into()),
            ..ObjectMeta::default()
        }
    }
}
