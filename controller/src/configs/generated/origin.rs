//! Records which NodeConfig, KubeletConfig or ContainerRuntimeConfig a generated MachineConfig came from.

use mco_crds::names::annotation::GENERATED_FROM;
use mco_render::generators::GeneratorKind;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::planned_config::generated_by;
use crate::configs::generator_stores::Generator;
use crate::observe::CachedConfig;

const NODE_CONFIG: &str = "NodeConfig";

/// The object that a source config stands for, as `Kind/name`: its generator, or else itself.
pub(in crate::configs) fn object_behind(name: &str, config: Option<&CachedConfig>) -> String {
    match config.and_then(Origin::of_config) {
        Some(origin) => format!("{}/{}", origin.kind, origin.name),
        None => format!("MachineConfig/{name}"),
    }
}

/// The value of the [`GENERATED_FROM`] annotation. Unlike an owner reference, an annotation
/// survives a restore from backup.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Origin {
    /// The generator's kind. It is text so that a kind that we do not know can be read too.
    kind: String,
    name: String,
    /// The generator's pool selector at the time. When a pool is no longer selected, this shows
    /// whether the selector was edited or the pool has lost a label.
    pool_selector: Option<String>,
}

impl Origin {
    /// The origin of a config that `generator` would generate now.
    pub(super) fn of_generator(generator: &Generator) -> Self {
        let pool_selector = generator.generated.pool_selector().ok();
        Self {
            kind: generator.kind().to_string(),
            name: generator.name().to_owned(),
            pool_selector: pool_selector.map(ToString::to_string),
        }
    }

    pub(super) fn of_node_config(name: &str) -> Self {
        Self {
            kind: NODE_CONFIG.to_owned(),
            name: name.to_owned(),
            pool_selector: None,
        }
    }

    pub(super) fn is_node_config(&self) -> bool {
        self.kind == NODE_CONFIG
    }

    /// The name of the NodeConfig, if that is the origin.
    pub(super) fn into_node_config(self) -> Option<String> {
        self.is_node_config().then_some(self.name)
    }

    /// The origin that a stored config records, if any. A rendered config has none.
    pub(super) fn of_config(config: &CachedConfig) -> Option<Self> {
        config.source()?;

        // A user may save a copy of a generated config under another name, and remove our version
        // from it. That copy is the user's, even if it still has this annotation.
        if generated_by(config).is_some()
            && let Some(json) = config.annotation(GENERATED_FROM)
            && let Ok(origin) = serde_json::from_str(json)
        {
            return Some(origin);
        }
        Self::from_owner_reference(config)
    }

    /// An earlier release of mco-rs recorded the origin only in an owner reference.
    fn from_owner_reference(config: &CachedConfig) -> Option<Self> {
        for owner in config.metadata.owner_references.iter().flatten() {
            if owner.kind.parse::<GeneratorKind>().is_ok() {
                return Some(Self {
                    kind: owner.kind.clone(),
                    name: owner.name.clone(),
                    pool_selector: None,
                });
            }
        }
        None
    }

    pub(super) fn to_annotation(&self) -> String {
        json!(self).to_string()
    }

    /// Whether this is the origin of a config from `generator`, with whatever selector.
    pub(super) fn refers_to(&self, generator: &Generator) -> bool {
        let kind: &str = generator.kind().into();
        self.kind == kind && self.name == generator.name()
    }
}
