//! What fails a rollout, and what does not.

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
