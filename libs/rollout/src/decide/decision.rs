//! The result of a decision.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::input::HealthGateQuery;
use crate::pool::PatchSchedule;
use crate::record::Record;
use crate::status::RolloutStatus;
use crate::targeting::RequestError;
use crate::writes::NodeWrite;

/// What is to be done in a cluster.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// What is to be done in each pool, by the pool's name.
    pub pools: BTreeMap<String, PoolDecision>,
    /// The writes to nodes that are in no pool.
    pub poolless_writes: Vec<NodeWrite>,
    /// When to decide again, even if no object has changed by then.
    pub expires: Option<Timestamp>,
}

/// What is to be done in one pool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PoolDecision {
    /// The new record, with the target and any rollback. If it differs from the loaded record, its
    /// serial number is one higher, and the controller must store it.
    pub record: Record,
    /// The writes to nodes, most urgent first. They start no node on the strength of a record that
    /// has not been stored yet.
    pub writes: Vec<NodeWrite>,
    /// What the pool is doing, or what it waits for.
    pub status: RolloutStatus,
    /// Why an administrator's request is dropped, if it is.
    pub request_error: Option<RequestError>,
    /// Set while the rollout policy's health gates need to be read.
    pub gate_query: Option<HealthGateQuery>,
    /// The most nodes that may be unavailable: the pool's `maxUnavailable`, or the control plane's
    /// cap if that is lower and the pool has only control-plane nodes.
    pub max_unavailable: usize,
    /// Configs that nodes run and that the cluster lacks. They hold the pool until an administrator
    /// accepts their loss.
    pub unknown_configs: BTreeSet<String>,
    /// How many Nodes the control plane has lost. They hold the pool until an administrator accepts
    /// their loss.
    pub missing_control_plane_nodes: usize,
    /// When the pool is patched, if its rollout policy has `patching`.
    pub patching: Option<PatchSchedule>,
}
