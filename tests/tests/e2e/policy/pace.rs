//! Windows, order, drains, and policies that are wrong.

use k8s_openapi::api::core::v1::Node;
use mco_crds::names::label;

use super::*;
use crate::drain::add_pod;

#[tokio::test]
async fn a_window_or_a_freeze_holds_starts_but_no_update_under_way_and_no_rollback() {
    let (world, _running) = World::settled(1, 2).await;
    let before = world.target("worker").await;
    world.rule(json!({})).await;
    world.fleet.hold("worker");
    let target = world.retarget(motd("worker", "new")).await;
    world.aimed("worker-0", &target).await;

    let day = jiff::Timestamp::now()
        .in_tz("Asia/Tokyo")
        .unwrap()
        .date()
        .saturating_add(jiff::Span::new().days(3));
    let window =
        json!({"days": [day.strftime("%a").to_string()], "start": "22:00", "end": "02:00"});
    world
        .rule(json!({"timeZone": "Asia/Tokyo", "windows": [window]}))
        .await;
    let waiting = world
        .ruled("OutsideWindow", &format!("{day} 22:00:00 JST"))
        .await;
    assert_eq!(
        waiting.until.unwrap().0.to_string(),
        format!("{day}T13:00:00Z")
    );
    world.fleet.release("worker");
    world.done("worker-0", &target).await;
    world.catch_up().await;
    assert_eq!(world.aimed_at(&target).await, ["worker-0"]);
    let change = world
        .sandbox
        .file("motd.json", motd("worker", "newer").to_string())
        .unwrap();
    assert_says(
        &world.mco(&format!("plan -f {}", change.display()), 1).await,
        &[&format!("{day} 22:00:00 JST, in the next window")],
    );

    world
        .rule(
            json!({"freezes": [{"from": "2020-01-01", "until": "2999-01-01", "reason": "sales"}]}),
        )
        .await;
    world
        .ruled(
            "Frozen",
            "Frozen (sales); no node starts until Wed 2999-01-02 00:00:00 UTC",
        )
        .await;
    world.oc("delete mc 50-worker-motd").await;
    world.done("worker-0", &before).await;
    world.ruled("Done", &before).await;
}

#[tokio::test]
async fn nodes_go_by_label_and_one_zone_at_a_time_as_plan_says_and_a_held_one_waits() {
    let world = World::new(1, 0).await;
    for (name, zone, tier) in [
        ("a", "x", "10"),
        ("b", "y", "9"),
        ("c", "y", "9"),
        ("d", "x", "9"),
        ("e", "x", "1"),
        ("f", "z", "10"),
    ] {
        world
            .fleet
            .add(name, &[(label::ZONE, zone), ("tier", tier)])
            .await
            .unwrap();
    }
    let _running = world.run(&["--settle=0s"]).await;
    world.set_pool("worker", json!({"maxUnavailable": 3})).await;
    world
        .patch::<Node>("e", json!({"metadata": {"labels": {label::HOLD: "true"}}}))
        .await;
    let canary = json!({"soak": "0s", "selector": {"matchLabels": {label::ZONE: "z"}}});
    world
        .rule(json!({"canary": canary, "order": {"byLabel": "tier", "oneZoneAtATime": true}}))
        .await;
    let change = world
        .sandbox
        .file("motd.json", motd("worker", "new").to_string())
        .unwrap();
    let waves = [
        "wave 1: f (canary)\n",
        "wave 2: d\n",
        "wave 3: b, c\n",
        "wave 4: a\n",
        "hold is lifted: e (held)",
    ];
    assert_says(
        &world.mco(&format!("plan -f {}", change.display()), 1).await,
        &waves,
    );

    "abcdf"
        .chars()
        .for_each(|node| world.fleet.hold(&node.to_string()));
    let target = world.retarget(motd("worker", "new")).await;
    for wave in [&["f"][..], &["d"], &["b", "c"], &["a"]] {
        for node in wave {
            world.aimed(node, &target).await;
        }
        assert_eq!(world.updated_nodes().await, wave);
        wave.iter().for_each(|node| world.fleet.release(node));
    }
    world.ruled("Held", "1 node with the label").await;
    world
        .patch::<Node>("e", json!({"metadata": {"labels": {label::HOLD: null}}}))
        .await;
    world.ruled("Done", &target).await;
}

#[tokio::test]
async fn a_drain_that_takes_too_long_fails_the_node_or_is_cut_short() {
    let world = World::new(1, 0).await;
    let host = world.folder_host("real").await;
    let _daemon = host.start(&world.sandbox, &[]).unwrap();
    world.done("real", "none").await;
    let _running = world.run(&["--settle=0s"]).await;
    world.after_files("Drain").await;
    // With no kubelet, it never ends.
    add_pod(&world, "real", json!({"name": "stuck"}), "Running", 3600).await;

    let before = world.target("worker").await;
    world
        .rule(json!({"drain": {"timeout": "1s"}, "onFailure": "Rollback"}))
        .await;
    world.apply(motd("worker", "new")).await;
    world
        .ruled("RolledBack", "node real was not drained within 1s")
        .await;
    world
        .node_where("real", |node| is_done(node, &before) && !is_cordoned(node))
        .await;
    assert_eq!(host.read("/etc/motd"), None);

    world
        .rule(json!({"drain": {"timeout": "1s", "afterTimeout": "Proceed"}}))
        .await;
    world.mco("retry worker", 0).await;
    world.rolled_out("worker", &before).await;
    assert_eq!(host.read("/etc/motd").unwrap(), "new");
    world.events("DrainCutShort", "with pods left").await;
}

#[tokio::test]
async fn a_wrong_policy_is_refused_or_reported_by_name_and_holds_the_rollout() {
    let (world, _running) = World::settled(1, 1).await;
    for (spec, words) in [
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
    ] {
        assert_says(
            &format!("{:#}", world.sandbox.put(&policy(spec)).await.unwrap_err()),
            &[words],
        );
    }
    world.rule(json!({"canary": {}})).await;
    let defaults = world
        .oc("get rolloutpolicy worker -o jsonpath={.spec}")
        .await;
    assert_says(
        &defaults,
        &[
            r#""canary":{"nodes":1,"soak":"10m"}"#,
            r#""onFailure":"Halt""#,
        ],
    );

    world.rule(json!({"timeZone": "Europe/Berlinn"})).await;
    let target = world.retarget(motd("worker", "new")).await;
    assert_says(
        &world.condition("worker", "Degraded", true).await.message,
        &["RolloutPolicy worker: spec.timeZone", "Berlinn"],
    );
    world
        .rule(
            json!({"canary": {"selector": {"matchExpressions": [{"key": "a", "operator": "Is"}]}}}),
        )
        .await;
    world
        .ruled("InvalidPolicy", "spec.canary.selector.matchExpressions[0]")
        .await;
    world
        .rule(json!({"canary": {"selector": {"matchLabels": {"no": "node"}}}}))
        .await;
    world.ruled("NoCanary", "spec.canary.selector").await;
    world.catch_up().await;
    assert_eq!(world.updated_nodes().await, NO_NODES);

    let mut stray = policy(json!({}));
    stray["metadata"]["name"] = "wroker".into();
    world.apply(stray).await;
    world
        .oc("wait rolloutpolicy/wroker --for=jsonpath={.status.state}=NoPool")
        .await;
    // The CRD is ours alone, and a cluster may lack it.
    world.oc("delete crd rolloutpolicies.mco-rs.dev").await;
    world.done("worker-0", &target).await;
    world
        .status_where("worker", |status| {
            status.conditions.get("RolloutWaiting").is_none()
        })
        .await;
}
