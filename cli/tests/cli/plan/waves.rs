//! Which nodes a plan updates, and in which order.

use mco_manifests::{Kind, Subfolders};
use serde_json::{Value, json};

use super::dump::{CURRENT_CONFIG, DESIRED_CONFIG, Dump};
use crate::support::{examples, file_config, kernel_argument_config, object};

#[test]
fn waves_follow_zones_health_and_the_control_plane_cap() {
    let mut dump = Dump::new(&[]);
    dump.object_mut("worker-4")["metadata"]["labels"]["topology.kubernetes.io/zone"] = json!("a");
    dump.object_mut("worker-1")["spec"] = json!({"unschedulable": true});
    dump.object_mut("worker-2")["metadata"]["annotations"] = json!({});
    dump.object_mut("master")["spec"]["paused"] = json!(true);
    let configs = [
        kernel_argument_config("master", "master"),
        kernel_argument_config("worker", "worker"),
    ];

    let expected_waves = json!({
        // The control plane goes one node at a time, although `maxUnavailable` is 2.
        "master-0": 1,
        "master-1": 2,
        "master-2": 3,
        // A node with a zone goes first. worker-2 has no daemon, and so is not in the plan.
        "worker-4": 1,
        "worker-0": 2,
        "worker-3": 3,
        // The cordoned node gets no wave, and takes up half of the workers' budget.
        "worker-1": null,
    });
    assert_eq!(dump.planned_waves(&configs), expected_waves);
    dump.plan(&configs).assert_prints(&[
        "at most 1 at a time, in 3 waves, once the pool is unpaused",
        "recover: worker-1",
    ]);
}

/// A cluster in which `worker-3` has the label that the example pool `infra` selects.
fn dump_with_an_infra_node() -> Dump {
    let mut dump = Dump::new(&[]);
    dump.object_mut("worker-3")["metadata"]["labels"]["node-role.kubernetes.io/infra"] = json!("");
    dump
}

/// The example pool `infra` under the name `twin`, without the example's MachineConfig.
fn twin_of_the_infra_pool() -> Value {
    let manifests = mco_manifests::read_paths(&[examples()], Subfolders::Skip);
    let infra = manifests.get(Kind::MachineConfigPool, "infra").unwrap();

    let mut twin = infra.value.clone();
    twin["metadata"]["name"] = json!("twin");
    twin
}

#[test]
fn nodes_that_change_pools_are_planned_from_their_own_config() {
    let dump = dump_with_an_infra_node();

    let plan = dump.mco("plan -f examples/infra-pool.yaml");
    plan.assert_exit(1).assert_prints(&[
        "Pool infra is new",
        "wave 1: worker-3 (from worker)",
        "1 pool and 1 node to update, 1 to reboot",
    ]);

    // With no config of its own, the new pool changes nothing on the host.
    dump.plan(&[twin_of_the_infra_pool()])
        .assert_exit(1)
        .assert_prints(&["1 node to update, 0 to reboot"]);
}

#[test]
fn a_node_that_two_custom_pools_would_select_is_reported() {
    let dump = dump_with_an_infra_node();

    dump.plan_with_flags(&[twin_of_the_infra_pool()], "-f examples/infra-pool.yaml")
        .assert_prints(&["worker-3 would be in the custom pools infra and twin"]);
}

#[test]
fn unpausing_a_pool_shows_the_rollout_that_it_was_holding() {
    let mut dump = Dump::new(&[file_config("50-a", "/a", 0o644, "a")]);
    dump.object_mut("worker")["spec"]["paused"] = json!(true);
    let unpaused_spec = json!({"paused": false});
    let unpause = [object("MachineConfigPool", "worker", unpaused_spec)];

    // Every node runs the target, so the pause holds nothing back.
    dump.plan(&unpause).assert_exit(0);

    let annotations = &mut dump.object_mut("worker-2")["metadata"]["annotations"];
    annotations[CURRENT_CONFIG] = json!("none");
    annotations[DESIRED_CONFIG] = json!("none");
    dump.plan(&unpause)
        .assert_exit(1)
        .assert_prints(&["wave 1: worker-2 (reboot)", "1 node to update, 1 to reboot"]);
}
