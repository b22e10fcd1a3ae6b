//! What fails a rollout, and what does not.

use serde_json::json;

use super::scenario::{HOUR, ROLLBACK, Scenario, Workers};
use crate::api::PoolName::Worker;
use crate::api::{ConfigEffect, PolicySpec, annotation};
use crate::story::{Event, NodeEvent};

#[test]
fn a_moment_of_disk_pressure_on_a_node_that_has_long_been_healthy_fails_nothing() {
    let mut scenario = Scenario::new(Workers {
        nodes: 3,
        budget: 1,
        policy: Some(ROLLBACK),
    });
    // After this, the first node's Ready condition last changed just after its update, which is
    // more than `nodeTimeout` ago.
    scenario.push(ConfigEffect::Good).wait(30);
    scenario.apply(Event::Pause(Worker)).wait(HOUR);

    scenario.on_node(0, NodeEvent::DiskPressureFor(1)).wait(10);
    scenario.apply(Event::Resume(Worker)).wait(HOUR);

    assert!(scenario.all_run(1));
}

#[test]
fn two_nodes_that_vanish_unhealthy_halt_a_pool_without_a_policy_also_across_a_restart() {
    let mut scenario = Scenario::new(Workers {
        nodes: 6,
        budget: 1,
        policy: None,
    });
    scenario.push(ConfigEffect::KillsNode).wait(100);

    for _ in 0..3 {
        scenario.apply(Event::ReplaceNotReadyNodes);
        scenario.apply(Event::RestartController).wait(100);
    }
    assert_eq!(scenario.state(), "Halted");
    assert_eq!(scenario.nodes_sent_to(1).len(), 2);

    scenario.apply(Event::Retry(Worker)).wait(100);
    assert_eq!(scenario.nodes_sent_to(1).len(), 3);
}

#[test]
fn a_failure_after_the_rollout_is_complete_halts_and_rolls_nothing_back() {
    let mut scenario = Scenario::new(Workers {
        nodes: 2,
        budget: 2,
        policy: Some(ROLLBACK),
    });
    scenario.on_node(1, NodeEvent::AddHoldLabel);
    scenario.push(ConfigEffect::Good).wait(HOUR);
    assert_eq!(scenario.state(), "Held");

    let configs = &mut scenario.world_mut().api.configs;
    configs.get_mut(&Worker.config(1)).unwrap().effect = ConfigEffect::FailsUpdate;
    scenario.on_node(1, NodeEvent::RemoveHoldLabel).wait(HOUR);

    assert_eq!(scenario.state(), "Halted");
    assert!(scenario.nodes_sent_to(0).is_empty());
}

#[test]
fn a_retry_that_was_left_on_a_healthy_node_does_not_take_it_past_a_halt() {
    let mut scenario = Scenario::new(Workers {
        nodes: 3,
        budget: 2,
        policy: Some(PolicySpec::default()),
    });
    scenario.world_mut().edit_node("node-1", |node| {
        node.annotate(annotation::RETRY, "requested");
    });
    scenario.push(ConfigEffect::FailsUpdate).wait(200);

    scenario.apply(Event::SetBudget(Worker, 3)).wait(HOUR);

    assert_eq!(scenario.state(), "Halted");
    assert_eq!(scenario.nodes_sent_to(1), ["node-0", "node-2"]);
}

#[test]
fn a_retry_forgives_the_vanished_nodes_and_not_a_dead_one_that_is_still_there() {
    let mut scenario = Scenario::new(Workers {
        nodes: 3,
        budget: 3,
        policy: None,
    });
    scenario.push(ConfigEffect::Good).wait(30);
    scenario.on_node(0, NodeEvent::Die);
    scenario.on_node(2, NodeEvent::Die).wait(HOUR);
    scenario.on_node(2, NodeEvent::Delete).wait(100);

    scenario.apply(Event::Retry(Worker)).wait(HOUR);

    let record = scenario.record();
    assert_eq!(record["history"][0]["config"], Worker.config(0));
    assert_eq!(record["rollout"]["setbacks"], json!({"node-0": "Unwell"}));
}

#[test]
fn nodes_that_were_started_before_a_retry_and_vanish_after_it_halt_the_pool_again() {
    let mut scenario = Scenario::new(Workers {
        nodes: 6,
        budget: 4,
        policy: None,
    });
    scenario.push(ConfigEffect::KillsNode).wait(100);
    assert_eq!(scenario.nodes_sent_to(1).len(), 4);
    // The pause keeps the last two nodes out of it.
    scenario.apply(Event::Pause(Worker));
    scenario.on_node(4, NodeEvent::Delete);
    scenario.on_node(2, NodeEvent::Delete).wait(100);
    assert_eq!(scenario.state(), "Halted");
    scenario.apply(Event::Retry(Worker)).wait(100);
    assert_eq!(scenario.state(), "Paused");

    scenario.on_node(1, NodeEvent::Delete);
    scenario.on_node(0, NodeEvent::Delete).wait(100);
    scenario.apply(Event::Resume(Worker)).wait(HOUR);

    assert_eq!(scenario.state(), "Halted");
    assert_eq!(scenario.nodes_sent_to(1).len(), 4);
}

#[test]
fn a_retry_does_not_take_a_round_past_a_dead_node_that_is_still_there() {
    let mut scenario = Scenario::new(Workers {
        nodes: 5,
        budget: 2,
        policy: None,
    });
    scenario.push(ConfigEffect::Good).wait(HOUR);
    scenario.relabel_all(ConfigEffect::KillsNode).wait(HOUR);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0", "node-2"]);
    scenario.on_node(2, NodeEvent::Delete).wait(100);

    scenario.apply(Event::Retry(Worker)).wait(HOUR);

    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0", "node-2"]);
    assert_eq!(scenario.state(), "Halted");
}
