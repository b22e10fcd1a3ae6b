//! One MachineConfigPool of a snapshot.

use mco_crds::MachineConfigPoolStatus;
use mco_crds::parsed::ValidatedPoolSpec;
use mco_manifests::Object;
use mco_rollout::PoolAnnotations;
use serde::Deserialize;

/// A MachineConfigPool with its validated spec.
pub(crate) struct Pool<'a> {
    pub(crate) object: &'a Object,
    /// In this form of the spec, `configs` and `nodes` are the two selectors, or their errors.
    pub(crate) spec: ValidatedPoolSpec,
}

impl<'a> Pool<'a> {
    pub(super) fn new(object: &'a Object) -> Self {
        Self {
            object,
            spec: ValidatedPoolSpec::read(&object.spec()),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.object.name
    }

    /// The name of the pool's target. It is empty until a controller has rendered the pool.
    pub(crate) fn target(&self) -> &str {
        &self.spec.target.name
    }

    /// Whether the cluster has this pool. A snapshot has the built-in pools even if it does not.
    pub(crate) fn is_in_cluster(&self) -> bool {
        let value = &self.object.value;
        !value["metadata"]["uid"].is_null() || !value["status"].is_null()
    }

    pub(crate) fn status(&self) -> MachineConfigPoolStatus {
        MachineConfigPoolStatus::deserialize(&self.object.value["status"]).unwrap_or_default()
    }

    /// Whether the status describes the present spec.
    pub(crate) fn is_observed(&self) -> bool {
        let value = &self.object.value;
        value["status"]["observedGeneration"] == value["metadata"]["generation"]
    }

    pub(crate) fn annotations(&self) -> PoolAnnotations {
        PoolAnnotations::read(&self.object.metadata())
    }
}
