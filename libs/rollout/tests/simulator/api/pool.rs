//! A MachineConfigPool, and the objects that belong to it.

use std::collections::BTreeMap;

use super::policy::{self, PolicySpec};

/// The `nodeTimeout` of a pool without a valid rollout policy.
const DEFAULT_NODE_TIMEOUT: i64 = 1800;

/// The three pools of every simulated cluster.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::IntoStaticStr,
)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum PoolName {
    Infra,
    Master,
    Worker,
}

impl PoolName {
    pub(crate) const ALL: [Self; 3] = [Self::Infra, Self::Master, Self::Worker];

    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }

    /// The name of the pool's rendered config with this number. Every pool begins with config 0.
    pub(crate) fn config(self, number: usize) -> String {
        format!("rendered-{self}-{number:032}")
    }

    /// Whether a rendered config was made for this pool.
    pub(crate) fn owns(self, config: &str) -> bool {
        config.contains(self.as_str())
    }
}

/// A MachineConfigPool.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PoolObject {
    pub(crate) uid: u64,
    pub(crate) resource_version: u64,
    /// The pool's `maxUnavailable`.
    pub(crate) budget: usize,
    pub(crate) paused: bool,
    pub(crate) target: String,
    pub(crate) annotations: BTreeMap<String, String>,
}

impl PoolObject {
    /// Removes what the controller has written, as `kubectl replace` with the pool's manifest does.
    pub(crate) fn reset_to_manifest(&mut self) {
        self.annotations.clear();
        self.target.clear();
    }
}

/// Everything in the cluster that belongs to one pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PoolObjects {
    /// `None` while the pool is deleted.
    pub(crate) pool: Option<PoolObject>,
    pub(crate) policy: Option<PolicySpec>,
    /// The config that the pool's MachineConfigs render to.
    pub(crate) rendered: String,
    /// The copy of the pool's record in its ConfigMap.
    pub(crate) backup: Option<String>,
}

impl PoolObjects {
    pub(crate) fn node_timeout(&self) -> i64 {
        match self.policy {
            Some(policy) if !policy.is_invalid => policy::NODE_TIMEOUT,
            _ => DEFAULT_NODE_TIMEOUT,
        }
    }
}
