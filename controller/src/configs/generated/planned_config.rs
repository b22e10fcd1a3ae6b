//! Compares one MachineConfig that the controller generates with what the cluster has.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use mco_common::Stored;
use mco_crds::names::{annotation, label};
use mco_crds::{MachineConfig, MachineConfigSpec};
use mco_render::{Diagnostic, Source};
use serde_json::{Value, json};

use crate::configs::version_gate::OpenVersionGate;
use crate::observe::CachedConfig;

/// A generated config that should exist, and what has to be done about it.
pub(crate) struct PlannedConfig {
    pub(crate) identity: ConfigIdentity,
    pub(crate) state: ConfigState,
}

pub(crate) enum ConfigState {
    /// The cluster has the config as it should be.
    UpToDate,
    /// The config is missing or differs, and should be this object.
    NeedsWrite(Box<MachineConfig>),
    /// The config cannot be made. Pools see this placeholder instead, and so keep their targets.
    Failed(Box<Source>),
}

/// The name of a generated config, and the role label by which pools select it. The role of a
/// generator's config is the name of the pool that the config is for.
pub(crate) struct ConfigIdentity {
    pub(crate) name: String,
    pub(crate) role: String,
}

/// What a generated config should hold, apart from its name, its role and our version.
pub(super) struct DesiredContent {
    pub(super) spec: MachineConfigSpec,
    pub(super) owner: Option<OwnerReference>,
    pub(super) annotations: BTreeMap<String, String>,
}

impl PlannedConfig {
    /// Builds the config from `content`, and compares it with the `existing` one of its name.
    pub(super) fn new(
        identity: ConfigIdentity,
        content: DesiredContent,
        gate: &OpenVersionGate,
        existing: Option<&CachedConfig>,
    ) -> Self {
        let config = build_config(&identity, content, gate, existing);
        let source = Source::read(&config.metadata, &json!(config.spec));

        let state = if source.diagnostics().iter().any(Diagnostic::is_error) {
            ConfigState::Failed(Box::new(source))
        } else if let Some(existing) = existing
            && existing.metadata == config.metadata
            && existing.source() == Some(&source)
        {
            ConfigState::UpToDate
        } else {
            ConfigState::NeedsWrite(Box::new(config))
        };
        Self { identity, state }
    }

    /// A config whose name a user's MachineConfig has.
    pub(super) fn name_is_taken(identity: ConfigIdentity) -> Self {
        Self::failed(
            identity,
            "the name is taken by a MachineConfig that the controller did not write",
            "save that one under another name, and delete it",
        )
    }

    /// A config that cannot be made because of `problem`.
    pub(super) fn failed(identity: ConfigIdentity, problem: &str, remedy: &str) -> Self {
        let state = ConfigState::Failed(Box::new(identity.placeholder(problem, remedy)));
        Self { identity, state }
    }
}

impl ConfigIdentity {
    pub(super) fn of(config: &Stored<CachedConfig>) -> Self {
        Self {
            name: config.name().to_owned(),
            role: role_of(config).to_owned(),
        }
    }

    /// A source with this name and role, which holds nothing but an error.
    pub(super) fn placeholder(&self, problem: &str, remedy: &str) -> Source {
        let empty_source = Source::read(&self.to_metadata(), &json!({}));
        empty_source.with_error(&["spec"], problem, remedy)
    }

    fn to_metadata(&self) -> ObjectMeta {
        ObjectMeta {
            name: Some(self.name.clone()),
            labels: Some(BTreeMap::from([(label::ROLE.into(), self.role.clone())])),
            ..ObjectMeta::default()
        }
    }
}

/// The role label of a source config. It is empty if the config has no such label, or is rendered.
pub(super) fn role_of(config: &CachedConfig) -> &str {
    match config.source() {
        Some(source) => source.label(label::ROLE).unwrap_or_default(),
        None => "",
    }
}

/// The version of the controller that generated a source config. It is `None` for a user's config,
/// and for a rendered one.
pub(super) fn generated_by(config: &CachedConfig) -> Option<&str> {
    config.source()?.generated_by()
}

/// The spec of a generated config, which holds nothing but Ignition.
pub(super) fn spec_with_ignition(ignition: Value) -> MachineConfigSpec {
    let mut spec = MachineConfigSpec::default();
    spec.config = Some(ignition);
    spec
}

fn build_config(
    identity: &ConfigIdentity,
    content: DesiredContent,
    gate: &OpenVersionGate,
    existing: Option<&CachedConfig>,
) -> MachineConfig {
    // Starting from the existing metadata keeps the labels, annotations and finalizers of others.
    let mut metadata = match existing {
        Some(existing) => existing.metadata.clone(),
        None => identity.to_metadata(),
    };

    let labels = metadata.labels.get_or_insert_default();
    labels.insert(label::ROLE.into(), identity.role.clone());

    let annotations = metadata.annotations.get_or_insert_default();
    annotations.extend(content.annotations);
    annotations.insert(
        annotation::GENERATED_BY_CONTROLLER.into(),
        gate.version().into(),
    );

    metadata.owner_references = content.owner.map(|owner| vec![owner]);
    MachineConfig {
        metadata,
        spec: content.spec,
    }
}
