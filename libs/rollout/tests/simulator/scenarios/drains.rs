//! Cordons, and drains that take long.

use super::scenario::{CANARY_AND_ROLLBACK, HOUR, MINUTE, Scenario, Workers};
use crate::api::{ConfigEffect, PolicySpec, SETTLE};
use crate::story::NodeEvent;

#[test]
fn only_our_own_cordon_is_lifted_and_one_that_is_lifted_during_a_drain_comes_back() {
    let mut scenario = Scenario::new(Workers {
        nodes: 2,
        budget: 2,
        policy: None,
    });
    scenario.on_node(0, NodeEvent::BlockDrainFor(100));
    scenario.push(ConfigEffect::Good).wait(SETTLE + 1);

    scenario.on_node(1, NodeEvent::Cordon).wait(10);
    scenario.on_node(0, NodeEvent::Uncordon).wait(10);
    assert!(scenario.node(0).cordoned);

    scenario.wait(HOUR);
    assert!(scenario.all_run(1));
    assert!(!scenario.node(0).cordoned);
    assert!(scenario.node(1).cordoned);
}

#[test]
fn the_only_node_of_a_cluster_is_not_cordoned() {
    let mut scenario = Scenario::new(Workers {
        nodes: 1,
        budget: 1,
        policy: None,
    });

    scenario.push(ConfigEffect::Good).wait(30);
    assert!(!scenario.node(0).is_healthy(), "the node is rebooting");
    assert!(!scenario.node(0).cordoned);

    scenario.wait(HOUR);
    assert!(scenario.all_run(1));
}

#[test]
fn time_spent_waiting_for_admission_counts_against_no_node() {
    let mut scenario = Scenario::new(Workers {
        nodes: 2,
        budget: 1,
        policy: Some(CANARY_AND_ROLLBACK),
    });
    scenario.push(ConfigEffect::Good).wait(SETTLE + 1);

    scenario.on_node(1, NodeEvent::Cordon).wait(2 * HOUR);
    assert!(scenario.node(0).awaits_admission());

    scenario.on_node(1, NodeEvent::Uncordon).wait(HOUR);
    assert!(scenario.all_run(1));
}

#[test]
fn a_drain_that_the_policy_allows_fails_nothing() {
    let mut scenario = overdue_drain(90 * MINUTE);

    scenario.wait(4 * HOUR);

    assert!(scenario.all_run(1));
}

#[test]
fn a_drain_that_outlasts_the_timeout_of_the_policy_is_rolled_back() {
    let mut scenario = overdue_drain(3 * HOUR);

    scenario.wait(4 * HOUR);

    assert!(scenario.all_run(0));
}

#[test]
fn a_drain_that_is_admitted_again_after_an_hour_fails_nothing() {
    let mut scenario = overdue_drain(90 * MINUTE);

    scenario.on_node(0, NodeEvent::Uncordon).wait(HOUR);

    assert!(scenario.all_run(1));
}

/// A pool that is 80 minutes into the drain of its canary, under a policy that allows two hours.
fn overdue_drain(blocked_for: i64) -> Scenario {
    let mut scenario = Scenario::new(Workers {
        nodes: 2,
        budget: 1,
        policy: Some(PolicySpec {
            has_drain_timeout: true,
            ..CANARY_AND_ROLLBACK
        }),
    });
    scenario.on_node(0, NodeEvent::BlockDrainFor(blocked_for));
    scenario.push(ConfigEffect::Good).wait(80 * MINUTE);
    assert!(
        scenario.node(0).has_failed(),
        "the daemon reports the drain after an hour"
    );
    scenario
}
