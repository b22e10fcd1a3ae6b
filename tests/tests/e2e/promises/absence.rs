//! Promise 6: absence is not consent.
//!
//! An object that is missing, for a moment or after a reinstallation, is no request to change
//! the nodes.

use mco_crds::MachineConfig;
use serde_json::json;

use crate::support::*;

/// A settle time that is long enough for `oc replace --force` on a busy machine.
const SETTLE: &str = "--settle=4s";

/// After a reinstallation the nodes run a config that the cluster does not know. Their pool is
/// held until the MachineConfigs are applied again, or an administrator accepts their loss.
#[tokio::test]
async fn installing_again_takes_nothing_off_a_host_until_its_configs_are_back_or_that_is_accepted()
{
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let nodes = cluster.add_real_nodes(2).await;
    let mut programs = cluster.start_programs().await;
    cluster.set_action_for_etc("None").await;
    let managed = cluster.roll_out_motd("worker", "managed").await;
    assert_contains(&cluster.mco("accept worker").await, "nothing to accept");
    cluster.forget_updates().await;

    // Applying the same MachineConfig again gives the same rendered config, so no node updates.
    reinstall(&cluster, &mut programs).await;
    assert_held_with_hosts_unchanged(&cluster, &nodes, &managed).await;
    cluster.apply(motd("worker", "managed")).await;
    cluster.wait_until_all_run("worker", &managed).await;
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);

    // Accepting the loss takes the file off the hosts, and a dry run of that does not.
    reinstall(&cluster, &mut programs).await;
    assert_held_with_hosts_unchanged(&cluster, &nodes, &managed).await;
    let preview = cluster.mco("accept worker --dry-run").await;
    assert_contains_all(&preview, &[&managed, "on 2 nodes"]);
    cluster.wait_until_held("worker", "UnknownConfig", "").await;
    cluster.mco("accept worker").await;
    cluster.wait_for_rollout("worker", &managed).await;
    for node in &nodes {
        assert_eq!(node.motd(), None);
    }
}

/// Stops the programs, deletes all configs, pools and stored records, and starts the programs
/// again. The Nodes and their daemons stay.
async fn reinstall(cluster: &Cluster, programs: &mut Programs) {
    programs.operator.terminate().await.unwrap();
    programs.controller.terminate().await.unwrap();

    for name in cluster.rendered_configs().await {
        cluster.remove_finalizers(&name).await;
    }
    let delete_objects = "delete mc,mcp,controllerconfig --all --wait=false";
    cluster.oc(delete_objects).await;
    cluster.delete_record_backups().await;

    programs.operator = cluster.start_operator("1");
    programs.controller = cluster.start_controller("1");
}

async fn assert_held_with_hosts_unchanged(cluster: &Cluster, nodes: &[RealNode], config: &str) {
    let held = cluster
        .wait_until_held("worker", "UnknownConfig", config)
        .await;
    assert_contains_all(
        &held.message,
        &["real-0, real-1", "kubectl mco accept worker"],
    );

    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);
    for node in nodes {
        assert!(node.motd().is_some());
    }
}

/// A closed version gate lets a pool go back to an earlier config. A MachineConfig that is
/// deleted and made again looks like such a rollback for a moment, and must start no node.
#[tokio::test]
async fn a_config_that_is_replaced_by_force_under_a_closed_version_gate_moves_no_node() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let mut programs = cluster.start_programs_with(&[SETTLE]).await;
    let target = cluster.roll_out_motd("worker", "kept").await;
    cluster.forget_updates().await;
    cluster.restart_operator(&mut programs, "2").await;
    cluster.wait_for_condition("worker", "RenderBlocked").await;

    // The target goes back and then forward again, within the settle time.
    cluster.delete::<MachineConfig>("50-worker-motd").await;
    let earlier = cluster.wait_for_new_target("worker", &target).await;
    cluster.apply_server_side(motd("worker", "kept")).await;
    let restored = cluster.wait_for_new_target("worker", &earlier).await;
    assert_eq!(restored, target);

    // The upgrade finishes.
    programs.controller.terminate().await.unwrap();
    programs.controller = cluster.start_controller_with("2", &[SETTLE]);
    cluster.let_all_pools_settle().await;
    assert_eq!(cluster.take_updated_workers().await, NO_NODES);
}

/// `oc replace --force` leaves a moment in which the freeze or the pause does not exist. No node
/// starts in that moment, and the garbage collector does not take the pool's history with it.
#[tokio::test]
async fn a_frozen_policy_or_a_paused_pool_that_is_replaced_by_force_starts_no_node() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _garbage_collector = cluster.start_kube_controllers("garbagecollector");
    let _programs = cluster.start_programs_with(&[SETTLE]).await;
    cluster.roll_out_motd("worker", "one").await;

    // A change waits behind a freeze.
    let frozen = json!({"freezes": [{"from": "2020-01-01", "until": "2999-01-01"}]});
    cluster.set_rollout_policy(frozen.clone()).await;
    cluster.retarget_workers(motd("worker", "two")).await;
    cluster.wait_for_policy("Frozen", "").await;
    let history = cluster.config_history("worker").await;
    cluster.forget_updates().await;

    let frozen_policy = rollout_policy("worker", frozen);
    cluster.replace_by_force(&frozen_policy).await;
    cluster.let_all_pools_settle().await;
    assert_eq!(cluster.take_updated_workers().await, NO_NODES);

    // The change now waits behind a pause instead.
    let mut paused_pool = pristine_worker_pool();
    paused_pool["spec"]["paused"] = json!(true);
    cluster.replace(&paused_pool).await;
    cluster.oc("delete rolloutpolicy worker").await;

    cluster.replace_by_force(&paused_pool).await;
    cluster.let_all_pools_settle().await;
    cluster.wait_until_held("worker", "Paused", "").await;
    assert_eq!(cluster.take_updated_workers().await, NO_NODES);
    assert_eq!(cluster.config_history("worker").await, history);

    // A pool that stays deleted does lose its rendered configs in the end.
    cluster.apply(custom_pool("infra")).await;
    cluster.wait_for_first_target("infra").await;
    let wait_for_backup = "wait --for=create configmap/rollout-infra -n machine-config-system";
    cluster.oc(wait_for_backup).await;
    cluster.oc("delete mcp infra").await;
    wait_until("its configs to be pruned", async || {
        let rendered = cluster.rendered_configs().await;
        !rendered.iter().any(|name| name.contains("infra"))
    })
    .await;
}

/// A control plane whose third Node has vanished may have no member to spare. Its pool is held
/// until an administrator accepts the smaller size, while other pools go on.
#[tokio::test]
async fn a_control_plane_that_has_lost_a_node_is_held_until_that_is_accepted() {
    let cluster = Cluster::new(Masters(3), Workers(1)).await;
    let mut programs = cluster.start_programs().await;
    let before = cluster.target("master").await;

    // The Node goes while no controller runs, so only the stored record knows the old size.
    programs.controller.terminate().await.unwrap();
    cluster.oc("delete node master-2").await;
    programs.controller = cluster.start_controller("1");

    cluster.apply(motd("master", "new")).await;
    cluster.wait_for_new_target("master", &before).await;
    let sizes = "has had 3 Nodes and now has 2";
    cluster
        .wait_until_held("master", "ControlPlaneShrunk", sizes)
        .await;
    cluster.roll_out_motd("worker", "undisturbed").await;
    assert_eq!(cluster.take_updated_nodes().await, ["worker-0"]);

    assert_contains(&cluster.mco("accept master").await, "counts as 2 nodes");
    cluster.wait_for_rollout("master", &before).await;
}
