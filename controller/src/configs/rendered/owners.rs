//! The owner references of a rendered config.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use mco_crds::{MachineConfigPool, MachineConfigPoolSpec};

use crate::configs::version_gate::OpenVersionGate;
use crate::observe::CachedPool;

/// The owners of a pool's rendered configs: the pool, and the ControllerConfig.
///
/// The second owner keeps the garbage collector from deleting the pool's history when the pool is
/// deleted and created again.
pub(super) fn owner_references(pool: &CachedPool, gate: &OpenVersionGate) -> Vec<OwnerReference> {
    let pool = MachineConfigPool {
        metadata: pool.metadata.clone(),
        spec: MachineConfigPoolSpec::default(),
        status: None,
    };

    let mut owners = Vec::new();
    if let Some(owner) = pool.controller_owner_ref(&()) {
        owners.push(owner);
    }
    if let Some(owner) = gate.controller_config().owner_ref(&()) {
        owners.push(owner);
    }
    owners
}
