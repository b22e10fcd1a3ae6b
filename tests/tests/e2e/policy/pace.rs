//! When and in which order a rollout policy lets nodes update, how long it lets a drain take, and
//! what happens when the policy itself is wrong.

use jiff::{Span, Timestamp};
use k8s_openapi::api::core::v1::Node;
use mco_crds::names::label;
use serde_json::{Value, json};

use crate::support::*;

/// Outside a maintenance window no node starts, but one that has started finishes. The policy and
/// `plan` both say when the next window opens. Undoing a change works even in a freeze.
#[tokio::test]
async fn a_window_or_a_freeze_holds_starts_but_no_update_under_way_and_no_rollback() {
    let cluster = Cluster::new(Masters(1), Workers(2)).await;
    let _programs = cluster.start_programs().await;
    let before = cluster.target("worker").await;
    cluster.set_rollout_policy(json!({})).await;
    cluster.fleet.hold("worker");
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    cluster.wait_until_desired("worker-0", &target).await;

    // While worker-0 updates, the pool gets a window that opens in three days.
    let today = Timestamp::now().in_tz("Asia/Tokyo").unwrap().date();
    let day = today.saturating_add(Span::new().days(3));
    let weekday = day.strftime("%a").to_string();
    let window = json!({"days": [weekday], "start": "22:00", "end": "02:00"});
    let policy = json!({"timeZone": "Asia/Tokyo", "windows": [window]});
    cluster.set_rollout_policy(policy).await;
    let opening = format!("{day} 22:00:00 JST");
    let waiting = cluster.wait_for_policy("OutsideWindow", &opening).await;
    let opening_in_utc = waiting.until.unwrap().0.to_string();
    assert_eq!(opening_in_utc, format!("{day}T13:00:00Z"));

    cluster.fleet.release("worker");
    cluster.wait_until_done("worker-0", &target).await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.nodes_sent_to(&target).await, ["worker-0"]);
    let further_change = motd("worker", "newer");
    let plan = cluster.plan(further_change, PLAN_NODES_CHANGE).await;
    assert_contains(&plan, &format!("{opening}, in the next window"));

    // A freeze takes the window's place, and the change is undone.
    let freeze = json!({"from": "2020-01-01", "until": "2999-01-01", "reason": "sales"});
    let policy = json!({"freezes": [freeze]});
    cluster.set_rollout_policy(policy).await;
    let frozen = "Frozen (sales); no node starts until Wed 2999-01-02 00:00:00 UTC";
    cluster.wait_for_policy("Frozen", frozen).await;
    cluster.oc("delete mc 50-worker-motd").await;
    cluster.wait_until_done("worker-0", &before).await;
    cluster.wait_for_policy("Done", &before).await;
}

/// The canary goes first. The other nodes follow in the numeric order of a label, with one zone
/// in each wave, exactly as `plan` shows. A node with the hold label waits until that is removed.
#[tokio::test]
async fn nodes_go_by_label_and_one_zone_at_a_time_as_plan_says_and_a_held_one_waits() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    for (name, zone, tier) in [
        ("a", "x", "10"),
        ("b", "y", "9"),
        ("c", "y", "9"),
        ("d", "x", "9"),
        ("e", "x", "1"),
        ("f", "z", "10"),
    ] {
        let labels = [(label::ZONE, zone), ("tier", tier)];
        cluster.add_node(name, &labels).await;
    }
    let _programs = cluster.start_programs().await;
    cluster.set_max_unavailable("worker", 3).await;
    set_hold_label(&cluster, "e", json!("true")).await;
    let policy = json!({
        "canary": {"soak": "0s", "selector": {"matchLabels": {label::ZONE: "z"}}},
        "order": {"byLabel": "tier", "oneZoneAtATime": true},
    });
    cluster.set_rollout_policy(policy).await;

    let plan = cluster.plan(motd("worker", "new"), PLAN_NODES_CHANGE).await;
    let planned_waves = [
        "wave 1: f (canary)\n",
        "wave 2: d\n",
        "wave 3: b, c\n",
        "wave 4: a\n",
        "hold is lifted: e (held)",
    ];
    assert_contains_all(&plan, &planned_waves);

    // No node finishes until the test has seen its whole wave start, and nothing else.
    for node in ["a", "b", "c", "d", "f"] {
        cluster.fleet.hold(node);
    }
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    let waves: [&[&str]; 4] = [&["f"], &["d"], &["b", "c"], &["a"]];
    for wave in waves {
        for node in wave {
            cluster.wait_until_desired(node, &target).await;
        }
        assert_eq!(cluster.take_updated_nodes().await, wave);
        for node in wave {
            cluster.fleet.release(node);
        }
    }

    let one_held = "1 node with the label";
    cluster.wait_for_policy("Held", one_held).await;
    set_hold_label(&cluster, "e", Value::Null).await;
    cluster.wait_for_policy("Done", &target).await;
}

