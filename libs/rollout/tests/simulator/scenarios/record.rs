//! What a pool's record keeps, and how large it gets.

use serde_json::{Value, json};

use super::scenario::{CANARY_AND_ROLLBACK, Scenario, Workers};
use crate::api::PoolName::Worker;
use crate::api::{Api, Condition, ConfigEffect, NodeObject, SETTLE, annotation};
use crate::controller::Controller;
use crate::story::{Event, NodeEvent, ObjectKind};

#[test]
fn a_node_that_is_not_ready_is_excused_only_after_the_timeout() {
    let mut scenario = Scenario::new(Workers {
        nodes: 3,
        budget: 2,
        policy: None,
    });
    scenario.on_node(2, NodeEvent::Die);

    // Without a rollout policy, `nodeTimeout` is 1800 seconds.
    scenario.push(ConfigEffect::Good).wait(1700);
    assert_eq!(scenario.record()["history"][0]["config"], Worker.config(0));

    scenario.wait(200);
    assert_eq!(scenario.record()["history"][0]["config"], Worker.config(1));
}

#[test]
fn an_object_that_is_recreated_within_the_settle_time_changes_nothing_in_a_soak() {
    assert_recreating_objects_changes_nothing(ConfigEffect::Good);
}

#[test]
fn an_object_that_is_recreated_within_the_settle_time_changes_nothing_in_a_rollback() {
    assert_recreating_objects_changes_nothing(ConfigEffect::FailsUpdate);
}

fn assert_recreating_objects_changes_nothing(effect: ConfigEffect) {
    let mut scenario = Scenario::new(Workers {
        nodes: 3,
        budget: 1,
        policy: Some(CANARY_AND_ROLLBACK),
    });
    scenario.push(effect).wait(200);
    let record_before = scenario.record();
    let starts_before = scenario.world().starts.len();

    for kind in [
        ObjectKind::MachineConfig,
        ObjectKind::RolloutPolicy,
        ObjectKind::MachineConfigPool,
    ] {
        scenario.apply(Event::Recreate(kind, Worker)).wait(20);
    }

    for field in ["rollout", "rollback", "history", "rejected", "target"] {
        assert_eq!(scenario.record()[field], record_before[field]);
    }
    assert_eq!(scenario.world().starts.len(), starts_before);
}

#[test]
fn the_record_of_five_thousand_nodes_stays_small_when_all_that_start_die() {
    let mut scenario = Scenario::new(Workers {
        nodes: 1,
        budget: 500,
        policy: None,
    });
    scenario.apply(Event::Pause(Worker));
    let mut controller = scenario.world().controller.clone();
    scenario.push(ConfigEffect::Good).wait(2 * SETTLE);
    let api = &scenario.world().api;
    controller.sync_caches(api);

    // Simulating so many hosts would be slow, so their Nodes go straight into a controller's cache.
    let rollout_id = scenario.record()["rollout"]["id"].clone();
    for number in 1..5000 {
        let name = format!("node-{number}.{}", "x".repeat(50));
        let node = NodeObject {
            name: name.clone(),
            ..scenario.node(0).clone()
        };
        observe_deadly_update(&mut controller, node, &rollout_id, api.now);
        if number % 10 == 0 {
            controller.fleet.remove(&name);
        }
    }

    // The first decision starts this controller's settle time.
    controller.decide(api);
    let settled = Api {
        now: api.now + 2 * SETTLE,
        ..api.clone()
    };
    let decision = controller.decide(&settled);

    let record = &decision.pools["worker"].record;
    assert_eq!(record.rollout.as_ref().unwrap().vanished_nodes().len(), 20);
    let size = record.to_json().len();
    assert!(size < 16 * 1024, "{size} bytes");
}

/// Shows a controller a node that is started, and then the same node updated and NotReady.
fn observe_deadly_update(
    controller: &mut Controller,
    mut node: NodeObject,
    rollout_id: &Value,
    now: i64,
) {
    let mark = json!({"rollout": rollout_id});
    node.annotate(annotation::DESIRED_CONFIG, &Worker.config(1));
    node.annotate(annotation::TURN, &mark.to_string());
    controller.observe_node(&node, now);

    node.annotate(annotation::CURRENT_CONFIG, &Worker.config(1));
    node.resource_version += 1;
    node.ready = Condition {
        is_good: false,
        since: now,
    };
    controller.observe_node(&node, now);
}
