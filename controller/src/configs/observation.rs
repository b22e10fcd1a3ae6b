//! What one reconcile of the configs loop works from.

use std::collections::BTreeMap;
use std::sync::Arc;

use mco_common::{Raw, Stored};
use mco_crds::names::CONTROLLER_CONFIG;
use mco_crds::{ControllerConfig, Revision, ValidationOverrides};
use mco_rollout::Record;

use super::generator_stores::{Generator, GeneratorStores};
use super::version_gate::{self, VersionGate};
use crate::observe::{Caches, ClusterSnapshot, NodeConfigSnapshot, RenderInputs};

/// The cluster as it was when the reconcile began. The reconcile's own writes do not show here.
/// When a watch delivers them, they trigger the next reconcile.
pub(super) struct Observation {
    pub(super) render_inputs: RenderInputs,
    pub(super) snapshot: ClusterSnapshot,
    /// The record of each pool in `snapshot`, by pool name.
    pub(super) records: BTreeMap<String, Record>,
    pub(super) generators: Vec<Generator>,
    pub(super) validation_overrides: ValidationOverrides,
    pub(super) controller_config: Option<Arc<Stored<Raw<ControllerConfig>>>>,
    pub(super) controller_version: String,
    pub(super) version_gate: VersionGate,
}

impl Observation {
    /// Returns `None` while a watch is behind.
    pub(super) fn take(
        caches: &Caches,
        generator_stores: &GeneratorStores,
        controller_version: &str,
    ) -> Option<Self> {
        // These are read first, so that a change in between makes the render count as outdated.
        let render_inputs = caches.present_render_inputs()?;
        let snapshot = caches.snapshot()?;
        let controller_configs = caches.controller_configs.snapshot()?;

        let mut records = BTreeMap::new();
        for (name, pool) in snapshot.pools.iter() {
            records.insert(name.clone(), snapshot.load_record(pool).record);
        }

        let controller_config = controller_configs.get(CONTROLLER_CONFIG).cloned();
        let raw_controller_config = controller_config.as_deref().map(Stored::value);
        let version_gate = version_gate::check(raw_controller_config, controller_version);

        Some(Self {
            render_inputs,
            snapshot,
            records,
            validation_overrides: caches.validation_overrides()?,
            generators: generator_stores.snapshot()?,
            controller_config,
            controller_version: controller_version.to_owned(),
            version_gate,
        })
    }

    pub(super) fn node_configs(&self) -> &NodeConfigSnapshot {
        &self.render_inputs.node_configs
    }

    /// The revision of the ControllerConfig, whether or not the version gate is open.
    pub(super) fn revision(&self) -> Option<Revision> {
        let controller_config = self.controller_config.as_ref()?;
        Some(Revision::of(&controller_config.metadata))
    }
}
