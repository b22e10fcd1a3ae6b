//! RolloutPolicy: canaries, windows, health gates and rollback for the rollouts of one pool.
//!
//! These types mirror the stored object. Decisions use
//! [`ValidatedRolloutPolicy`](crate::parsed::ValidatedRolloutPolicy).

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::selector::LabelSelector;

pub(super) const DURATION_PATTERN: &str = r"^([0-9]+(\.[0-9]+)?(h|ms|m|s))+$";
const TIME_OF_DAY_PATTERN: &str = "^([01][0-9]|2[0-3]):[0-5][0-9]$";
const DATE_PATTERN: &str = "^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$";
const PACKAGES_PATTERN: &str = "^[a-zA-Z0-9*][-a-zA-Z0-9_.+*]*$";

/// What a rollout must wait for, and what happens when a node fails. The pool's maxUnavailable
/// always applies as well.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "mco-rs.dev",
    version = "v1alpha1",
    kind = "RolloutPolicy",
    plural = "rolloutpolicies",
    status = "RolloutPolicyStatus",
    derive = "PartialEq",
    doc = "Canaries, maintenance windows, health gates, automatic rollback, reboots and patching for \
           the MachineConfigPool of the same name.",
    printcolumn(name = "State", type_ = "string", json_path = ".status.state"),
    printcolumn(name = "Until", type_ = "string", json_path = ".status.until"),
    printcolumn(name = "Message", type_ = "string", json_path = ".status.message")
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutPolicySpec {
    /// The canaries are nodes that take each new config before all the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
    /// What happens when a node fails. With Halt, no other node starts. With Rollback, the pool
    /// goes back to its last good config.
    pub on_failure: OnFailure,
    /// How long a node has after its drain to finish its update and be Ready. A node that takes
    /// longer has failed.
    #[schemars(pattern(DURATION_PATTERN))]
    pub node_timeout: String,
    /// The IANA time zone of the windows and freezes, such as Europe/Berlin.
    pub time_zone: String,
    /// The times of the week at which nodes may start. Without any windows, nodes may start at any
    /// time. An update that is under way finishes after its window closes, and a rollback does not
    /// wait for a window.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50))]
    pub windows: Vec<Window>,
    /// Periods in which no node may start, even inside a window.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 200))]
    pub freezes: Vec<Freeze>,
    /// Health gates, which must all be open before each node starts. A gate that cannot be
    /// evaluated counts as closed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub gates: Vec<Gate>,
    /// Which nodes update first. To keep a node out of rollouts, give it the label
    /// mco-rs.dev/hold=true.
    pub order: Order,
    /// How long a drain may take, and what it waits for besides its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<DrainLimit>,
    /// How long after one node has finished its turn the next may start, such as 5m. By default
    /// there is no pause. A rollback does not pause.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION_PATTERN))]
    pub pause_between_nodes: Option<String>,
    /// Whether nodes reboot when their operating system asks for it. By default they only report it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reboots: Option<Reboots>,
    /// Regular rounds in which the nodes install updates with apt or dnf. By default there are none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patching: Option<Patching>,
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
            pause_between_nodes: None,
            reboots: None,
            patching: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "a CRD cannot describe single values, so the field describes them all"
)]
pub enum OnFailure {
    Halt,
    Rollback,
}

/// The nodes that take each new config before all the others.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Canary {
    /// The number of canaries. There are fewer if fewer nodes can be updated.
    #[schemars(range(min = 1))]
    pub nodes: i32,
    /// Selects the nodes that may be canaries. Without a selector, any node may be one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// How long all the canaries must stay healthy, without interruption, before the other nodes
    /// start.
    #[schemars(pattern(DURATION_PATTERN))]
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

/// A time of the week at which nodes may start, by the wall clock of the policy's time zone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Window {
    /// The days on which the window opens. If no days are listed, it opens every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub days: Vec<Day>,
    /// Which of those days in each month the window opens on: 1 to 5 for the first to the fifth, and
    /// -1 for the last. With days [Tue] and weeks [2], it opens on the second Tuesday. If no weeks are
    /// listed, it opens every week.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 6), inner(range(min = -1, max = 5)))]
    pub weeks: Vec<i32>,
    /// The time at which the window opens, such as 22:00.
    #[schemars(pattern(TIME_OF_DAY_PATTERN))]
    pub start: String,
    /// The time at which the window closes. If this is not later than start, the window closes on
    /// the next day.
    #[schemars(pattern(TIME_OF_DAY_PATTERN))]
    pub end: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the days of the week need no description")]
