//! What a plan says about the causes of turns.

use mco_crds::names::annotation::{MAINTENANCE, REBOOT};
use serde_json::json;

use super::{SIGNAL, annotate, dump, patching, policy, set_signal};
use crate::support::{kernel_argument_config, object};

#[test]
fn all_four_causes_share_one_turn() {
    let mut dump = dump();
    set_signal(&mut dump, 1);
    annotate(&mut dump, 1, REBOOT, "now");
    let spec = json!({"reboots": {"whenRequired": true}, "patching": patching()});
    let change = [kernel_argument_config("50-a", "worker"), policy(spec)];

    dump.plan(&change)
        .assert_exit(1)
        .assert_prints(&[
            "Causes: config change: all 5 nodes",
            &format!("required reboot: worker-1, because {SIGNAL}"),
            "requested reboot: worker-1",
            "patching: all 5 nodes",
            "5 nodes to update, 5 to reboot, 5 to patch.",
        ])
        .assert_omits("second turn");

    let pool = dump.plan_of_workers(&change);
    let node = &pool["nodes"][1];
    assert_eq!(node["name"], "worker-1");
    assert_eq!(
        node["causes"],
        json!([
            "config-change",
            "required-reboot",
            "requested-reboot",
            "patching"
        ])
    );
    assert_eq!(node["rebootReason"], SIGNAL);
}

#[test]
fn a_config_change_alone_names_no_causes() {
    dump()
        .plan(&[kernel_argument_config("50-a", "worker")])
        .assert_exit(1)
        .assert_omits("Causes");
}

#[test]
fn a_policy_that_heeds_signals_changes_only_the_nodes_that_have_one() {
    let mut dump = dump();
    let change = [policy(
        json!({"reboots": {"whenRequired": true}, "onFailure": "Rollback"}),
    )];
    dump.plan(&change).assert_exit(0);

    set_signal(&mut dump, 3);
    dump.plan(&change).assert_exit(1).assert_prints(&[
        "and its nodes take turns",
        "a failure halts the round",
        "wave 1: worker-3\n",
        "1 node to update, 1 to reboot.",
    ]);
    let pool = dump.plan_of_workers(&change);
    assert_eq!(pool["disruption"], "reboot");
    assert_eq!(pool["nodes"][0]["actions"], json!([{"type": "reboot"}]));

    // The reboot is no effect of a policy that the cluster has already.
    dump.objects.extend_from_slice(&change);
    dump.plan(&change).assert_exit(0);
    dump.plan(&[policy(json!({"reboots": {"whenRequired": true}}))])
        .assert_exit(0);
}

#[test]
fn the_first_round_of_patching_is_previewed_even_in_a_paused_pool() {
    let mut dump = dump();
    dump.object_mut("worker")["spec"]["paused"] = json!(true);
    annotate(&mut dump, 4, MAINTENANCE, "{}");
    let spec = json!({"patching": patching(), "canary": {"nodes": 1, "soak": "30m"}, "pauseBetweenNodes": "5m"});
    let change = [policy(spec)];

    dump.plan(&change).assert_exit(1).assert_prints(&[
        "nodes get security updates every 168h",
        "the pool pauses for 5m between nodes",
        "once the pool is unpaused",
        "wave 1: worker-0 (canary)",
        "4 nodes to update, 0 to reboot, 4 to patch.",
        "patching would skip worker-4",
    ]);
    let pool = dump.plan_of_workers(&change);
    assert_eq!(pool["disruption"], "drain");
    assert_eq!(
        pool["policy"]["patching"],
        json!({"updates": "Security", "everySeconds": 604_800})
    );
    assert!(pool["nodes"][0]["notBefore"].is_null());
    assert!(pool["nodes"][1]["notBefore"].is_string());
}

#[test]
fn a_node_that_cannot_take_its_patch_is_listed_as_waiting() {
    let mut dump = dump();
    dump.object_mut("worker-2")["metadata"]["labels"]["mco-rs.dev/hold"] = json!("");

    dump.plan(&[policy(json!({"patching": patching()}))])
        .assert_exit(1)
        .assert_prints(&["worker-2 (held)", "4 to patch. 1 more node must wait."]);
}

#[test]
fn unpausing_a_pool_shows_the_reboot_that_it_was_holding() {
    let mut dump = dump();
    dump.object_mut("worker")["spec"]["paused"] = json!(true);
    annotate(&mut dump, 2, REBOOT, "now");

    dump.plan(&[object(
        "MachineConfigPool",
        "worker",
        json!({"paused": false}),
    )])
    .assert_exit(1)
    .assert_prints(&["requested reboot: worker-2", "1 to reboot"]);
}
