//! Deprecated names for the types and methods of this module.

use jiff::{SignedDuration, Timestamp};

use super::drain::{CordonOwner, DrainAnnotations};
use super::health_gate::HealthCheck;
use super::labels::NodeLabels;
use super::max_unavailable::MaxUnavailable;
use super::membership::PoolMembership;
use super::node::{NodeSortKey, NodeSummary, UpdateProgress};
use super::order::LabelRank;
use super::pool_spec::ValidatedPoolSpec;
use super::rollout_policy::{CanarySettings, ValidatedRolloutPolicy};
use super::schedule::{ClosedPeriod, RolloutSchedule};

/// Another name for [`MaxUnavailable`].
#[deprecated(note = "use `MaxUnavailable`")]
pub type Budget = MaxUnavailable;

/// Another name for [`CanarySettings`].
#[deprecated(note = "use `CanarySettings`")]
pub type Canaries = CanarySettings;

/// Another name for [`HealthCheck`].
#[deprecated(note = "use `HealthCheck`")]
pub type Check = HealthCheck;

/// Another name for [`CordonOwner`].
#[deprecated(note = "use `CordonOwner`")]
pub type Cordon = CordonOwner;

/// Another name for [`DrainAnnotations`].
#[deprecated(note = "use `DrainAnnotations`")]
pub type Handshake = DrainAnnotations;

/// Another name for [`NodeLabels`].
#[deprecated(note = "use `NodeLabels`")]
pub type Labels = NodeLabels;

/// Another name for [`PoolMembership`].
#[deprecated(note = "use `PoolMembership`")]
pub type Membership = PoolMembership;

/// Another name for [`NodeSummary`].
#[deprecated(note = "use `NodeSummary`")]
pub type Node = NodeSummary;

/// Another name for [`ValidatedRolloutPolicy`].
#[deprecated(note = "use `ValidatedRolloutPolicy`")]
pub type Policy = ValidatedRolloutPolicy;

/// Another name for [`UpdateProgress`].
#[deprecated(note = "use `UpdateProgress`")]
pub type Progress = UpdateProgress;

/// Another name for [`LabelRank`].
#[deprecated(note = "use `LabelRank`")]
pub type Rank = LabelRank;

/// Another name for [`RolloutSchedule`].
#[deprecated(note = "use `RolloutSchedule`")]
pub type Schedule = RolloutSchedule;

/// Another name for [`ClosedPeriod`].
#[deprecated(note = "use `ClosedPeriod`")]
pub type Shut = ClosedPeriod;

/// Another name for [`ValidatedPoolSpec`].
#[deprecated(note = "use `ValidatedPoolSpec`")]
pub type Spec = ValidatedPoolSpec;

/// Another name for [`NodeSortKey`].
#[deprecated(note = "use `NodeSortKey`")]
pub type Turn = NodeSortKey;

impl CanarySettings {
    /// Another name for [`Self::is_eligible`].
    #[deprecated(note = "use `is_eligible`")]
    pub fn take(&self, node: &NodeSummary) -> bool {
        self.is_eligible(node)
    }
}

impl DrainAnnotations {
    /// Another name for [`Self::DRAIN_TIMEOUT`].
    #[deprecated(note = "use `DRAIN_TIMEOUT`")]
    pub const PATIENCE: SignedDuration = Self::DRAIN_TIMEOUT;

    /// Another name for [`Self::is_pending`].
    #[deprecated(note = "use `is_pending`")]
    pub fn is_open(&self) -> bool {
        self.is_pending()
    }
}

impl MaxUnavailable {
    /// Another name for [`Self::for_pool_size`].
    #[deprecated(note = "use `for_pool_size`")]
    pub fn of(self, nodes: usize) -> usize {
        self.for_pool_size(nodes)
    }
}

impl RolloutSchedule {
    /// Another name for [`Self::closed_period`].
    #[deprecated(note = "use `closed_period`")]
    pub fn shut(&self, now: Timestamp) -> Option<ClosedPeriod> {
        self.closed_period(now)
    }

    /// Another name for [`Self::format_time`].
    #[deprecated(note = "use `format_time`")]
    pub fn show(&self, time: Timestamp) -> String {
        self.format_time(time)
    }
}
