//! MachineConfigPool: a set of nodes, and the config that they are to run.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::names::{self, label};
use crate::{Conditions, LabelRequirement, LabelSelector};

/// Which nodes and MachineConfigs belong to the pool, and how fast it rolls.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "machineconfiguration.openshift.io",
    version = "v1",
    kind = "MachineConfigPool",
    shortname = "mcp",
    status = "MachineConfigPoolStatus",
    derive = "PartialEq",
    doc = "A set of nodes that run the same rendered MachineConfig, and move to a new one a few at a time.",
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
    /// Picks the MachineConfigs to merge. A custom pool usually selects the role worker and its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine_config_selector: Option<LabelSelector>,
    /// Picks the nodes. A node that several pools pick goes to master first, then to a custom pool, then to worker.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_selector: Option<LabelSelector>,
    /// How many nodes may be out of service at once, for any reason: a number, or a percentage such as "10%" that
    /// rounds down. The default and the minimum are 1. The control plane is also held to a minority of its nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::schema::int_or_string")]
    pub max_unavailable: Option<IntOrString>,
    /// While true, no further node starts an update. Rendering goes on, and updates under way finish.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
    /// The target: the rendered MachineConfig that the nodes are to run. The controller writes it.
    #[serde(skip_serializing_if = "PoolConfiguration::is_empty")]
    pub configuration: PoolConfiguration,
    /// Accepted so that OpenShift's manifests apply. It has no effect.
    #[serde(skip_serializing)]
    #[schemars(schema_with = "crate::schema::any_objects")]
    pinned_image_sets: Option<Value>,
    /// Accepted so that OpenShift's manifests apply. It has no effect.
    #[serde(skip_serializing)]
    #[schemars(schema_with = "crate::schema::any_object")]
    os_image_stream: Option<Value>,
}

/// A rendered MachineConfig and what went into it.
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

/// Names one MachineConfig.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
pub struct ConfigReference {
    /// Always machineconfiguration.openshift.io/v1.
    pub api_version: String,
    /// Always MachineConfig.
    pub kind: String,
    /// Its name.
    pub name: String,
}

/// How far the pool's nodes are from its target.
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
    /// The pool's nodes, without those that no daemon has claimed.
    pub machine_count: i32,
    /// Nodes that run the target.
    pub updated_machine_count: i32,
    /// Nodes that run the target and are Ready and schedulable.
    pub ready_machine_count: i32,
    /// Nodes that are updating, cordoned or unhealthy.
    pub unavailable_machine_count: i32,
    /// Nodes that report a failure, or that two custom pools claim.
    pub degraded_machine_count: i32,
    /// Updated, Updating and Degraded, and one for each thing that can hold a rollout back.
    pub conditions: Conditions,
}

impl PoolConfiguration {
    /// The rendered config `name`, merged from `sources` in that order.
    pub fn new<'a>(name: &str, sources: impl IntoIterator<Item = &'a str>) -> Self {
        let reference = |name: &str| ConfigReference {
            api_version: "machineconfiguration.openshift.io/v1".into(),
            kind: "MachineConfig".into(),
            name: name.into(),
        };
        Self {
            name: name.into(),
            source: sources.into_iter().map(reference).collect(),
        }
    }

    fn is_empty(&self) -> bool {
        self.name.is_empty() && self.source.is_empty()
    }
}

impl MachineConfigPool {
    /// `master` and `worker` as the operator creates them.
    pub fn built_in() -> [Self; 2] {
        // Plain workers carry no role label, so both select on the control plane's.
        [(names::MASTER, "Exists"), (names::WORKER, "DoesNotExist")].map(|(name, operator)| {
            let nodes = LabelRequirement {
                key: label::CONTROL_PLANE.into(),
                operator: operator.into(),
                values: vec![],
            };
            let spec = MachineConfigPoolSpec {
                machine_config_selector: Some(LabelSelector {
                    match_labels: [(label::ROLE.into(), name.into())].into(),
                    ..LabelSelector::default()
                }),
                node_selector: Some(LabelSelector {
                    match_expressions: vec![nodes],
                    ..LabelSelector::default()
                }),
                ..MachineConfigPoolSpec::default()
            };
            let required = (name == names::MASTER).then(|| label::REQUIRED_FOR_UPGRADE.to_owned());
            let labels = [
                label::BUILT_IN.to_owned(),
                format!("{}{name}", label::POOL_PREFIX),
            ];
            let mut pool = Self::new(name, spec);
            pool.metadata.labels = Some(
                labels
                    .into_iter()
                    .chain(required)
                    .map(|key| (key, String::new()))
                    .collect(),
            );
            pool
        })
    }
}