pub enum Day {
    Mon,
    Tue,
    Wed,
    Thu,
    Fri,
    Sat,
    Sun,
}

/// A period in which no node may start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Freeze {
    /// The first day of the freeze, such as 2027-12-20, or the time at which it starts, such as
    /// 2027-12-20T16:00.
    #[schemars(pattern(DATE_PATTERN))]
    pub from: String,
    /// The last day of the freeze, which is itself frozen, or the time at which the freeze ends.
    #[schemars(pattern(DATE_PATTERN))]
    pub until: String,
    /// The reason for the freeze, which is shown in the status.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// A health gate. Set exactly one of pods, object and prometheus.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [json!({
    "rule": "[has(self.pods), has(self.object), has(self.prometheus)].exists_one(set, set)",
    "message": "set exactly one of pods, object and prometheus",
})]))]
#[non_exhaustive]
pub struct Gate {
    /// The name under which the gate appears in the status.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// Makes a gate that is open while the selected pods are Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pods: Option<PodsGate>,
    /// Makes a gate that is open while a condition or a field of an object has a given value. A
    /// status that describes an earlier generation of the object does not count. A ClusterRole with
    /// the label mco-rs.dev/aggregate-to-gates=true must allow the controller to get the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectGate>,
    /// Makes a gate that is open while a Prometheus query returns nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<PrometheusGate>,
}

/// Pods that must be Ready. Pods that have finished are ignored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PodsGate {
    /// The namespace of the pods. Without one, pods in all namespaces count.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// Selects the pods by their labels.
    pub selector: LabelSelector,
    /// The minimum number of Ready pods, so that a missing pod closes the gate. A selected pod that
    /// is not Ready closes the gate even if this minimum is met.
    #[serde(default = "default_min_ready")]
    #[schemars(range(min = 0))]
    pub min_ready: i32,
}

fn default_min_ready() -> i32 {
    1
}

/// A condition or a field of an object, and the value that it must have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [json!({
    "rule": "has(self.condition) != has(self.field)",
    "message": "set exactly one of condition and field",
})]))]
#[non_exhaustive]
pub struct ObjectGate {
    /// The API version of the object, such as ceph.rook.io/v1.
    pub api_version: String,
    /// The kind of the object.
    pub kind: String,
    /// The namespace of the object, if it has one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    /// The name of the object.
    pub name: String,
    /// The type of the condition to check in the object's status.conditions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The path of the field to check, with dots, such as status.ceph.health.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The value that the condition's status, or the field, must have.
    #[serde(default = "default_equals")]
    pub equals: String,
}

fn default_equals() -> String {
    "True".into()
}

/// A query to a server that has the Prometheus API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PrometheusGate {
    /// The URL of the server, such as http://prometheus.monitoring.svc:9090.
    #[schemars(pattern("^https?://"))]
    pub url: String,
    /// An instant query, such as ALERTS{severity="critical"}.
    #[schemars(length(min = 1))]
    pub query: String,
    /// How long the query may take, up to 2m. The default is 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION_PATTERN))]
    pub timeout: Option<String>,
    /// A Secret that holds a bearer token for the server, by default under the key token. The
    /// Secret's annotation mco-rs.dev/gate-url must equal this gate's url, and a Role must allow
    /// the controller to get the Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_secret: Option<KeyReference>,
    /// A ConfigMap that holds the certificate authorities for an https server, in PEM format and by
    /// default under the key ca.crt. Without one, the controller's usual authorities are trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca_config_map: Option<KeyReference>,
}

/// One key of a Secret or a ConfigMap in the controller's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct KeyReference {
    /// The name of the object, which must be in the controller's namespace.
    #[schemars(length(min = 1))]
    pub name: String,
    /// The key in the object's data, if it is not the default one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^[-._a-zA-Z0-9]+$"))]
    pub key: Option<String>,
}

