//! Finds KubeletConfigs and ContainerRuntimeConfigs whose MachineConfigs may be out of date.

use std::collections::BTreeSet;
use std::fmt;

use kube::Resource;
use mco_crds::{ContainerRuntimeConfig, KubeletConfig};
use mco_manifests::Kind;
use mco_render::generators::GeneratorKind;
use serde_json::Value;

use super::connection::Connection;
use super::list::ListDenied;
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
        self.add_generators::<KubeletConfig>(GeneratorKind::KubeletConfig, &mut generators)?;
        self.add_generators::<ContainerRuntimeConfig>(
            GeneratorKind::ContainerRuntimeConfig,
            &mut generators,
        )?;
        Ok(generators)
    }

    fn add_generators<K: Resource<DynamicType = ()>>(
        &self,
        kind: GeneratorKind,
        generators: &mut Generators,
    ) -> anyhow::Result<()> {
        let objects: Vec<Value> = self.list(&K::url_path(&(), None), kind.into())?;
        for object in objects {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            let generator = GeneratorName::new(kind, name);
            if object["status"]["observedGeneration"] != object["metadata"]["generation"] {
                generators.unobserved.insert(generator.clone());
            }
            generators.existing.insert(generator);
        }
        Ok(())
    }
}
