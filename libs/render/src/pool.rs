//! Deprecated paths for the types in [`mco_crds::parsed`].
//!
//! These are re-exports and not type aliases, because a caller cannot import the variants of an
//! enum through an alias.

pub use mco_crds::parsed::{
    CanarySettings as Canaries, ClosedPeriod as Shut, CordonOwner as Cordon,
    DrainAnnotations as Handshake, HealthCheck as Check, LabelRank as Rank,
    MaxUnavailable as Budget, NodeLabels as Labels, NodeSelectors, NodeSortKey as Turn,
    NodeSummary as Node, PoolMembership as Membership, RolloutSchedule as Schedule,
    UpdateProgress as Progress, ValidatedPoolSpec as Spec, ValidatedRolloutPolicy as Policy,
    control_plane_cap,
};
