//! What follows when a refresh fails.

use super::scenario::{CANARY_AND_ROLLBACK, HOUR, MINUTE, ROLLBACK, Scenario, Workers};
use crate::api::ConfigEffect::{FailsUpdate, Good, KillsNode};
use crate::api::PoolName::Worker;
use crate::api::{ConfigEffect, PolicySpec};
use crate::story::{Event, NodeEvent};

const CANARY_AND_HALT: PolicySpec = PolicySpec {
    rolls_back: false,
    ..CANARY_AND_ROLLBACK
};

/// A pool that could be rolled back from config 1 to config 0.
fn pool_with_history(policy: Option<PolicySpec>) -> Scenario {
    let mut scenario = Scenario::new(Workers {
        nodes: 4,
        budget: 2,
        policy,
    });
    scenario.push(Good).wait(HOUR);
    scenario
}

/// That pool, after the refresh of node 0 has failed and nodes 1 and 2 have asked for theirs.
fn halted_pool(policy: Option<PolicySpec>, effect: ConfigEffect) -> Scenario {
    let mut scenario = pool_with_history(policy);
    scenario.relabel(0, effect).wait(HOUR);
    scenario.relabel(1, Good).relabel(2, Good).wait(HOUR);

    assert_eq!(scenario.state(), "Halted");
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0"]);
    scenario
}

#[test]
fn a_failed_refresh_halts_the_others_and_is_not_held_against_the_config() {
    for policy in [None, Some(ROLLBACK), Some(CANARY_AND_ROLLBACK)] {
        for effect in [FailsUpdate, KillsNode] {
            let before = pool_with_history(policy).record();

            let after = halted_pool(policy, effect).record();

            for field in ["target", "rollout", "history", "rejected", "rollback"] {
                assert_eq!(after[field], before[field]);
            }
        }
    }
}

#[test]
fn the_pool_goes_on_when_the_labels_of_the_failed_node_are_put_right() {
    for effect in [FailsUpdate, KillsNode] {
        let mut scenario = halted_pool(Some(CANARY_AND_ROLLBACK), effect);
        scenario.apply(Event::RestartController).wait(MINUTE);
        assert_eq!(scenario.state(), "Halted");

        scenario.on_node(0, NodeEvent::RestoreOutput).wait(HOUR);

        assert!(scenario.all_run(1));
        assert_eq!(scenario.state(), "Done");
    }
}

#[test]
fn a_canary_whose_own_change_is_undone_proves_nothing_for_the_rest() {
    // The last case undoes the change before `nodeTimeout` has made a failure of it.
    for (effect, delay) in [(FailsUpdate, HOUR), (KillsNode, HOUR), (KillsNode, 200)] {
        let mut scenario = pool_with_history(Some(CANARY_AND_ROLLBACK));
        scenario.relabel_all(effect).wait(delay);

        scenario.on_node(0, NodeEvent::RestoreOutput).wait(HOUR);

        let mut others = scenario.nodes_started_in_rounds();
        others.retain(|name| *name != "node-0");
        assert_eq!(others, ["node-2"]);
        assert_eq!(scenario.state(), "Halted");
    }
}

#[test]
fn a_retry_gives_the_failed_node_another_refresh() {
    let mut scenario = halted_pool(Some(ROLLBACK), FailsUpdate);

    scenario.on_node(0, NodeEvent::Retry).wait(10);

    assert_eq!(
        scenario.nodes_started_in_rounds()[..2],
        ["node-0", "node-0"]
    );
    assert!(scenario.node(0).is_updating());
}

#[test]
fn a_new_config_reaches_the_failed_node_first() {
    let mut scenario = pool_with_history(Some(CANARY_AND_ROLLBACK));
    scenario.relabel(3, FailsUpdate).wait(HOUR);
    assert_eq!(scenario.state(), "Halted");

    // The new config has a template that copes with the label.
    scenario.push(Good).wait(10);
    assert_eq!(scenario.nodes_sent_to(2), ["node-3"]);
    scenario.relabel(3, Good).wait(HOUR);

    assert!(scenario.all_run(2));
}

#[test]
fn a_refresh_that_fails_again_while_its_config_is_rolled_out_anew_rejects_nothing() {
    let mut scenario = pool_with_history(Some(ROLLBACK));
    scenario.relabel(0, FailsUpdate).wait(HOUR);
    scenario.on_node(0, NodeEvent::AddHoldLabel);
    scenario.push(Good).wait(HOUR);
    scenario.apply(Event::UndoPush(Worker)).wait(HOUR);
    assert_eq!(scenario.record()["rollout"]["cause"], "Change");

    scenario.on_node(0, NodeEvent::RemoveHoldLabel);
    scenario.on_node(0, NodeEvent::Retry).wait(HOUR);

    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0", "node-0"]);
    assert!(scenario.node(0).has_failed());
    assert!(scenario.record()["rejected"].is_null());
}

#[test]
fn a_node_that_its_labels_hurt_in_a_rollout_is_repaired_when_they_are_put_right() {
    let mut scenario = pool_with_history(Some(CANARY_AND_HALT));
    scenario.apply(Event::Pause(Worker));
    scenario.relabel(0, KillsNode).push(Good).wait(MINUTE);
    scenario.apply(Event::Resume(Worker)).wait(HOUR);
    assert_eq!(scenario.state(), "Halted");

    scenario.on_node(0, NodeEvent::RestoreOutput).wait(HOUR);

    assert!(scenario.all_run(2));
}

#[test]
fn a_refresh_does_not_clear_a_config_that_has_hurt_the_node() {
    let mut scenario = pool_with_history(Some(CANARY_AND_HALT));
    scenario.push(KillsNode).wait(HOUR);

    scenario.relabel_all(Good).wait(HOUR);

    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0"]);
    assert_eq!(scenario.nodes_sent_to(2), ["node-0"]);
    assert_eq!(scenario.state(), "Halted");
}

#[test]
fn two_refreshed_nodes_that_vanish_unhealthy_halt_the_rest_until_a_retry() {
    let mut scenario = pool_with_history(Some(CANARY_AND_ROLLBACK));
    scenario.relabel_all(KillsNode).wait(HOUR);

    for _ in 0..3 {
        scenario.apply(Event::ReplaceNotReadyNodes).wait(HOUR);
    }
    assert_eq!(scenario.state(), "Halted");
    assert_eq!(scenario.nodes_started_in_rounds().len(), 2);

    scenario.apply(Event::Retry(Worker)).wait(100);
    assert_eq!(scenario.nodes_started_in_rounds().len(), 3);
}

#[test]
fn vanished_nodes_halt_the_refreshes_of_a_pool_without_a_policy_too() {
    let mut scenario = pool_with_history(None);
    scenario.relabel_all(KillsNode).wait(200);

    scenario.apply(Event::ReplaceNotReadyNodes).wait(HOUR);

    assert_eq!(scenario.state(), "Halted");
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0", "node-2"]);
}
