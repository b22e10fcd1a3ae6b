//! The simulated cluster's objects, as an API server would hold them. Times are in seconds.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde_json::{Value, json};

pub(crate) const SETTLE: i64 = 5;
pub(crate) const SOAK: i64 = 300;
pub(crate) const DRAIN_LIMIT: i64 = 7200;
/// The first second of the year 2100.
pub(crate) const FREEZE_END: i64 = 4_102_444_800;
const POLICY_NODE_TIMEOUT: i64 = 600;
const DEFAULT_NODE_TIMEOUT: i64 = 1800;

pub(crate) const DESIRED: &str = "machineconfiguration.openshift.io/desiredConfig";
pub(crate) const CURRENT: &str = "machineconfiguration.openshift.io/currentConfig";
pub(crate) const STATE: &str = "machineconfiguration.openshift.io/state";
pub(crate) const REASON: &str = "machineconfiguration.openshift.io/reason";
pub(crate) const WANTED_DRAIN: &str = "machineconfiguration.openshift.io/desiredDrain";
pub(crate) const APPLIED_DRAIN: &str = "machineconfiguration.openshift.io/lastAppliedDrain";
pub(crate) const CORDON: &str = "mco-rs.dev/cordon";
pub(crate) const DRAIN_STARTED: &str = "mco-rs.dev/drain-started";
pub(crate) const RETRY: &str = "mco-rs.dev/retry";
pub(crate) const RECORD: &str = "mco-rs.dev/rollout";

pub(crate) fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PoolName {
    Infra,
    Master,
    Worker,
}

impl PoolName {
    pub(crate) const ALL: [Self; 3] = [Self::Infra, Self::Master, Self::Worker];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Infra => "infra",
            Self::Master => "master",
            Self::Worker => "worker",
        }
    }

    /// The name of the pool's config with this number.
    pub(crate) fn config(self, number: usize) -> String {
        format!("rendered-{self}-{number:032}")
    }
}

