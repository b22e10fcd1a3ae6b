//! What the controller knows of the cluster, shared by all of its loops.
//!
//! Each object is validated and reduced to what the loops need once, when its watch delivers it.
//! Start at [`Caches`]. A loop takes a [`ClusterSnapshot`] from it, or asks it for the rollout
//! core's decision.
//!
//! A watch is *behind* until it has listed its objects, both at first and after each failure. Its
//! cache then gives `None`, and a loop decides nothing, because a decision from objects that are
//! known to be old could take too many nodes down. A watch that is not behind still lags a little,
//! and `rollout::nodes::write` explains why that is safe.

mod backups;
mod caches;
mod config;
mod generator;
mod kept_value;
mod node_config;
mod nodes;
mod pod;
mod policy;
mod pool;
mod render_inputs;
mod render_results;
mod snapshot;

pub(crate) use self::caches::{Caches, RolloutSettings};
pub(crate) use self::config::{CachedConfig, ConfigContent};
pub(crate) use self::generator::CachedGenerator;
pub(crate) use self::kept_value::{Keeping, KeptValue};
pub(crate) use self::node_config::{CachedNodeConfig, CachedSecret, NodeConfigSnapshot};
pub(crate) use self::pod::NodePod;
pub(crate) use self::policy::CachedPolicy;
pub(crate) use self::pool::CachedPool;
pub(crate) use self::render_inputs::RenderInputs;
pub(crate) use self::render_results::{
    ClosedReason, ClosedVersionGate, PoolRenderResult, RenderError, RenderResults,
};
pub(crate) use self::snapshot::{ClusterSnapshot, HealthGateReadings};
