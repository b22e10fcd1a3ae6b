//! Promise 5: what we know survives other writers.
//!
//! GitOps tools, `oc replace` and restores from a backup overwrite what the controller has stored
//! on its objects. None of them may cost a pool its target, its history or a rollback.

use kube::ResourceExt;
use serde_json::{Value, json};

use crate::support::*;

/// A pool that was rolled back stays rolled back, whatever is written over it. Otherwise a GitOps
/// sync would send its nodes to the rejected config again.
#[tokio::test]
async fn a_rollback_and_the_history_survive_a_replace_and_an_old_export() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let mut programs = cluster.start_programs().await;
    let good = cluster.roll_out_motd("worker", "good").await;
    let bad = cluster.roll_out_motd("worker", "bad").await;
    let mut old_export = cluster.oc_get_json("mcp worker").await;
    let metadata = old_export["metadata"].as_object_mut().unwrap();
    metadata.remove("resourceVersion");

    cluster.mco("rollback worker").await;
    cluster.wait_until_all_run("worker", &good).await;
    let history = cluster.config_history("worker").await;
    assert_eq!(history[0].config, bad);
    assert_eq!(history[0].state, "rejected");
    cluster.forget_updates().await;

    // The pool is replaced with its manifest, and then with the export from before the rollback.
    cluster.replace(&pristine_worker_pool()).await;
    assert_still_rolled_back(&cluster, &good, &history).await;
    cluster.apply(old_export).await;
    assert_still_rolled_back(&cluster, &good, &history).await;

    // It is replaced while no controller runs.
    programs.controller.terminate().await.unwrap();
    cluster.replace(&pristine_worker_pool()).await;
    programs.controller = cluster.start_controller("1");
    assert_still_rolled_back(&cluster, &good, &history).await;

    // Its rollback annotation is overwritten with nonsense.
    for (value, refusal) in [
        ("junk", "could not be read"),
        (r#"{"from":"a","to":"b"}"#, "none of its rendered configs"),
    ] {
        let annotate = format!("annotate mcp worker --overwrite mco-rs.dev/rollback={value}");
        cluster.oc(&annotate).await;
        cluster.wait_for_event("RequestRefused", refusal).await;
        assert_still_rolled_back(&cluster, &good, &history).await;
    }

    // Removing that annotation on purpose still ends the rollback, as the manual says.
    cluster.oc("annotate mcp worker mco-rs.dev/rollback-").await;
    cluster.wait_until_all_run("worker", &bad).await;
}

/// Waits until the workers' record holds the rollback, and checks that nothing else has changed.
async fn assert_still_rolled_back(cluster: &Cluster, good: &str, history: &[HistoryRow]) {
    cluster
        .wait_for_record("worker", |record| record["rollback"]["to"] == good)
        .await;
    cluster.let_controller_catch_up().await;

    assert_eq!(cluster.target("worker").await, good);
    assert_eq!(cluster.config_history("worker").await, history);
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);
}

/// Turning on FIPS is refused by comparison with the pool's target. Replacing the pool erases that
/// target, which must not let the change through.
#[tokio::test]
async fn a_change_that_was_refused_stays_refused_when_its_pool_is_replaced() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;
    let fips = machine_config("50-fips", "worker", json!({"fips": true}));
    cluster.apply(fips).await;
    cluster.wait_for_condition("worker", "RenderDegraded").await;

    cluster.replace(&pristine_worker_pool()).await;

    assert_eq!(cluster.wait_for_first_target("worker").await, before);
    cluster.let_controller_catch_up().await;
    cluster.wait_for_condition("worker", "RenderDegraded").await;
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);
}

/// Waits until the workers all run a config that is rendered from this many MachineConfigs.
async fn wait_for_rollout_of_sources(cluster: &Cluster, count: usize) {
    cluster
        .wait_for_pool("worker", |status| {
            status.configuration.source.len() == count && status.conditions.is_true("Updated")
        })
        .await;
}