impl fmt::Display for PoolName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// What a config does to a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quality {
    Good,
    /// The daemon undoes it, and reports `Degraded`.
    FailsUpdate,
    /// The node is Done, and never Ready.
    KillsNode,
    /// Likewise, after three minutes of seeming well.
    KillsNodeLater,
    /// The node is well, and the pool's gate is closed for as long as any node has it.
    ClosesGate,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Config {
    pub(crate) quality: Quality,
    pub(crate) needs_drain: bool,
    /// Whether the cluster has it. Hosts keep theirs either way.
    pub(crate) exists: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct PolicySpec {
    pub(crate) canaries: usize,
    pub(crate) rolls_back: bool,
    pub(crate) has_gate: bool,
    pub(crate) is_frozen: bool,
    pub(crate) one_zone_at_a_time: bool,
    pub(crate) limits_drains: bool,
    pub(crate) is_invalid: bool,
}

impl PolicySpec {
    pub(crate) fn to_json(self) -> Value {
        let mut spec = json!({"nodeTimeout": format!("{POLICY_NODE_TIMEOUT}s")});
        if self.canaries > 0 {
            spec["canary"] = json!({"nodes": self.canaries, "soak": format!("{SOAK}s")});
        }
        if self.rolls_back {
            spec["onFailure"] = "Rollback".into();
        }
        if self.has_gate {
            spec["gates"] =
                json!([{"name": "app", "pods": {"selector": {"matchLabels": {"app": "app"}}}}]);
        }
        if self.is_frozen {
            spec["freezes"] = json!([{"from": "2000-01-01", "until": "2099-12-31"}]);
        }
        if self.one_zone_at_a_time {
            spec["order"] = json!({"oneZoneAtATime": true});
        }
        if self.limits_drains {
            spec["drain"] = json!({"timeout": format!("{DRAIN_LIMIT}s")});
        }
        if self.is_invalid {
            spec["timeZone"] = "Nowhere".into();
        }
        spec
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PoolObject {
    pub(crate) uid: u64,
    pub(crate) version: u64,
    pub(crate) budget: usize,
    pub(crate) paused: bool,
    pub(crate) target: String,
    pub(crate) annotations: BTreeMap<String, String>,
}

/// A pool and the objects that belong to it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PoolObjects {
    pub(crate) pool: Option<PoolObject>,
    pub(crate) policy: Option<PolicySpec>,
    /// The config that its MachineConfigs render to.
    pub(crate) rendered: String,
    pub(crate) backup: Option<String>,
}

impl PoolObjects {
    pub(crate) fn valid_policy(&self) -> Option<PolicySpec> {
        self.policy.filter(|policy| !policy.is_invalid)
    }

    pub(crate) fn node_timeout(&self) -> i64 {
        if self.valid_policy().is_some() {
            POLICY_NODE_TIMEOUT
        } else {
            DEFAULT_NODE_TIMEOUT
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Condition {
    pub(crate) is_good: bool,
    pub(crate) since: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeObject {
    pub(crate) name: String,
    pub(crate) version: u64,
    /// Its place in the order of creation.
    pub(crate) number: usize,
    pub(crate) role: PoolName,
    pub(crate) held: bool,
    pub(crate) cordoned: bool,
    pub(crate) taints: Value,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) ready: Condition,
    pub(crate) disk: Condition,
}

impl NodeObject {
    pub(crate) fn get(&self, key: &str) -> &str {
        self.annotations.get(key).map_or("", String::as_str)
    }

    pub(crate) fn set(&mut self, key: &str, value: &str) {
        if self.get(key) != value {
            self.annotations.insert(key.into(), value.into());
        }
    }

    pub(crate) fn merge(&mut self, patch: &Value) {
        merge_annotations(&mut self.annotations, patch);
        if let Some(cordoned) = patch["spec"]["unschedulable"].as_bool() {
            self.cordoned = cordoned;
        }
        if patch["spec"]["taints"].is_array() {
            self.taints = patch["spec"]["taints"].clone();
        }
    }

    pub(crate) fn is_well(&self) -> bool {
        self.ready.is_good && self.disk.is_good
    }

    pub(crate) fn unwell_since(&self) -> Option<i64> {
        [self.ready, self.disk]
            .iter()
            .filter(|condition| !condition.is_good)
            .map(|condition| condition.since)
            .min()
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.taints.as_array().is_some_and(|taints| {
            taints
                .iter()
                .any(|taint| taint["key"] == "karpenter.sh/disrupted")
        })
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.get(STATE) == "Degraded"
    }

    pub(crate) fn is_done(&self) -> bool {
        self.get(STATE) == "Done" && self.get(CURRENT) == self.get(DESIRED)
    }

    pub(crate) fn runs(&self, config: &str) -> bool {
        self.is_done() && self.get(CURRENT) == config
    }

    pub(crate) fn is_drained_by_us(&self) -> bool {
        self.cordoned && !self.get(CORDON).is_empty()
    }

    pub(crate) fn has_open_request(&self) -> bool {
        !self.get(WANTED_DRAIN).is_empty() && self.get(WANTED_DRAIN) != self.get(APPLIED_DRAIN)
    }

    pub(crate) fn awaits_admission(&self) -> bool {
        self.has_open_request()
            && self.get(WANTED_DRAIN).strip_prefix("drain-") == Some(self.get(DESIRED))
            && !self.is_drained_by_us()
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut labels = json!({self.role.as_str(): "", "topology.kubernetes.io/zone": (["a", "b"][self.number % 2])});
        if self.role == PoolName::Infra {
            labels["worker"] = "".into();
        }
        if self.role == PoolName::Master {
            labels["node-role.kubernetes.io/control-plane"] = "".into();
        }
        if self.held {
            labels["mco-rs.dev/hold"] = "true".into();
        }
        let condition = |type_: &str, holds: bool, since: i64| json!({"type": type_, "status": if holds { "True" } else { "False" }, "lastTransitionTime": timestamp(since)});
        json!({
            "metadata": {
                "name": self.name,
                "resourceVersion": self.version.to_string(),
                "creationTimestamp": timestamp(self.number as i64),
                "labels": labels,
                "annotations": self.annotations,
            },
            "spec": {"unschedulable": self.cordoned, "taints": self.taints},
            "status": {"conditions": [
                condition("Ready", self.ready.is_good, self.ready.since),
                condition("DiskPressure", !self.disk.is_good, self.disk.since),
            ]},
        })
    }
}

pub(crate) fn merge_annotations(annotations: &mut BTreeMap<String, String>, patch: &Value) {
    for (key, value) in patch["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flatten()
    {
        match value.as_str() {
            Some(text) => annotations.insert(key.clone(), text.into()),
            None => annotations.remove(key),
        };
    }
}

/// The true state of the cluster.
#[derive(Clone, Default)]
pub(crate) struct Api {
    pub(crate) now: i64,
    pub(crate) nodes: BTreeMap<String, NodeObject>,
    pub(crate) pools: BTreeMap<PoolName, PoolObjects>,
    pub(crate) configs: BTreeMap<String, Config>,
}

impl Api {
    /// The pool that a node is in. Those of `infra` fall to `worker` while that pool is missing.
    pub(crate) fn pool_of(&self, node: &NodeObject) -> Option<PoolName> {
        let exists = |pool: &PoolName| self.pools[pool].pool.is_some();
        let fallback = (node.role == PoolName::Infra).then_some(PoolName::Worker);
        [Some(node.role), fallback]
            .into_iter()
            .flatten()
            .find(exists)
    }

    pub(crate) fn members(&self, pool: PoolName) -> impl Iterator<Item = &NodeObject> {
        self.nodes
            .values()
            .filter(move |node| self.pool_of(node) == Some(pool))
    }

    pub(crate) fn exists(&self, config: &str) -> bool {
        self.configs.get(config).is_some_and(|config| config.exists)
    }

    pub(crate) fn quality(&self, config: &str) -> Quality {
        self.configs
            .get(config)
            .map_or(Quality::Good, |config| config.quality)
    }

    pub(crate) fn is_gate_closed(&self, pool: PoolName) -> bool {
        self.members(pool)
            .any(|node| self.quality(node.get(CURRENT)) == Quality::ClosesGate)
    }
}
