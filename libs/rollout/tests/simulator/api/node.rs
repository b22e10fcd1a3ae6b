//! A Node.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::annotation::{
    self, CORDON, CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, DO_NOT_REMOVE, DRAIN_STARTED,
    JOINED, LAST_APPLIED_DRAIN, REFRESH, STATE, TURN,
};
use super::pool::PoolName;
use super::time::timestamp;

/// The taint with which an autoscaler marks a node that it is about to remove.
pub(crate) const REMOVAL_TAINT: &str = "karpenter.sh/disrupted";

/// The taint that keeps workloads off a node until it has its config.
pub(crate) const STARTUP_TAINT: &str = "mco-rs.dev/unconfigured";

/// One of a Node's conditions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Condition {
    /// Whether the condition has the status that a healthy node has.
    pub(crate) is_good: bool,
    pub(crate) since: i64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeObject {
    pub(crate) name: String,
    pub(crate) resource_version: u64,
    /// The node's place in the order of creation. Even numbers are in zone `a`, odd ones in `b`.
    pub(crate) number: usize,
    /// The pool that the node is labelled for.
    pub(crate) role: PoolName,
    /// Whether the node has the hold label.
    pub(crate) held: bool,
    pub(crate) cordoned: bool,
    pub(crate) taints: Vec<Value>,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) ready: Condition,
    pub(crate) disk: Condition,
    pub(crate) created: i64,
    /// Whether the node has been new ever since it was created. The controller does not see this.
    pub(crate) is_new: bool,
}

/// Reading and changing the object.
impl NodeObject {
    /// A healthy node whose daemon reports that it runs `config`.
    pub(crate) fn new(number: usize, role: PoolName, config: &str, now: i64) -> Self {
        let good = Condition {
            is_good: true,
            since: now,
        };
        let mut node = Self {
            name: format!("node-{number}"),
            resource_version: 0,
            number,
            role,
            held: false,
            cordoned: false,
            taints: Vec::new(),
            annotations: BTreeMap::new(),
            ready: good,
            disk: good,
            created: now,
            is_new: false,
        };
        node.annotate(CURRENT_CONFIG, config);
        node.annotate(DESIRED_CONFIG, config);
        node.annotate(STATE, "Done");
        node
    }

    /// The value of an annotation, which is empty if the annotation is missing.
    pub(crate) fn annotation(&self, key: &str) -> &str {
        self.annotations.get(key).map_or("", String::as_str)
    }

    /// Sets an annotation. Setting a missing one to the empty value changes nothing.
    pub(crate) fn annotate(&mut self, key: &str, value: &str) {
        if self.annotation(key) != value {
            self.annotations.insert(key.into(), value.into());
        }
    }

    pub(crate) fn apply_patch(&mut self, patch: &Value) {
        annotation::merge(&mut self.annotations, patch);
        if let Some(cordoned) = patch["spec"]["unschedulable"].as_bool() {
            self.cordoned = cordoned;
        }
        if let Some(taints) = patch["spec"]["taints"].as_array() {
            self.taints = taints.clone();
        }
    }

    pub(crate) fn add_taint(&mut self, key: &str) {
        if !self.has_taint(key) {
            self.taints
                .push(json!({"key": key, "effect": "NoSchedule"}));
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({
            "metadata": {
                "name": self.name,
                "resourceVersion": self.resource_version.to_string(),
                "creationTimestamp": timestamp(self.created),
                "labels": self.labels(),
                "annotations": self.annotations,
            },
            "spec": {"unschedulable": self.cordoned, "taints": self.taints},
            "status": {"conditions": [
                {
                    "type": "Ready",
                    "status": if self.ready.is_good { "True" } else { "False" },
                    "lastTransitionTime": timestamp(self.ready.since),
                },
                {
                    "type": "DiskPressure",
                    "status": if self.disk.is_good { "False" } else { "True" },
                    "lastTransitionTime": timestamp(self.disk.since),
                },
            ]},
        })
    }

    fn labels(&self) -> Value {
        let zone = if self.number.is_multiple_of(2) {
            "a"
        } else {
            "b"
        };
        let mut labels = json!({self.role.as_str(): "", "topology.kubernetes.io/zone": zone});
        match self.role {
            PoolName::Infra => labels["worker"] = "".into(),
            PoolName::Master => labels["node-role.kubernetes.io/control-plane"] = "".into(),
            PoolName::Worker => {}
        }
        if self.held {
            labels["mco-rs.dev/hold"] = "true".into();
        }
        labels
    }
}

/// What the object says about the node.
impl NodeObject {
    pub(crate) fn current_config(&self) -> &str {
        self.annotation(CURRENT_CONFIG)
    }

