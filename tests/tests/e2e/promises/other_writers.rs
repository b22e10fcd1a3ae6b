//! Promise 5: what we know survives other writers.

use super::*;

#[tokio::test]
async fn a_rollback_and_the_history_survive_a_replace_and_an_old_export_also_while_no_controller_runs()
 {
    let (world, mut running) = World::settled(1, 2).await;
    let good = world.roll_out("worker", "good").await;
    let bad = world.roll_out("worker", "bad").await;
    let mut export = world.export("mcp worker").await;
    export["metadata"]
        .as_object_mut()
        .unwrap()
        .remove("resourceVersion");
    world.mco("rollback worker", 0).await;
    world.all_run("worker", &good).await;
    let history = world.history("worker").await;
    assert_eq!(history[0], (bad, "rejected".into()));
    world.updated_nodes().await;

    let is_intact = async || {
        world
            .record_where("worker", |record| record["rollback"]["to"] == good)
            .await;
        world.catch_up().await;
        assert_eq!(world.target("worker").await, good);
        assert_eq!(world.history("worker").await, history);
        assert_eq!(world.updated_nodes().await, NO_NODES);
    };
    world.replace("--force=false", &worker_manifest()).await;
    is_intact().await;
    world.apply(export).await;
    is_intact().await;

    running.controller.terminate().await.unwrap();
    world.replace("--force=false", &worker_manifest()).await;
    running.controller = world.controller("1");
    is_intact().await;

    for (value, words) in [
        ("junk", "could not be read"),
        (r#"{"from":"a","to":"b"}"#, "none of its rendered configs"),
    ] {
        world
            .oc(&format!(
                "annotate mcp worker --overwrite mco-rs.dev/rollback={value}"
            ))
            .await;
        world.events("RequestRefused", words).await;
        is_intact().await;
    }

    // The annotation that the manual documents still steers the pool.
    world.oc("annotate mcp worker mco-rs.dev/rollback-").await;
    world.all_run("worker", &history[0].0).await;
}

#[tokio::test]
async fn a_change_that_was_refused_stays_refused_when_its_pool_is_replaced() {
    let (world, _running) = World::settled(1, 1).await;
    let before = world.target("worker").await;
    world
        .apply(machine_config("50-fips", "worker", json!({"fips": true})))
        .await;
    world.condition("worker", "RenderDegraded", true).await;
    world.replace("--force=false", &worker_manifest()).await;
    assert_eq!(world.new_target("worker", "").await, before);
    world.catch_up().await;
    world.condition("worker", "RenderDegraded", true).await;
    assert_eq!(world.updated_nodes().await, NO_NODES);
}

#[tokio::test]
async fn a_restore_without_owners_moves_no_node_and_a_deleted_kubelet_config_still_goes() {
    let (world, mut running) = World::settled(1, 1).await;
    for (object, sources) in [
        (pids_limit("b", 4096), 2),
        (pids_limit("a", 8192), 3),
        (max_pods("pods", 42), 4),
    ] {
        world.apply(object).await;
        world.has_rolled_out_sources("worker", sources).await;
    }
    let (target, history) = (world.target("worker").await, world.history("worker").await);
    world.updated_nodes().await;

    running.operator.terminate().await.unwrap();
    running.controller.terminate().await.unwrap();
    let kinds = "mc,mcp,kubeletconfig,ctrcfg,controllerconfig";
    let mut backup = world.export(kinds).await;
    for object in backup["items"].as_array_mut().unwrap() {
        let metadata = &object["metadata"];
        object["metadata"] = json!({"name": metadata["name"], "labels": metadata["labels"], "annotations": metadata["annotations"]});
        if object["kind"] == "MachineConfig" {
            let name = object["metadata"]["name"].as_str().unwrap();
            world
                .patch::<mco_crds::MachineConfig>(name, json!({"metadata": {"finalizers": null}}))
                .await;
        }
    }
    world
        .oc(&format!("delete {kinds} --all --wait=false"))
        .await;
    world
        .oc("delete configmaps --all -n machine-config-system")
        .await;
    let file = world
        .sandbox
        .file("backup.json", backup.to_string())
        .unwrap();
    world
        .oc(&format!("create --validate=false -f {}", file.display()))
        .await;
    world.oc("delete kubeletconfig pods").await;

    let _running = Running {
        operator: world.operator("2", "image-2"),
        controller: world.controller("2"),
    };
    world.has_rolled_out_sources("worker", 3).await;
    world.condition("worker", "RenderDegraded", false).await;
    assert_eq!(
        world.target("worker").await,
        history[1].0,
        "a still wins over b, and {target} has lost maxPods"
    );
    assert_eq!(world.history("worker").await.len(), history.len());
    assert_eq!(world.updated_nodes().await, ["worker-0"]);
}

#[tokio::test]
async fn runtime_configs_keep_their_order_when_their_generated_configs_are_deleted() {
    let (world, mut running) = World::settled(1, 1).await;
    for (object, sources) in [(pids_limit("b", 4096), 2), (pids_limit("a", 8192), 3)] {
        world.apply(object).await;
        world.has_rolled_out_sources("worker", sources).await;
    }
    let target = world.target("worker").await;
    world.updated_nodes().await;

    let first = "99-worker-generated-containerruntime";
    running.controller.terminate().await.unwrap();
    world.oc(&format!("delete mc {first} {first}-1")).await;
    running.controller = world.controller("1");
    world.catch_up().await;
    assert_eq!(
        world.config(first).await.metadata.owner_references.unwrap()[0].name,
        "b"
    );
    assert_eq!(world.target("worker").await, target);
    assert_eq!(world.updated_nodes().await, NO_NODES);
}
