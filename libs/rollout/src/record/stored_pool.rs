//! The stored objects from which a pool's record is loaded.

use jiff::Timestamp;
use mco_crds::{MachineConfigPoolStatus, RolloutRecord};

use super::annotations::PoolAnnotations;
use super::pool_record::Record;

/// Everything that a cluster has stored about one pool's rollouts.
#[derive(Clone, Copy)]
pub struct StoredPool<'a> {
    /// The pool's annotations.
    pub annotations: &'a PoolAnnotations,
    /// The pool's `spec.configuration.name`.
    pub target: &'a str,
    /// The pool's status.
    pub status: &'a MachineConfigPoolStatus,
    /// The `status.rollout` of the pool's rollout policy, if it has one.
    pub policy_status: Option<&'a RolloutRecord>,
    /// The newest known copy of the record, apart from the one on the pool.
    pub backup: Option<&'a Record>,
}

/// One of a pool's rendered configs that exists in the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct ExistingConfig {
    /// The name of the rendered config.
    pub name: String,
    /// When the config was created.
    pub created: Option<Timestamp>,
}
