//! Promise 6: absence is not consent.

use super::*;

#[tokio::test]
async fn installing_again_takes_nothing_off_a_host_until_its_configs_are_back_or_that_is_accepted()
{
    let world = World::new(1, 0).await;
    let nodes = world.real_nodes(2).await;
    let mut running = world.run(&["--settle=0s"]).await;
    world.after_files("None").await;
    let config = world.roll_out("worker", "managed").await;
    assert_says(&world.mco("accept worker", 0).await, &["nothing to accept"]);
    world.updated_nodes().await;

    let reinstall = async |running: &mut Running| {
        running.operator.terminate().await.unwrap();
        running.controller.terminate().await.unwrap();
        for name in world.rendered_configs().await {
            world
                .patch::<mco_crds::MachineConfig>(&name, json!({"metadata": {"finalizers": null}}))
                .await;
        }
        world
            .oc("delete mc,mcp,controllerconfig --all --wait=false")
            .await;
        world
            .oc("delete configmaps --all -n machine-config-system")
            .await;
        *running = Running {
            operator: world.operator("1", "image-1"),
            controller: world.controller("1"),
        };
        let held = world.waits_for("worker", "UnknownConfig", &config).await;
        assert_says(
            &held.message,
            &["real-0, real-1", "kubectl mco accept worker"],
        );
        world.catch_up().await;
        assert_eq!(world.updated_nodes().await, NO_NODES);
        assert!(
            nodes
                .iter()
                .all(|node| node.host.read("/etc/motd").is_some())
        );
    };
    reinstall(&mut running).await;
    world.apply(motd("worker", "managed")).await;
    world.all_run("worker", &config).await;
    assert_eq!(world.updated_nodes().await, NO_NODES);

    reinstall(&mut running).await;
    assert_says(
        &world.mco("accept worker --dry-run", 0).await,
        &[&config, "on 2 nodes"],
    );
    world.waits_for("worker", "UnknownConfig", "").await;
    world.mco("accept worker", 0).await;
    world.rolled_out("worker", &config).await;
    assert!(
        nodes
            .iter()
            .all(|node| node.host.read("/etc/motd").is_none())
    );
}

#[tokio::test]
async fn a_config_that_is_replaced_by_force_under_a_closed_version_gate_moves_no_node() {
    let world = World::new(1, 2).await;
    let mut running = world.run(&[SETTLE]).await;
    let target = world.roll_out("worker", "kept").await;
    world.updated_nodes().await;
    running.operator.terminate().await.unwrap();
    running.operator = world.operator("2", "image-2");
    world.condition("worker", "RenderBlocked", true).await;

    world
        .sandbox
        .api::<mco_crds::MachineConfig>()
        .delete("50-worker-motd", &Default::default())
        .await
        .unwrap();
    let earlier = world.new_target("worker", &target).await;
    world.sandbox.put(&motd("worker", "kept")).await.unwrap();
    assert_eq!(world.new_target("worker", &earlier).await, target);

    running.controller.terminate().await.unwrap();
    running.controller = world.sandbox.start("controller", "2", &[SETTLE]).unwrap();
    world.settle().await;
    assert_eq!(world.updated_workers().await, NO_NODES);
}

#[tokio::test]
async fn a_frozen_policy_or_a_paused_pool_that_is_replaced_by_force_starts_no_node_and_loses_no_history()
 {
    let world = World::new(1, 2).await;
    let _collector = world
        .sandbox
        .plane
        .start_controllers("garbagecollector")
        .unwrap();
    let _running = world.run(&[SETTLE]).await;
    world.roll_out("worker", "one").await;
    let frozen = json!({"freezes": [{"from": "2020-01-01", "until": "2999-01-01"}]});
    world.rule(frozen.clone()).await;
    world.retarget(motd("worker", "two")).await;
    world.ruled("Frozen", "").await;
    let history = world.history("worker").await;
    world.updated_nodes().await;

    world
        .replace("--force", &crate::policy::policy(frozen))
        .await;
    world.settle().await;
    assert_eq!(world.updated_workers().await, NO_NODES);

    let mut paused = worker_manifest();
    paused["spec"]["paused"] = true.into();
    world.replace("--force=false", &paused).await;
    world.oc("delete rolloutpolicy worker").await;
    world.replace("--force", &paused).await;
    world.settle().await;
    world.waits_for("worker", "Paused", "").await;
    assert_eq!(world.updated_workers().await, NO_NODES);
    assert_eq!(world.history("worker").await, history);

    // What a pool leaves behind goes once the pool is gone for good.
    world.apply(custom_pool("infra")).await;
    world.new_target("infra", "").await;
    world
        .oc("wait --for=create configmap/rollout-infra -n machine-config-system")
        .await;
    world.oc("delete mcp infra").await;
    let is_gone = async || {
        Ok(world
            .rendered_configs()
            .await
            .iter()
            .all(|name| !name.contains("infra"))
            .then_some(()))
    };
    mco_tests::eventually("its configs to be pruned", is_gone)
        .await
        .unwrap();
}

#[tokio::test]
async fn a_control_plane_that_has_lost_a_node_is_held_until_that_is_accepted() {
    let (world, mut running) = World::settled(3, 1).await;
    let before = world.target("master").await;
    running.controller.terminate().await.unwrap();
    world.oc("delete node master-2").await;
    running.controller = world.controller("1");
    world.apply(motd("master", "new")).await;
    world.new_target("master", &before).await;
    world
        .waits_for(
            "master",
            "ControlPlaneShrunk",
            "has had 3 Nodes and now has 2",
        )
        .await;
    world.roll_out("worker", "undisturbed").await;
    assert_eq!(world.updated_nodes().await, ["worker-0"]);

    assert_says(&world.mco("accept master", 0).await, &["counts as 2 nodes"]);
    world.rolled_out("master", &before).await;
}
