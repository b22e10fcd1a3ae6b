//! The state that the cluster must reach after every scenario, whatever faults were injected.

use mco_crds::names;
use mco_tests::invariants::annotation;
use serde_json::Value;

use crate::cluster::{ClusterUnderTest, POOLS_PATH};
use crate::objects::condition;
use crate::program::Component;

const CLUSTER_OPERATOR_PATH: &str = "/apis/config.openshift.io/v1/clusteroperators/machine-config";
const NODES_PATH: &str = "/api/v1/nodes";

/// Waits until the running version is reported, every pool is updated, and every node is available.
pub(crate) async fn wait_for_convergence(cluster: &ClusterUnderTest) -> anyhow::Result<()> {
    let version = cluster.program(Component::Operator).version().await;
    let os_image = format!("os-{version}");

    cluster
        .wait_for(CLUSTER_OPERATOR_PATH, "the report", |operator| {
            reports_version(operator, version)
        })
        .await?;
    cluster
        .wait_for_worker_target("the workers' render", |spec| spec["osImageURL"] == os_image)
        .await?;
    cluster
        .wait_for(POOLS_PATH, "the pools", |list| all_items(list, is_updated))
        .await?;
    cluster
        .wait_for(NODES_PATH, "the nodes", |list| {
            all_items(list, is_available)
        })
        .await?;
    Ok(())
}

fn reports_version(operator: &Value, version: u32) -> bool {
    // The second entry is `operator-image`, which is published together with `operator`.
    operator["status"]["versions"][1]["version"] == format!("image-{version}")
        && condition(operator, "Upgradeable")["status"] == "True"
}

fn all_items(list: &Value, test: fn(&Value) -> bool) -> bool {
    match list["items"].as_array() {
        Some(items) => items.iter().all(test),
        None => false,
    }
}

fn is_updated(pool: &Value) -> bool {
    pool["status"]["observedGeneration"] == pool["metadata"]["generation"]
        && condition(pool, "Updated")["status"] == "True"
        && condition(pool, "Degraded")["status"] == "False"
}

fn is_available(node: &Value) -> bool {
    let taints = node["spec"]["taints"].to_string();
    annotation(node, "currentConfig") == annotation(node, "desiredConfig")
        && node["spec"]["unschedulable"] != true
        && !taints.contains(names::UPDATE_TAINT)
}
