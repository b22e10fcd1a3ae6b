//! Finds KubeletConfigs and ContainerRuntimeConfigs whose MachineConfigs may be out of date.

use std::collections::BTreeSet;
use std::fmt;

use mco_manifests::{Kind, Manifests, Object};
use mco_render::generators::GeneratorKind;

use super::connection::Connection;
use super::denied::ListDenied;
use crate::snapshot::Snapshot;

/// The kind and the name of a KubeletConfig or a ContainerRuntimeConfig.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GeneratorName {
    kind: &'static str,
    name: String,
}

impl GeneratorName {
    fn new(kind: GeneratorKind, name: &str) -> Self {
        Self {
            kind: kind.into(),
            name: name.to_owned(),
        }
    }
}

impl fmt::Display for GeneratorName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.kind, self.name)
    }
}

/// The KubeletConfigs and ContainerRuntimeConfigs of a cluster.
#[derive(Default)]
pub(crate) struct Generators {
    existing: BTreeSet<GeneratorName>,
    /// The generators whose present spec the controller has not seen yet.
    unobserved: BTreeSet<GeneratorName>,
}

impl Generators {
    fn add(&mut self, kind: GeneratorKind, object: &Object) {
        let generator = GeneratorName::new(kind, &object.name);
        let value = &object.value;
        if value["status"]["observedGeneration"] != value["metadata"]["generation"] {
            self.unobserved.insert(generator.clone());
        }
        self.existing.insert(generator);
    }

    /// Finds a generator that has been changed or deleted, and whose MachineConfigs the controller
    /// has not brought up to date yet.
    pub(crate) fn find_pending(&self, snapshot: &Snapshot) -> Option<GeneratorName> {
        if let Some(changed) = self.unobserved.first() {
            return Some(changed.clone());
        }

        for config in snapshot.manifests.of(Kind::MachineConfig) {
            for owner in config.metadata().owner_references.unwrap_or_default() {
                let Ok(kind) = owner.kind.parse::<GeneratorKind>() else {
                    continue;
                };
                let generator = GeneratorName::new(kind, &owner.name);
                if !self.existing.contains(&generator) {
                    return Some(generator);
                }
            }
        }
        None
    }
}

impl Connection {
    /// Returns `None` if the cluster lacks these resources, or the account may not list them.
    pub(crate) fn read_generators(&self) -> anyhow::Result<Option<Generators>> {
        match self.list_generators() {
            Ok(generators) => Ok(Some(generators)),
            Err(error) if error.is::<ListDenied>() => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn list_generators(&self) -> anyhow::Result<Generators> {
        let mut generators = Generators::default();
        for (kind, generator_kind) in [
            (Kind::KubeletConfig, GeneratorKind::KubeletConfig),
            (
                Kind::ContainerRuntimeConfig,
                GeneratorKind::ContainerRuntimeConfig,
            ),
        ] {
            let mut listed = Manifests::default();
            self.read_kind(kind, &mut listed)?;
            for object in listed.of(kind) {
                generators.add(generator_kind, object);
            }
        }
        Ok(generators)
    }
}
