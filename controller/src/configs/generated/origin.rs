//! Which KubeletConfig or ContainerRuntimeConfig a generated MachineConfig came from.

use mco_common::Stored;
use mco_crds::names::annotation::GENERATED_FROM;
use serde::{Deserialize, Serialize};

use crate::generators::{Generator, Kind};
use crate::observe::CachedConfig;

/// The annotation on a generated MachineConfig. Unlike an owner reference, it survives a restore.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Origin {
    pub(super) kind: String,
    pub(super) name: String,
    /// Its pool selector at the time. It tells a pool that lost a label from a selector that was edited.
    pub(super) pool_selector: Option<String>,
}

impl Origin {
    pub(super) fn of_generator(generator: &Stored<Generator>) -> Self {
        Self {
            kind: generator.kind.name().into(),
            name: generator.name().into(),
            pool_selector: generator.pools.as_ref().ok().map(ToString::to_string),
        }
    }

    /// `None` for a config that does not say. An earlier release said so only in an owner reference.
    pub(super) fn of_config(config: &CachedConfig) -> Option<Self> {
        config.source()?;
        // A copy that someone has saved under another name, without our version, is theirs.
        let is_generated = config
            .source()
            .is_some_and(|source| source.generated_by().is_some());
        if let Some(json) = config.annotation(GENERATED_FROM).filter(|_| is_generated)
            && let Ok(origin) = serde_json::from_str(json)
        {
            return Some(origin);
        }
        let kinds = [Kind::Kubelet.name(), Kind::Runtime.name()];
        let mut owners = config.metadata.owner_references.iter().flatten();
        let owner = owners.find(|owner| kinds.contains(&owner.kind.as_str()))?;
        Some(Self {
            kind: owner.kind.clone(),
            name: owner.name.clone(),
            pool_selector: None,
        })
    }

    pub(super) fn is(&self, generator: &Stored<Generator>) -> bool {
        self.kind == generator.kind.name() && self.name == generator.name()
    }
}

/// The part of a generated MachineConfig's name before its number.
pub(super) fn stem(kind: Kind, role: &str) -> String {
    let kind = match kind {
        Kind::Kubelet => "kubelet",
        Kind::Runtime => "containerruntime",
    };
    format!("99-{role}-generated-{kind}")
}

/// The number in a generated MachineConfig's name. The first has none, and counts as 0.
pub(super) fn number(name: &str, stem: &str) -> Option<u32> {
    match name.strip_prefix(stem)? {
        "" => Some(0),
        suffix => suffix.strip_prefix('-')?.parse().ok(),
    }
}