/// The order in which nodes update. It takes precedence over the usual order by zone and age.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Order {
    /// The key of a node label. Nodes start in the order of its values: whole numbers first, then
    /// other text, and last the nodes without the label.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by_label: Option<String>,
    /// If true, no node starts while a node in another zone is updating, has failed, or has not
    /// come back.
    pub one_zone_at_a_time: bool,
}

/// How long a drain may take, and what it waits for besides its pods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DrainLimit {
    /// How long a drain may take, counted from its first eviction. Without a timeout, a node is
    /// degraded after an hour of draining.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(pattern(DURATION_PATTERN))]
    pub timeout: String,
    /// What happens after the timeout. With Fail, the node counts as failed. With Proceed, the node
    /// updates with its remaining pods still on it, whatever their PodDisruptionBudgets say.
    #[serde(default)]
    pub after_timeout: AfterTimeout,
    /// How long before its first eviction a node is excluded from external load balancers, such as
    /// 30s, up to 20m. It stays excluded until it is uncordoned. By default it is not excluded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION_PATTERN))]
    pub leave_load_balancers: Option<String>,
    /// How long a drain waits for the volumes of the evicted pods to detach, up to 20m. The default
    /// is 2m, and 0s turns the wait off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(DURATION_PATTERN))]
    pub volume_detach_timeout: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "a CRD cannot describe single values, so the field describes them all"
)]
pub enum AfterTimeout {
    #[default]
    Fail,
    Proceed,
}

/// The reboots that need no change of config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reboots {
    /// If true, a node whose operating system asks for a reboot takes a turn, in which it is drained
    /// and rebooted.
    pub when_required: bool,
}

/// Rounds in which each node installs updates. A canary installs the newest versions, and the other
/// nodes then install the same ones. A node reboots only if its operating system asks for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Patching {
    /// With Security, nodes install the updates that their distribution marks as security fixes. With
    /// All, they install every update.
    pub updates: Updates,
    /// The time from the beginning of one round to the beginning of the next, such as 168h. The first
    /// round is due at once.
    #[serde(default = "default_every")]
    #[schemars(pattern(DURATION_PATTERN))]
    pub every: String,
    /// Packages that are patched although they are held, or belong to the kubelet or the container
    /// runtime. A * in a name stands for any text. A version that a NodeConfig gives always stays.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(max = 100), pattern(PACKAGES_PATTERN)))]
    pub include: Vec<String>,
    /// Packages that are never patched, such as nvidia-*.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(max = 100), pattern(PACKAGES_PATTERN)))]
    pub exclude: Vec<String>,
}

fn default_every() -> String {
    "168h".into()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
#[expect(
    missing_docs,
    reason = "a CRD cannot describe single values, so the field describes them all"
)]
pub enum Updates {
    #[default]
    Security,
    All,
}

/// What the pool is waiting for, and how far its rollout has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutPolicyStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// The state of the rollout in one word, such as Soaking, OutsideWindow, GateClosed, Halted or
    /// Done.
    pub state: String,
    /// The state of the rollout, as text for people to read.
    pub message: String,
    /// When the current wait ends, if it ends at a known time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::time")]
    pub until: Option<Time>,
    /// The controller's record of the latest rollout.
    pub rollout: RolloutRecord,
}

/// The progress of one rollout.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RolloutRecord {
    /// The rendered config that the rollout leads to.
    pub target: String,
    /// The last rendered config that was rolled out in full. A rollback leads to this config.
    pub last_good: String,
    /// When the rollout began.
    #[schemars(schema_with = "crate::schema::time")]
    pub started: Option<Time>,
    /// The nodes that were chosen as canaries.
    pub canaries: Vec<String>,
    /// The time since which all the canaries have been healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::time")]
    pub soaking_since: Option<Time>,
    /// Whether the canaries have stayed healthy for spec.canary.soak, so that the other nodes may
    /// start.
    pub soaked: bool,
    /// Whether every node that can be updated has been updated. After that, a failure causes no
    /// rollback.
    pub finished: bool,
}