/// Sets the label that keeps a node out of rollouts. Null removes it.
async fn set_hold_label(cluster: &Cluster, node: &str, value: Value) {
    let patch = json!({"metadata": {"labels": {label::HOLD: value}}});
    cluster.patch::<Node>(node, patch).await;
}

/// By default, a drain that passes the policy's timeout fails the node, with its host unchanged.
/// With `afterTimeout: Proceed`, the update goes ahead with the pods that are left.
#[tokio::test]
async fn a_drain_that_takes_too_long_fails_the_node_or_is_cut_short() {
    let cluster = Cluster::new(Masters(1), Workers(0)).await;
    let real = cluster.add_real_node("real").await;
    let _programs = cluster.start_programs().await;
    cluster.set_action_for_etc("Drain").await;
    cluster.add_stuck_pod("stuck", "real").await;
    let before = cluster.target("worker").await;

    let roll_back = json!({"drain": {"timeout": "1s"}, "onFailure": "Rollback"});
    cluster.set_rollout_policy(roll_back).await;
    cluster.apply(motd("worker", "new")).await;
    let timeout = "node real was not drained within 1s";
    cluster.wait_for_policy("RolledBack", timeout).await;
    cluster
        .wait_for_node("real", |node| is_done(node, &before) && !is_cordoned(node))
        .await;
    assert_eq!(real.motd(), None);

    let proceed = json!({"drain": {"timeout": "1s", "afterTimeout": "Proceed"}});
    cluster.set_rollout_policy(proceed).await;
    cluster.mco("retry worker").await;
    cluster.wait_for_rollout("worker", &before).await;
    assert_eq!(real.motd().unwrap(), "new");
    cluster
        .wait_for_event("DrainCutShort", "with pods left")
        .await;
}

/// The API server refuses the mistakes that a schema can catch. The controller reports the others
/// by field, and starts no node under a policy that it cannot follow.
#[tokio::test]
async fn a_wrong_policy_is_refused_or_reported_by_name_and_holds_the_rollout() {
    let cluster = Cluster::new(Masters(1), Workers(1)).await;
    let _programs = cluster.start_programs().await;
    assert_schema_refuses_mistakes(&cluster).await;

    // The schema also fills in the defaults.
    cluster.set_rollout_policy(json!({"canary": {}})).await;
    let get_spec = "get rolloutpolicy worker -o jsonpath={.spec}";
    let spec = cluster.oc(get_spec).await;
    assert_contains(&spec, r#""canary":{"nodes":1,"soak":"10m"}"#);
    assert_contains(&spec, r#""onFailure":"Halt""#);

    let unknown_zone = json!({"timeZone": "Europe/Berlinn"});
    cluster.set_rollout_policy(unknown_zone).await;
    let target = cluster.retarget_workers(motd("worker", "new")).await;
    let degraded = cluster.wait_for_condition("worker", "Degraded").await;
    assert_contains_all(
        &degraded.message,
        &["RolloutPolicy worker: spec.timeZone", "Berlinn"],
    );

    let unknown_operator = json!({"matchExpressions": [{"key": "a", "operator": "Is"}]});
    let policy = json!({"canary": {"selector": unknown_operator}});
    cluster.set_rollout_policy(policy).await;
    let field = "spec.canary.selector.matchExpressions[0]";
    cluster.wait_for_policy("InvalidPolicy", field).await;

    let selects_no_node = json!({"canary": {"selector": {"matchLabels": {"no": "node"}}}});
    cluster.set_rollout_policy(selects_no_node).await;
    let field = "spec.canary.selector";
    cluster.wait_for_policy("NoCanary", field).await;
    cluster.let_controller_catch_up().await;
    assert_eq!(cluster.take_updated_nodes().await, NO_NODES);

    // A policy that is named after no pool says so.
    cluster.apply(rollout_policy("wroker", json!({}))).await;
    let wait_for_state = "wait rolloutpolicy/wroker --for=jsonpath={.status.state}=NoPool";
    cluster.oc(wait_for_state).await;

    // Upstream has no such CRD, so the controller must also work in a cluster that lacks it.
    cluster.oc("delete crd rolloutpolicies.mco-rs.dev").await;
    cluster.wait_until_done("worker-0", &target).await;
    cluster
        .wait_for_pool("worker", |status| {
            status.conditions.get("RolloutWaiting").is_none()
        })
        .await;
}

async fn assert_schema_refuses_mistakes(cluster: &Cluster) {
    let mistakes = [
        (
            json!({"canary": {"soak": "ten minutes"}}),
            "spec.canary.soak",
        ),
        (
            json!({"windows": [{"days": ["Saturday"], "start": "22:00", "end": "02:00"}]}),
            "spec.windows[0].days[0]",
        ),
        (
            json!({"gates": [{"name": "a"}]}),
            "set exactly one of pods, object and prometheus",
        ),
        (json!({"onFailure": "Undo"}), "spec.onFailure"),
    ];
    for (spec, words) in mistakes {
        let policy = rollout_policy("worker", spec);
        let refusal = cluster.sandbox.put(&policy).await.unwrap_err();
        assert_contains(&format!("{refusal:#}"), words);
    }
}