    pub(crate) fn desired_config(&self) -> &str {
        self.annotation(DESIRED_CONFIG)
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.ready.is_good && self.disk.is_good
    }

    /// The earliest transition among the conditions that are bad now.
    pub(crate) fn unhealthy_since(&self) -> Option<i64> {
        match (self.ready.is_good, self.disk.is_good) {
            (true, true) => None,
            (false, true) => Some(self.ready.since),
            (true, false) => Some(self.disk.since),
            (false, false) => Some(self.ready.since.min(self.disk.since)),
        }
    }

    pub(crate) fn is_leaving(&self) -> bool {
        self.has_taint(REMOVAL_TAINT)
    }

    pub(crate) fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint["key"] == key)
    }

    /// Whether nothing has ever kept workloads away, or nothing does any more.
    pub(crate) fn is_open_to_workloads(&self) -> bool {
        self.ready.is_good && !self.has_taint(STARTUP_TAINT)
    }

    /// Whether the controller has shown on the Node that it does not take it for a new one.
    pub(crate) fn is_treated_as_joined(&self) -> bool {
        let has_had_turn = !self.annotation(TURN).is_empty() && !self.was_configured_as_new();
        has_had_turn || self.annotation(JOINED) == "true" || self.has_taint("UpdateInProgress")
    }

    pub(crate) fn was_configured_as_new(&self) -> bool {
        self.annotation(TURN).contains("asNew")
    }

    /// Whether both kinds of autoscaler would leave the node alone.
    pub(crate) fn is_protected(&self) -> bool {
        let mut keys = DO_NOT_REMOVE.into_iter();
        keys.all(|key| self.annotation(key) == "true")
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.annotation(STATE) == "Degraded"
    }

    pub(crate) fn is_done(&self) -> bool {
        self.annotation(STATE) == "Done"
            && self.current_config() == self.desired_config()
            && !self.has_refresh_granted()
            && !self.has_tasks()
    }

    pub(crate) fn asks_for_refresh(&self) -> bool {
        self.annotation(REFRESH) == "requested"
    }

    pub(crate) fn has_refresh_granted(&self) -> bool {
        self.annotation(REFRESH) == "granted"
    }

    /// Whether the node is in an update that has not failed, and that waits for no admission.
    pub(crate) fn is_updating(&self) -> bool {
        !self.is_done() && !self.has_failed() && !self.awaits_admission()
    }

    pub(crate) fn runs(&self, config: &str) -> bool {
        self.is_done() && self.current_config() == config
    }

    pub(crate) fn is_up_to_date(&self, config: &str) -> bool {
        self.runs(config) && !self.asks_for_refresh() && self.reboot_request().is_none()
    }

    pub(crate) fn is_drained_by_us(&self) -> bool {
        self.cordoned && !self.annotation(CORDON).is_empty()
    }

    pub(crate) fn is_cordoned_by_others(&self) -> bool {
        self.cordoned && !self.is_drained_by_us()
    }

    /// Whether the daemon has asked for a drain or an uncordon, and has had no answer.
    pub(crate) fn has_open_request(&self) -> bool {
        let request = self.annotation(DESIRED_DRAIN);
        !request.is_empty() && request != self.annotation(LAST_APPLIED_DRAIN)
    }

    pub(crate) fn awaits_admission(&self) -> bool {
        let requested_config = self.annotation(DESIRED_DRAIN).strip_prefix("drain-");
        self.has_open_request()
            && requested_config == Some(self.desired_config())
            && !self.is_drained_by_us()
    }

    /// When the node's drain began, if its pods are being evicted now.
    pub(crate) fn drain_started(&self) -> Option<i64> {
        let started: Timestamp = self.annotations.get(DRAIN_STARTED)?.parse().ok()?;
        Some(started.as_second())
    }
}
