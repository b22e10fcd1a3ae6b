//! What `kubectl mco status` says about reboots and patches.

use mco_crds::names::annotation::REBOOT;
use serde_json::json;

use super::{SIGNAL, annotate, dump, patching, policy, set_report, set_signal};

#[test]
fn a_node_that_needs_nothing_has_a_bare_row() {
    dump()
        .mco("status worker")
        .assert_exit(0)
        .assert_prints(&["    worker-0  Updated\n    worker-1  Updated\n"]);
}

#[test]
fn a_signal_is_shown_with_its_reason_and_gives_a_turn_only_under_the_policy() {
    let mut dump = dump();
    set_signal(&mut dump, 1);
    dump.mco("status worker").assert_prints(&[
        &format!("worker-1  Updated  its OS asks for a reboot: {SIGNAL}"),
        "set reboots.whenRequired",
    ]);

    dump.objects
        .push(policy(json!({"reboots": {"whenRequired": true}})));
    let survivor = json!({"reason": "/run/reboot-needed exists", "hasSurvived": true});
    set_report(&mut dump, 2, json!({"requiredReboot": survivor}));
    dump.mco("status worker")
        .assert_prints(&[
            "worker-1  Waiting  next turn: required reboot",
            "worker-2  Updated  its OS's signal survived a reboot, so it gives no turn: /run/reboot-needed",
        ])
        .assert_omits("set reboots.whenRequired");
}

#[test]
fn pending_updates_and_the_last_patch_are_shown_as_text_and_as_data() {
    let mut dump = dump();
    dump.object_mut("worker")["spec"]["paused"] = json!(true);
    dump.objects.push(policy(json!({"patching": patching()})));
    let time = "2026-03-10T02:10:00Z";
    let report = json!({
        "pending": {"checked": time, "count": 3, "examples": ["libc6"]},
        "lastPatch": {"round": time, "ended": time, "count": 7},
    });
    set_report(&mut dump, 0, report);
    set_report(
        &mut dump,
        1,
        json!({"pending": {"checked": time, "problem": "no route\u{1b}[2J"}}),
    );
    annotate(&mut dump, 0, REBOOT, "now");

    dump.mco("status worker")
        .assert_omits("\u{1b}")
        .assert_prints(&[
            "Patching: security updates every 168h; a round is due",
            "next turn: requested reboot, patching",
            &format!("3 updates pending; last patched {time}"),
            "it cannot look for updates: no route",
        ]);

    let status = dump.mco("status worker -o json").json();
    let pool = &status["pools"][0];
    assert_eq!(pool["patching"]["updates"], "Security");
    assert_eq!(
        pool["nodes"][0]["causes"],
        json!(["requested-reboot", "patching"])
    );
    assert_eq!(pool["nodes"][0]["maintenance"]["pending"]["count"], 3);
    assert_eq!(pool["nodes"][0]["maintenance"]["lastPatch"]["ended"], time);
}

#[test]
fn a_large_pool_is_summed_up_and_lists_only_the_nodes_that_no_turn_will_mend() {
    let mut dump = dump();
    dump.objects.push(policy(json!({"patching": patching()})));
    let template = dump.object_mut("worker-0").clone();
    for worker in 5..20 {
        let mut node = template.clone();
        node["metadata"]["name"] = json!(format!("worker-{worker}"));
        dump.objects.push(node);
    }
    let time = "2026-03-10T02:10:00Z";
    set_report(
        &mut dump,
        6,
        json!({"pending": {"count": 2}, "lastPatch": {"ended": time}}),
    );
    set_report(
        &mut dump,
        7,
        json!({"requiredReboot": {"reason": SIGNAL, "hasSurvived": true}}),
    );
    annotate(&mut dump, 8, REBOOT, "now");

    dump.mco("status worker")
        .assert_prints(&[
            "turns left: 1 for requested reboot, 20 for patching",
            &format!(
                "updates pending on 1 node; 19 not patched yet; the oldest patch is from {time}"
            ),
            "worker-7",
        ])
        .assert_omits("worker-6");
}
