//! RolloutPolicy: how one pool's rollouts go.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::LabelSelector;

const DURATION: &str = r"^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$";
const TIME_OF_DAY: &str = "^([01][0-9]|2[0-3]):[0-5][0-9]$";
const DATE: &str = "^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$";

/// What a rollout must wait for, and what happens when a node fails. The pool's maxUnavailable always holds too.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "mco-rs.dev",
    version = "v1alpha1",
    kind = "RolloutPolicy",
    plural = "rolloutpolicies",
    status = "RolloutPolicyStatus",
    derive = "PartialEq",
    doc = "Canaries, windows, gates and automatic rollback for the MachineConfigPool of the same name.",
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Until", type_ = "string", json_path = ".status.until"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutPolicySpec {
    /// Nodes that take each new config before all others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
    /// When a node fails: Halt starts no other, and Rollback takes the pool back to its last good config.
    pub on_failure: OnFailure,
    /// How long a node has, after its drain, to be done and Ready. Past that it has failed.
    #[schemars(pattern(DURATION))]
    pub node_timeout: String,
    /// The IANA time zone of windows and freezes, such as Europe/Berlin.
    pub time_zone: String,
    /// When nodes may start. None means always. An update under way finishes, and a rollback does not wait.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub windows: Vec<Window>,
    /// When no node may start, whatever the windows say.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub freezes: Vec<Freeze>,
    /// What must hold before each node starts. A gate that cannot be evaluated is closed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub gates: Vec<Gate>,
    /// Which nodes go first. To hold one back, give it the label mco-rs.dev/hold=true.
    pub order: Order,
    /// A limit on drains. Without one, a node is degraded after an hour of draining.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<DrainLimit>,
}

impl Default for RolloutPolicySpec {
    fn default() -> Self {
        Self {
            canary: None,
            on_failure: OnFailure::Halt,
            node_timeout: "30m".into(),
            time_zone: "UTC".into(),
            windows: Vec::new(),
            freezes: Vec::new(),
            gates: Vec::new(),
            order: Order::default(),
            drain: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "the field describes it, and a CRD has no place for more"
)]
pub enum OnFailure {
    Halt,
    Rollback,
}

/// The first nodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Canary {
    /// How many; fewer if fewer can be updated.
    #[schemars(range(min = 1))]
    pub nodes: i32,
    /// Which nodes may be canaries. Without it, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// How long all of them must stay healthy, without a break, before the rest go on.
    #[schemars(pattern(DURATION))]
    pub soak: String,
}

impl Default for Canary {
    fn default() -> Self {
        Self {
            nodes: 1,
            selector: None,
            soak: "10m".into(),
        }
    }
}

/// A time of the week, by the wall clock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Window {
    /// The days on which it opens. None means every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub days: Vec<Day>,
    /// When it opens, such as 22:00.
    #[schemars(pattern(TIME_OF_DAY))]
    pub start: String,
    /// When it closes. A time that is not after start is on the next day.
    #[schemars(pattern(TIME_OF_DAY))]
    pub end: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "a day of the week")]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// A span of dates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Freeze {
    /// Its first day, such as 2027-12-20, or its start, such as 2027-12-20T16:00.
    #[schemars(pattern(DATE))]
    pub from: String,
    /// Its last day, which is frozen too, or its end.
    #[schemars(pattern(DATE))]
    pub until: String,
    /// Shown in the status.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// One check, of exactly one kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [json!({
    "rule": "[has(self.pods), has(self.object), has(self.prometheus)].exists_one(set, set)",
    "message": "set exactly one of pods, object and prometheus",
})]))]
#[non_exhaustive]
pub struct Gate {
    /// Names it in the status.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Open while these pods are Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<PodsGate>,
    /// Open while an object has a condition, or a field has a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectGate>,
    /// Open while a query finds nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<PrometheusGate>,
}

fn one() -> i32 {
    1
}

/// Pods that must be Ready. Those that have finished do not count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodsGate {
    /// Their namespace. Without it, all.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Their labels.
    pub selector: LabelSelector,
    /// How many there must be at least, since a pod that is missing is not unready.
    #[serde(default = "one")]
    #[schemars(range(min = 0))]
    pub min_ready: i32,
}

/// Any object that a ClusterRole with the label mco-rs.dev/aggregate-to-gates=true lets the controller get.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [json!({
    "rule": "has(self.condition) != has(self.field)",
    "message": "set exactly one of condition and field",
})]))]
#[non_exhaustive]
pub struct ObjectGate {
    /// Its API version, such as ceph.rook.io/v1.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its namespace, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The type of one of its status.conditions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The path of a field, with dots, such as status.ceph.health.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// What the condition's status, or the field, must be.
    #[serde(default = "holds")]
    pub equals: String,
}

fn holds() -> String {
    "True".into()
}

/// A query to a server with Prometheus' API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PrometheusGate {
    /// The server, such as http://prometheus.monitoring.svc:9090. No credentials are sent.
    #[schemars(pattern("^https?://"))]
    pub url: String,
    /// An instant query, such as ALERTS{severity="critical"}.
    #[schemars(length(min = 1))]
    pub query: String,
}

/// The order of nodes, ahead of the usual one by zone and age.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Order {
    /// Nodes start in the order of this label's values: whole numbers, then text, then those without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_label: Option<String>,
    /// No node starts while one in another zone is updating, has failed, or has not come back.
    pub one_zone_at_a_time: bool,
}

/// How long a drain may take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DrainLimit {
    /// From the cordon.
    #[schemars(pattern(DURATION))]
    pub timeout: String,
    /// Fail counts the node as failed. Proceed updates it with the pods still there, whatever their budgets say.
    #[serde(default)]
    pub after_timeout: AfterTimeout,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "the field describes it, and a CRD has no place for more"
)]
pub enum AfterTimeout {
    #[default]
    Fail,
    Proceed,
}

/// What the pool is waiting for, and how far it has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutPolicyStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// One word for it, such as Soaking, OutsideWindow, GateClosed, Halted or Done.
    pub state: String,
    /// The same for people.
    pub message: String,
    /// When the wait ends, if a time ends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::time")]
    pub until: Option<Time>,
    /// The controller's record of the latest rollout.
    pub rollout: RolloutRecord,
}

/// One rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutRecord {
    /// The rendered config that it leads to.
    pub target: String,
    /// The last one that was rolled out in full, where a rollback leads.
    pub last_good: String,
    /// When it began.
    #[schemars(schema_with = "crate::schema::time")]
    pub started: Option<Time>,
    /// The nodes that were chosen as canaries.
    pub canaries: Vec<String>,
    /// Since when all of them have been healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::time")]
    pub soaking_since: Option<Time>,
    /// Whether the rest may go on.
    pub soaked: bool,
    /// Whether every node that can be updated has been. From then on, a failure rolls nothing back.
    pub finished: bool,
}
