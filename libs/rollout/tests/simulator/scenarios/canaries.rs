//! Canaries and their soak.

use super::scenario::{CANARY_AND_ROLLBACK, HOUR, Scenario, Workers};
use crate::api::{ConfigEffect, PolicySpec, SOAK};
use crate::story::{Event, NodeEvent};

#[test]
fn a_corrected_config_replaces_the_bad_one_on_its_canary_although_that_closed_the_gate() {
    let mut scenario = Scenario::new(Workers {
        nodes: 3,
        budget: 1,
        policy: Some(PolicySpec {
            has_health_gate: true,
            ..CANARY_AND_ROLLBACK
        }),
    });
    scenario.push(ConfigEffect::ClosesHealthGate).wait(100);

    scenario.push(ConfigEffect::Good).wait(HOUR);

    assert_eq!(scenario.nodes_sent_to(1), ["node-0"]);
    assert!(scenario.all_run(2));
}

#[test]
fn a_canary_that_is_scaled_down_while_healthy_is_replaced() {
    let scenario = canary_scaled_down(ConfigEffect::Good);

    assert!(scenario.all_run(1));
    assert_eq!(scenario.nodes_sent_to(1).len(), 3);
}

#[test]
fn a_canary_that_is_scaled_down_after_it_became_unhealthy_fails_the_rollout() {
    let scenario = canary_scaled_down(ConfigEffect::KillsNode);

    assert!(scenario.all_run(0));
    assert_eq!(scenario.nodes_sent_to(1).len(), 1);
}

/// A pool an hour after an autoscaler began to remove its canary, which had just been updated.
fn canary_scaled_down(effect: ConfigEffect) -> Scenario {
    let mut scenario = Scenario::new(Workers {
        nodes: 3,
        budget: 1,
        policy: Some(CANARY_AND_ROLLBACK),
    });
    scenario.push(effect).wait(100);
    scenario.on_last_started_node(NodeEvent::ScaleDownLasting(1000));
    scenario.wait(HOUR);
    scenario
}

#[test]
fn a_moment_of_not_ready_restarts_the_soak_and_a_restart_of_the_controller_does_not() {
    let mut scenario = Scenario::new(Workers {
        nodes: 2,
        budget: 2,
        policy: Some(CANARY_AND_ROLLBACK),
    });
    scenario.push(ConfigEffect::Good).wait(300);

    // This ends ten seconds before a whole soak has passed since the canary was NotReady.
    scenario.on_last_started_node(NodeEvent::NotReadyFor(1));
    scenario.wait(200);
    scenario.apply(Event::RestartController).wait(SOAK - 210);
    assert_eq!(scenario.state(), "Soaking");
    assert_eq!(scenario.nodes_sent_to(1), ["node-0"]);

    scenario.wait(20);
    assert_eq!(scenario.nodes_sent_to(1), ["node-0", "node-1"]);
}
