//! Nodes, pools and rollout policies after parsing and validation.
//!
//! The controller and the CLI's preview both decide from these types, so they agree on which pool
//! a node belongs to, in which order nodes update, and how many may be unavailable.
//!
//! | Object | Parsed form | Its parts |
//! |---|---|---|
//! | Node | [`NodeSummary`] | [`UpdateProgress`], [`DrainAnnotations`], [`NodeLabels`] |
//! | MachineConfigPool | [`ValidatedPoolSpec`] | [`MaxUnavailable`] |
//! | RolloutPolicy | [`ValidatedRolloutPolicy`] | [`RolloutSchedule`], [`HealthCheck`] |
//!
//! [`NodeSelectors`] assigns each node to a pool. [`LabelRank`] and [`NodeSortKey`] put the nodes
//! of a pool in order.

mod deprecated;
mod drain;
mod health_gate;
mod labels;
mod max_unavailable;
mod membership;
mod node;
mod node_details;
mod node_wire;
mod order;
mod patching;
mod policy_shape;
mod pool_spec;
mod protection;
mod rollout_policy;
mod schedule;
mod validate;

#[expect(deprecated, reason = "these aliases are kept for existing callers")]
pub use deprecated::{
    Budget, Canaries, Check, Cordon, Handshake, Labels, Membership, Node, Policy, Progress, Rank,
    Schedule, Shut, Spec, Turn,
};
pub use drain::{CordonOwner, DrainAnnotations};
pub use health_gate::{HealthCheck, HealthGate};
pub use labels::NodeLabels;
pub use max_unavailable::{MaxUnavailable, control_plane_cap};
pub use membership::{NodeSelectors, PoolMembership};
pub use node::{NodeSortKey, NodeSummary, Readiness, UpdateProgress};
pub use node_details::NodeDetails;
pub use order::LabelRank;
pub use patching::PatchSettings;
pub use pool_spec::ValidatedPoolSpec;
pub use protection::{Protection, ProtectionReason, RemovalAnnotations};
pub use rollout_policy::{CanarySettings, DrainTimeout, DrainWaits, ValidatedRolloutPolicy};
pub use schedule::{ClosedPeriod, RolloutSchedule};