/// Rolls out the ContainerRuntimeConfigs `b` and then `a`, which set the same field. The later one
/// wins, so the result would change if their order were ever taken from their names.
async fn roll_out_two_runtime_configs(cluster: &Cluster) {
    cluster.apply(pids_limit("b", 4096)).await;
    wait_for_rollout_of_sources(cluster, 2).await;
    cluster.apply(pids_limit("a", 8192)).await;
    wait_for_rollout_of_sources(cluster, 3).await;
}

/// A restore from a backup gives every object a new UID and drops its owner references. The
/// controller still knows which MachineConfig was generated from what, and in which order.
#[tokio::test]
async fn a_restore_without_owners_moves_no_node_and_a_deleted_kubelet_config_still_goes() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut programs = cluster.start_programs().await;
    roll_out_two_runtime_configs(&cluster).await;
    cluster.apply(max_pods("pods", 42)).await;
    wait_for_rollout_of_sources(&cluster, 4).await;
    let with_max_pods = cluster.target("worker").await;
    let history = cluster.config_history("worker").await;
    cluster.forget_updates().await;

    programs.operator.terminate().await.unwrap();
    programs.controller.terminate().await.unwrap();
    back_up_and_restore(&cluster).await;
    cluster.oc("delete kubeletconfig pods").await;
    programs.operator = cluster.start_operator("2");
    programs.controller = cluster.start_controller("2");

    // The only update is the one back to the config from before the KubeletConfig.
    wait_for_rollout_of_sources(&cluster, 3).await;
    cluster
        .wait_for_false_condition("worker", "RenderDegraded")
        .await;
    assert_eq!(
        cluster.target("worker").await,
        history[1].config,
        "a still wins over b, and {with_max_pods} has lost maxPods"
    );
    assert_eq!(cluster.config_history("worker").await.len(), history.len());
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0"]);
}

/// Exports our objects, deletes them, and creates them again as a backup tool would.
async fn back_up_and_restore(cluster: &Cluster) {
    let kinds = "mc,mcp,kubeletconfig,ctrcfg,controllerconfig";
    let mut backup = cluster.oc_get_json(kinds).await;
    for object in backup["items"].as_array_mut().unwrap() {
        object["metadata"] = restorable_metadata(&object["metadata"]);
        if object["kind"] == "MachineConfig" {
            let name = object["metadata"]["name"].as_str().unwrap();
            cluster.remove_finalizers(name).await;
        }
    }

    let delete_all = format!("delete {kinds} --all --wait=false");
    cluster.oc(&delete_all).await;
    cluster.delete_record_backups().await;

    let backup_file = cluster.write_json("backup.json", &backup);
    let restore = format!("create --validate=false -f {backup_file}");
    cluster.oc(&restore).await;
}

fn restorable_metadata(metadata: &Value) -> Value {
    json!({
        "name": metadata["name"],
        "labels": metadata["labels"],
        "annotations": metadata["annotations"],
    })
}

/// The names of the generated MachineConfigs show the order of the ContainerRuntimeConfigs. If
/// they are deleted while no controller runs, they are made again in the same order.
#[tokio::test]
async fn runtime_configs_keep_their_order_when_their_generated_configs_are_deleted() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let mut programs = cluster.start_programs().await;
    roll_out_two_runtime_configs(&cluster).await;
    let target = cluster.target("worker").await;
    cluster.forget_updates().await;

    let first = "99-worker-generated-containerruntime";
    programs.controller.terminate().await.unwrap();
    cluster.oc(&format!("delete mc {first} {first}-1")).await;
    programs.controller = cluster.start_controller("1");
    cluster.let_controller_catch_up().await;

    let regenerated = cluster.config(first).await;
    assert_eq!(regenerated.owner_references()[0].name, "b");
    assert_eq!(cluster.target("worker").await, target);
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);
}
