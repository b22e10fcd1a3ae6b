//! Leads from a generated MachineConfig to the KubeletConfig or ContainerRuntimeConfig behind it.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::names::{annotation, label};
use mco_manifests::{Kind, Manifests, Object};
use serde_json::Value;

use super::operator::annotation_of;

/// The kinds of object of which a controller makes one MachineConfig for each pool.
pub(crate) const GENERATOR_KINDS: [Kind; 2] = [Kind::KubeletConfig, Kind::ContainerRuntimeConfig];

/// Whether a snapshot is known to have all of the cluster's generators.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GeneratorList {
    Read,
    /// The account may not list them.
    Denied,
    /// A dump has none, and does not show whether they were asked for.
    PerhapsNotDumped,
}

/// For each generator, the names of the MachineConfigs that have been seen to come from it. This
/// spares a search of all MachineConfigs for each generator.
#[derive(Clone, Default)]
pub(super) struct GeneratedNames(BTreeMap<(Kind, String), BTreeSet<String>>);

impl GeneratedNames {
    pub(super) fn of(manifests: &Manifests) -> Self {
        let mut names = Self::default();
        for config in manifests.of(Kind::MachineConfig) {
            names.add(config);
        }
        names
    }

    pub(super) fn get(
        &self,
        generator: &(Kind, String),
    ) -> impl Iterator<Item = &String> + use<'_> {
        self.0.get(generator).into_iter().flatten()
    }

    pub(super) fn add(&mut self, config: &Object) {
        if let Some(key) = generator_key(config) {
            self.0.entry(key).or_default().insert(config.name.clone());
        }
    }
}

/// The kind and the name of the generator that a MachineConfig came from.
pub(crate) fn generator_key(config: &Object) -> Option<(Kind, String)> {
    // Our annotation survives a restore from backup. OpenShift has only the owner reference.
    let mut references = Vec::new();
    if annotation_of(config, annotation::GENERATED_BY_CONTROLLER).is_some()
        && let Some(json) = annotation_of(config, annotation::GENERATED_FROM)
    {
        references.push(serde_json::from_str::<Value>(json).unwrap_or_default());
    }
    let owners = config.value["metadata"]["ownerReferences"].as_array();
    references.extend(owners.into_iter().flatten().cloned());

    for reference in references {
        if let Some(Ok(kind)) = reference["kind"].as_str().map(str::parse)
            && GENERATOR_KINDS.contains(&kind)
        {
            return Some((kind, reference["name"].as_str()?.to_owned()));
        }
    }
    None
}

/// The role label of a MachineConfig. For a generated one, that is the name of its pool.
pub(crate) fn role_of(config: &Object) -> &str {
    config.value["metadata"]["labels"][label::ROLE]
        .as_str()
        .unwrap_or_default()
}
