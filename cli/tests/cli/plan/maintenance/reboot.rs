//! `kubectl mco reboot --dry-run`, which needs no cluster.

use mco_crds::names::annotation::{MAINTENANCE, REBOOT};
use serde_json::json;

use super::{Dump, annotate, dump, policy, set_signal};
use crate::support::custom_pool;

#[test]
fn a_dry_run_lists_the_nodes_in_their_order_and_with_their_times() {
    let mut dump = dump();
    set_signal(&mut dump, 1);
    dump.object_mut("worker-4")["metadata"]["labels"]["mco-rs.dev/hold"] = json!("");
    let spec = json!({"canary": {"nodes": 1, "soak": "30m"}, "reboots": {"whenRequired": true}});
    dump.objects.push(policy(spec));

    dump.mco("reboot worker --dry-run")
        .assert_exit(0)
        .assert_prints(&[
            "would be requested for 5 nodes of pool worker",
            "wave 1: worker-0 (canary)\n",
            "wave 2: worker-1 (also for required reboot), worker-2; not before ",
            "wave 3: worker-3",
            "waiting until their hold is lifted: worker-4 (held)",
        ]);
}

#[test]
fn a_dry_run_says_what_delays_the_first_node() {
    let mut dump = dump();
    dump.object_mut("worker")["spec"]["paused"] = json!(true);
    let freeze = json!({"from": "2000-01-01", "until": "2099-12-31"});
    dump.objects.push(policy(json!({"freezes": [freeze]})));

    dump.mco("reboot node/worker-3 --dry-run")
        .assert_exit(0)
        .assert_prints(&[
            "until you run kubectl mco resume worker",
            "Starts: Fri 2100-01-01 00:00:00 UTC, after a freeze",
            "wave 1: worker-3",
        ]);
}

#[test]
fn the_nodes_of_a_custom_pool_are_no_workers() {
    let mut dump = dump();
    dump.objects.push(custom_pool("gpu"));
    dump.object_mut("worker-2")["metadata"]["labels"]["gpu"] = json!("");

    dump.mco("reboot worker --dry-run")
        .assert_exit(0)
        .assert_prints(&["4 nodes"])
        .assert_omits("worker-2");
}

#[test]
fn a_daemon_that_is_too_old_is_left_out_and_is_an_error_if_none_is_left() {
    let mut dump = dump();
    annotate(&mut dump, 2, MAINTENANCE, "");
    let problem = "worker-2 cannot be rebooted, because the daemon there is missing or too old";

    dump.mco("reboot worker --dry-run")
        .assert_exit(0)
        .assert_prints(&["4 nodes", problem]);
    dump.mco("reboot node/worker-2 --dry-run")
        .assert_exit(1)
        .assert_prints(&[problem]);
}

#[test]
fn an_earlier_request_is_not_repeated_and_can_be_withdrawn() {
    let mut dump = dump();
    dump.mco("reboot worker --cancel --dry-run")
        .assert_exit(0)
        .assert_prints(&["no request"]);

    annotate(&mut dump, 1, REBOOT, "earlier");
    dump.mco("reboot worker --dry-run")
        .assert_prints(&["an earlier request stands for worker-1"]);
    dump.mco("reboot worker --cancel --dry-run")
        .assert_prints(&["1 node (worker-1) would be withdrawn"]);
}

#[test]
fn arguments_that_name_no_node_are_refused_with_a_remedy() {
    let mut dump = dump();
    dump.objects.push(custom_pool("gpu"));
    dump.object_mut("worker-0")["metadata"]["labels"] = json!({"gpu": "", "infra": ""});
    dump.objects.push(custom_pool("infra"));
    let cases = [
        ("wroker", "master, worker"),
        ("worker-1", "write node/worker-1"),
        ("node/worker-9", "there is no node \"worker-9\""),
        ("node/worker-0", "node worker-0 is in no pool"),
        ("gpu", "pool gpu has no nodes"),
        ("pod/a", "write POOL or node/NAME"),
        ("node/worker-1 -l a=b", "name a pool, or leave it out"),
        ("worker --selector=", "--selector is empty"),
    ];
    for (arguments, message) in cases {
        dump.mco(&format!("reboot {arguments} --dry-run"))
            .assert_exit(1)
            .assert_prints(&[message]);
    }
    dump.mco("reboot worker")
        .assert_exit(1)
        .assert_prints(&["this needs a cluster"]);
}

#[test]
fn openshift_takes_no_requests() {
    Dump::of_openshift("4.18", &[])
        .mco("reboot worker --dry-run")
        .assert_exit(1)
        .assert_prints(&["OpenShift's operator takes no requests"]);
}
