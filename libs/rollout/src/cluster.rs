//! What a decision is made from.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use mco_crds::RenderedFrom;
use mco_crds::diagnostic::Diagnostic;
use mco_crds::parsed::{Policy, Spec};

use crate::{Fleet, GateReading, Loaded, Settle};

/// The `nodeTimeout` of a pool without a policy.
pub(crate) const DEFAULT_NODE_TIMEOUT: SignedDuration = SignedDuration::from_mins(30);

/// Everything that [`decide`](crate::decide) looks at.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    /// All pools. One decision covers them all, because the control plane's cap does.
    pub pools: &'a [Pool<'a>],
    /// All nodes, sorted into those pools.
    pub fleet: &'a Fleet,
    /// The rendered configs that exist.
    pub configs: &'a dyn RenderedConfigs,
    /// Whether the nodes that are in no pool have been so for the settle time.
    pub poolless_settle: Settle,
    /// Whose controller moves the nodes.
    pub operator: Operator,
    /// The time.
    pub now: Timestamp,
}

/// Whose controller runs in a cluster. A preview also works against OpenShift.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operator {
    /// mco-rs.
    Ours,
    /// OpenShift's, which has no cap for the control plane.
    OpenShift,
}

/// The rendered configs in a cluster.
pub trait RenderedConfigs {
    /// Whether there is one of this name.
    fn exists(&self, name: &str) -> bool;

    /// Whether it exists and puts nothing on a host, and so means the same as the config `none`.
    fn is_empty(&self, name: &str) -> bool;
}

/// One pool, with all that belongs to it.
#[derive(Clone)]
pub struct Pool<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its checked spec.
    pub spec: &'a Spec,
    /// Its RolloutPolicy, if it has one.
    pub policy: Option<&'a Result<Policy, Diagnostic>>,
    /// Changes whenever that policy's spec does. It voids the gate readings made before.
    pub policy_version: u64,
    /// Its stored record, and any request to change it.
    pub loaded: Loaded,
    /// What its MachineConfigs come to.
    pub rendering: Rendering,
    /// The ContainerRuntimeConfig behind each of its generated MachineConfigs; `None` if that is not known.
    pub runtime_configs: Option<&'a BTreeMap<String, String>>,
    /// Whether it has been quiet for the settle time.
    pub settle: Settle,
    /// The latest look at its policy's gates.
    pub gate_reading: Option<&'a GateReading>,
}

/// What the renderer makes of a pool's MachineConfigs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Rendering {
    /// It has not looked at the present inputs yet.
    Pending,
    /// They render to this config.
    Rendered(RenderedFrom),
    /// They cannot be rendered. The pool keeps its target, and nodes go on moving to it.
    Faulty,
    /// The version gate is closed.
    GateClosed {
        /// The existing rendered config that the MachineConfigs are equal to, if there is one.
        matching: Option<String>,
        /// Why the gate is closed.
        message: String,
    },
}

impl<'a> Pool<'a> {
    /// Its policy, unless it has none or that has a fault.
    pub(crate) fn valid_policy(&self) -> Option<&'a Policy> {
        self.policy?.as_ref().ok()
    }

    pub(crate) fn node_timeout(&self) -> SignedDuration {
        match self.valid_policy() {
            Some(policy) => policy.node_timeout,
            None => DEFAULT_NODE_TIMEOUT,
        }
    }

    /// Whether nodes of this pool can be aimed at a config. Another pool's config is never a target.
    pub(crate) fn can_run(&self, config: &str, configs: &dyn RenderedConfigs) -> bool {
        mco_crds::names::pool_of(config) == Some(self.name) && configs.exists(config)
    }
}

/// `time` plus `span`, or the end of time if that overflows.
pub(crate) fn after(time: Timestamp, span: SignedDuration) -> Timestamp {
    time.saturating_add(span).unwrap_or(Timestamp::MAX)
}

/// The API stores whole seconds. This rounds up, so that no soak is cut short.
pub(crate) fn whole_second(time: Timestamp) -> Timestamp {
    let second = time.as_second() + i64::from(time.subsec_nanosecond() > 0);
    Timestamp::from_second(second).unwrap_or(time)
}

/// The earliest of some times at which a decision may come out differently.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Alarm {
    now: Timestamp,
    earliest: Option<Timestamp>,
}

impl Alarm {
    pub(crate) fn new(now: Timestamp) -> Self {
        Self {
            now,
            earliest: None,
        }
    }

    /// Whether `time` has come. If it has not, the alarm is set for it.
    pub(crate) fn has_passed(&mut self, time: Timestamp) -> bool {
        if time <= self.now {
            return true;
        }
        self.earliest = Some(self.earliest.map_or(time, |earliest| earliest.min(time)));
        false
    }

    pub(crate) fn set(&mut self, time: Timestamp) {
        self.has_passed(time);
    }

    pub(crate) fn earliest(self) -> Option<Timestamp> {
        self.earliest
    }
}
