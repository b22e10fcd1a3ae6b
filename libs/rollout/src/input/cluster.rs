//! A cluster and its pools, as a decision sees them.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use mco_crds::diagnostic::Diagnostic;
use mco_crds::parsed::{
    CanarySettings, DrainWaits, PatchSettings, ValidatedPoolSpec, ValidatedRolloutPolicy,
};

use super::gate_reading::HealthGateReading;
use super::render_outcome::RenderOutcome;
use super::settle::SettleState;
use crate::fleet::Fleet;
use crate::record::LoadedRecord;

/// The `nodeTimeout` of a pool without a rollout policy.
pub(crate) const DEFAULT_NODE_TIMEOUT: SignedDuration = SignedDuration::from_mins(30);

/// Everything that a decision looks at.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    /// All pools. One decision covers them all, because the control plane's cap spans pools.
    pub pools: &'a [Pool<'a>],
    /// All nodes, sorted into those pools and told of their duties.
    pub fleet: &'a Fleet,
    /// The rendered configs that exist.
    pub configs: &'a dyn RenderedConfigs,
    /// Whether the nodes that are in no pool have been in none for the settle time.
    pub poolless_settle: SettleState,
    /// Which controller moves the nodes.
    pub controller: ControllerKind,
    /// Whether the nodes that wait for their turn are tainted.
    pub update_taint: UpdateTaint,
    /// The time of the decision.
    pub now: Timestamp,
}

/// The value of the controller's `--update-taint`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UpdateTaint {
    /// A node has the taint while it waits for its turn.
    On,
    /// No node gets the taint, and any that has it loses it.
    Off,
}

/// Which controller runs in a cluster. The CLI also previews changes to OpenShift clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ControllerKind {
    /// The controller of mco-rs.
    McoRs,
    /// OpenShift's controller, which has no cap for the control plane.
    OpenShift,
}

/// The rendered configs in a cluster.
pub trait RenderedConfigs {
    /// Whether a config of this name exists.
    fn exists(&self, name: &str) -> bool;

    /// Whether the config exists and puts nothing on a host. Such a config means the same as the
    /// config `none`.
    fn is_empty(&self, name: &str) -> bool;
}

/// One pool, with everything that belongs to it.
#[derive(Clone)]
pub struct Pool<'a> {
    /// The pool's name.
    pub name: &'a str,
    /// The pool's validated spec.
    pub spec: &'a ValidatedPoolSpec,
    /// The pool's RolloutPolicy, if it has one, or the reason why that is invalid.
    pub policy: Option<&'a Result<ValidatedRolloutPolicy, Diagnostic>>,
    /// A number that changes whenever the policy's spec does. A reading of the health gates counts
    /// only for the version that it was made for.
    pub policy_version: u64,
    /// The pool's stored record, and any request to change it.
    pub loaded: LoadedRecord,
    /// What the pool's MachineConfigs render to.
    pub render_outcome: RenderOutcome,
    /// The ContainerRuntimeConfig behind each of the pool's generated MachineConfigs, or `None` if
    /// that is not known.
    pub runtime_configs: Option<&'a BTreeMap<String, String>>,
    /// Whether the pool has been unchanged for the settle time.
    pub settle: SettleState,
    /// The latest reading of the policy's health gates.
    pub gate_reading: Option<&'a HealthGateReading>,
}

impl<'a> Pool<'a> {
    /// The pool's rollout policy, if it has a valid one.
    pub(crate) fn valid_policy(&self) -> Option<&'a ValidatedRolloutPolicy> {
        self.policy?.as_ref().ok()
    }

    pub(crate) fn has_invalid_policy(&self) -> bool {
        matches!(self.policy, Some(Err(_)))
    }

    /// Whether anything permanent may be concluded from the pool's nodes and its rollout policy. One
    /// of them may be missing or invalid only for a moment.
    pub(crate) fn has_reliable_input(&self) -> bool {
        !self.settle.objects_may_be_missing() && !self.has_invalid_policy()
    }

    /// The `patching` section of the pool's rollout policy.
    pub(crate) fn patch_settings(&self) -> Option<&'a PatchSettings> {
        self.valid_policy()?.patching.as_ref()
    }

    pub(crate) fn pause_between_nodes(&self) -> Option<SignedDuration> {
        self.valid_policy()?.pause_between_nodes
    }

    /// The `canary` section of the pool's rollout policy.
    pub(crate) fn canary_settings(&self) -> Option<&'a CanarySettings> {
        self.valid_policy()?.canaries.as_ref()
    }

    /// Whether the pool's rollout policy has `onFailure: Rollback`.
    pub(crate) fn rolls_back_on_failure(&self) -> bool {
        self.valid_policy().is_some_and(|policy| policy.rolls_back)
    }

    pub(crate) fn drain_waits(&self) -> DrainWaits {
        match self.valid_policy() {
            Some(policy) => policy.drain_waits,
            None => DrainWaits::default(),
        }
    }

    pub(crate) fn node_timeout(&self) -> SignedDuration {
        match self.valid_policy() {
            Some(policy) => policy.node_timeout,
            None => DEFAULT_NODE_TIMEOUT,
        }
    }

    /// Whether a config can be the pool's target: it must exist, and be rendered for this pool.
    pub(crate) fn can_target(&self, config: &str, configs: &dyn RenderedConfigs) -> bool {
        mco_crds::names::pool_of(config) == Some(self.name) && configs.exists(config)
    }
}
