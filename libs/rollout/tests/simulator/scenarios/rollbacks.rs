//! The ways to take a change back.

use super::scenario::{CANARY_AND_ROLLBACK, HOUR, ROLLBACK, Scenario, Workers};
use crate::api::PoolName::Worker;
use crate::api::{ConfigEffect, PolicySpec};
use crate::story::{Event, NodeEvent};

#[test]
fn a_rollback_while_every_node_is_briefly_not_ready_takes_them_one_at_a_time() {
    let mut scenario = Scenario::new(Workers {
        nodes: 6,
        budget: 1,
        policy: None,
    });
    scenario.push(ConfigEffect::Good).wait(450);

    scenario.apply(Event::AllNotReadyFor(Worker, 20)).wait(2);
    scenario.apply(Event::RollBack(Worker)).wait(30);
    assert_eq!(scenario.nodes_sent_to(0).len(), 1);

    scenario.wait(HOUR);
    assert!(scenario.all_run(0));
}

#[test]
fn a_config_that_kills_every_node_later_is_undone_by_a_deletion() {
    let mut scenario = all_nodes_killed();

    scenario.apply(Event::UndoPush(Worker)).wait(HOUR);

    assert!(scenario.all_run(0));
}

#[test]
fn a_config_that_kills_every_node_later_is_undone_by_an_edit() {
    let mut scenario = all_nodes_killed();

    scenario.push(ConfigEffect::Good).wait(HOUR);

    assert!(scenario.all_run(2));
}

/// A pool whose nodes have all completed config 1, and have then become unhealthy.
fn all_nodes_killed() -> Scenario {
    let mut scenario = Scenario::new(Workers {
        nodes: 2,
        budget: 2,
        policy: None,
    });
    scenario.push(ConfigEffect::KillsNodeLater).wait(400);
    assert!(!scenario.node(0).is_healthy());
    assert!(!scenario.node(1).is_healthy());
    scenario
}

#[test]
fn a_rollback_by_the_policy_waits_at_a_closed_gate_until_an_administrator_asks_for_it() {
    let mut scenario = Scenario::new(Workers {
        nodes: 2,
        budget: 2,
        policy: Some(PolicySpec {
            has_health_gate: true,
            has_drain_timeout: true,
            ..ROLLBACK
        }),
    });
    // Node 0 takes the config, which closes the gate. The drain of node 1 then fails the rollout.
    scenario.on_node(1, NodeEvent::BlockDrainFor(3 * HOUR));
    scenario.push(ConfigEffect::ClosesHealthGate).wait(4 * HOUR);
    assert_eq!(scenario.state(), "GateClosed");
    assert_eq!(scenario.nodes_sent_to(0), ["node-1"]);

    scenario.simulation.roll_back_to_first(Worker);
    scenario.wait(HOUR);
    assert!(scenario.all_run(0));
}

#[test]
fn a_fix_that_fails_during_a_rollback_leads_back_past_the_config_that_was_rolled_back() {
    let mut scenario = Scenario::new(Workers {
        nodes: 4,
        budget: 1,
        policy: Some(CANARY_AND_ROLLBACK),
    });
    scenario.push(ConfigEffect::Good).wait(HOUR);
    scenario.apply(Event::RollBack(Worker)).wait(70);

    scenario.push(ConfigEffect::FailsUpdate).wait(HOUR);
    assert!(scenario.all_run(0));

    // Config 1 also stays rejected when the inputs render to it again, until it is retried.
    scenario.apply(Event::UndoPush(Worker)).wait(HOUR);
    assert!(scenario.all_run(0));
    scenario.apply(Event::Retry(Worker)).wait(HOUR);
    assert!(scenario.all_run(1));
}
