//! A real node joins at the worst moment.

use mco_crds::names::annotation::JOINED;
use serde_json::{Value, json};

use super::cluster::{KubeletCluster, is_running};
use super::images;
use crate::hosts::container::NODE;
use crate::support::*;

/// The pod's condition `PodScheduled`.
fn scheduling(pod: &Value) -> &Value {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    let condition = conditions.find(|condition| condition["type"] == "PodScheduled");
    condition.unwrap_or(&Value::Null)
}

#[tokio::test]
#[ignore = "needs root, Docker and debootstrap"]
async fn a_node_that_joins_in_a_freeze_during_a_soak_gets_the_last_good_config_before_any_workload()
{
    let setup = KubeletCluster::start(Workers(2)).await;
    let KubeletCluster { cluster, host, .. } = &setup;
    let good = cluster.roll_out_motd("worker", "good").await;
    let mut policy = json!({"canary": {"nodes": 1, "soak": "1h"}});
    cluster.set_rollout_policy(policy.clone()).await;
    cluster.retarget_workers(motd("worker", "unproven")).await;
    cluster.wait_for_policy("Soaking", "worker-0").await;
    policy["freezes"] = json!([{"from": "2020-01-01", "until": "2999-01-01", "reason": "sales"}]);
    cluster.set_rollout_policy(policy).await;

    // The node is Ready, but its daemon has no image yet. Only the taint keeps the workload off it.
    setup.register_host().await;
    setup.add_workload().await;
    let is_kept_off = |pod: &Value| scheduling(pod)["reason"] == "Unschedulable";
    setup.wait_for_workload(is_kept_off).await;

    // The config needs a reboot, which nothing waits for.
    let registered = cluster.node(NODE).await;
    images::load_ours(host);
    let pod = setup.wait_for_workload(is_running).await;
    assert_eq!(host.read("/etc/motd"), "good");
    assert_eq!(host.boots(), 2);

    let node = cluster.wait_until_done(NODE, &good).await;
    assert!(!taint_keys(&node).contains(&STARTUP_TAINT));
    assert_ne!(annotation_of(&node, JOINED), "");
    let versions = cluster.node_versions_between(&registered, &node).await;
    assert!(!versions.iter().any(is_cordoned));

    let description = cluster.describe_node(NODE).await;
    let [update] = description["updates"].as_array().unwrap().as_slice() else {
        panic!("there was not exactly one update: {description}");
    };
    assert!(update["ended"].as_str() <= scheduling(&pod)["lastTransitionTime"].as_str());
}
