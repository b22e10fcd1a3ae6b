//! MachineConfigPool: a set of nodes, and the config that they are to run.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::condition::Conditions;
use crate::names::{self, label};
use crate::selector::{LabelOperator, LabelRequirement, LabelSelector};

/// Which nodes and MachineConfigs belong to the pool, and how many nodes may update at once.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "MachineConfigPool",
    shortname = "mcp",
    status = "MachineConfigPoolStatus",
    derive = "PartialEq",
    doc = "A set of nodes that run the same rendered MachineConfig, and move to a new one a few at \
           a time.",
    printcolumn(
        name = "Config",
        type_ = "string",
        json_path = ".status.configuration.name"
    ),
    printcolumn(
        name = "Updated",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Updated")].status"#
    ),
    printcolumn(
        name = "Updating",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Updating")].status"#
    ),
    printcolumn(
        name = "Degraded",
        type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Degraded")].status"#
    ),
    printcolumn(
        name = "MachineCount",
        type_ = "number",
        json_path = ".status.machineCount"
    ),
    printcolumn(
        name = "ReadyMachineCount",
        type_ = "number",
        json_path = ".status.readyMachineCount"
    ),
    printcolumn(
        name = "UpdatedMachineCount",
        type_ = "number",
        json_path = ".status.updatedMachineCount"
    ),
    printcolumn(
        name = "DegradedMachineCount",
        type_ = "number",
        json_path = ".status.degradedMachineCount"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    )
)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MachineConfigPoolSpec {
    /// Selects the MachineConfigs to merge. A custom pool usually selects the role worker as well
    /// as its own role.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine_config_selector: Option<LabelSelector>,
    /// Selects the nodes of the pool. If several pools select a node, master wins over a custom
    /// pool, and a custom pool wins over worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// How many nodes may be unavailable at once, for any reason. Write a number, or a percentage
    /// such as "10%", which rounds down. The default and the minimum are 1. The control plane is
    /// also limited to a minority of its nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::int_or_string")]
    pub max_unavailable: Option<IntOrString>,
    /// While this is true, no further node starts an update. The pool is still rendered, and
    /// updates that are under way finish.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The pool's target, which is the rendered MachineConfig that its nodes are to run. The
    /// controller writes this field.
    #[serde(skip_serializing_if = "PoolConfiguration::is_empty")]
    pub configuration: PoolConfiguration,
    /// This field has no effect. It is accepted so that manifests written for OpenShift can be
    /// applied.
    #[serde(skip_serializing)]
    #[schemars(schema_with = "crate::schema::any_objects")]
    pinned_image_sets: Option<Value>,
    /// This field has no effect. It is accepted so that manifests written for OpenShift can be
    /// applied.
    #[serde(skip_serializing)]
    #[schemars(schema_with = "crate::schema::any_object")]
    os_image_stream: Option<Value>,
}

/// A rendered MachineConfig, and the MachineConfigs that it was merged from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct PoolConfiguration {
    /// The name of the rendered MachineConfig.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The MachineConfigs that were merged, in merge order.
    pub source: Vec<ConfigReference>,
}

/// Refers to one MachineConfig.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ConfigReference {
    /// This is always machineconfiguration.openshift.io/v1.
    pub api_version: String,
    /// This is always MachineConfig.
    pub kind: String,
    /// The name of the MachineConfig.
    pub name: String,
}

/// How many of the pool's nodes have reached its target, and what holds the others back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
#[non_exhaustive]
pub struct MachineConfigPoolStatus {
    /// The generation of the spec that this status describes.
    pub observed_generation: i64,
    /// The last target that every node reached.
    #[serde(skip_serializing_if = "PoolConfiguration::is_empty")]
    pub configuration: PoolConfiguration,
    /// The number of nodes in the pool. Nodes that no daemon has claimed are not counted.
    pub machine_count: i32,
    /// The number of nodes that run the target.
    pub updated_machine_count: i32,
    /// The number of nodes that run the target, and are also Ready and schedulable.
    pub ready_machine_count: i32,
    /// The number of nodes that are updating, cordoned or unhealthy.
    pub unavailable_machine_count: i32,
    /// The number of nodes that report a failure, or that two custom pools select.
    pub degraded_machine_count: i32,
    /// The conditions Updated, Updating and Degraded, and one condition for each thing that can
    /// hold back a rollout.
    pub conditions: Conditions,
}

impl PoolConfiguration {
    /// Refers to the rendered config `name`, which was merged from `sources` in that order.
    pub fn new<'a>(name: &str, sources: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            name: name.into(),
            source: sources.into_iter().map(ConfigReference::new).collect(),
        }
    }

    fn is_empty(&self) -> bool {
        self.name.is_empty() && self.source.is_empty()
    }
}

impl ConfigReference {
    fn new(name: &str) -> Self {
        Self {
            api_version: "machineconfiguration.openshift.io/v1".into(),
            kind: "MachineConfig".into(),
            name: name.into(),
        }
    }
}

impl MachineConfigPool {
    /// The pools `master` and `worker`, as the operator creates them.
    pub fn built_in() -> [Self; 2] {
        // Workers on plain Kubernetes have no role label, so both pools test the control plane's.
        let mut master = built_in_pool(names::MASTER, LabelOperator::Exists);
        let worker = built_in_pool(names::WORKER, LabelOperator::DoesNotExist);

        let master_labels = master.metadata.labels.get_or_insert_default();
        master_labels.insert(label::REQUIRED_FOR_UPGRADE.into(), String::new());
        [master, worker]
    }
}

/// A pool that selects the MachineConfigs of the role `name`, and those nodes whose control-plane
/// label passes `operator`.
fn built_in_pool(name: &str, operator: LabelOperator) -> MachineConfigPool {
    let config_selector = LabelSelector {
        match_labels: BTreeMap::from([(label::ROLE.into(), name.into())]),
        match_expressions: Vec::new(),
    };
    let node_selector = LabelSelector {
        match_labels: BTreeMap::new(),
        match_expressions: vec![LabelRequirement {
            key: label::CONTROL_PLANE.into(),
            operator: operator.to_string(),
            values: Vec::new(),
        }],
    };
    let spec = MachineConfigPoolSpec {
        machine_config_selector: Some(config_selector),
        node_selector: Some(node_selector),
        ..MachineConfigPoolSpec::default()
    };

    let mut pool = MachineConfigPool::new(name, spec);
    pool.metadata.labels = Some(BTreeMap::from([
        (label::BUILT_IN.into(), String::new()),
        (format!("{}{name}", label::POOL_PREFIX), String::new()),
    ]));
    pool
}
