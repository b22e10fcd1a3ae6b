//! Rounds of patching: who proves which version, and what follows when a patch fails.

use super::scenario::{CANARY_AND_ROLLBACK, HOUR, MINUTE, Scenario, Workers};
use crate::api::ConfigEffect::{FailsUpdate, Good, KillsNode, KillsNodeLater};
use crate::api::PoolName::Worker;
use crate::api::{ConfigEffect, PatchSpec, Platform, PolicySpec};
use crate::story::{Event, NodeEvent, Setup};

const DAY: i64 = 24 * HOUR;

const DAILY: PatchSpec = PatchSpec {
    every: DAY,
    excludes_package: false,
};

const PATCHING: PolicySpec = PolicySpec {
    patching: Some(DAILY),
    ..CANARY_AND_ROLLBACK
};

/// A pool that could be rolled back from config 1 to config 0, and that is not patched yet.
fn pool_with_release(effect: ConfigEffect) -> Scenario {
    let mut scenario = Scenario::new(Workers {
        nodes: 4,
        budget: 2,
        policy: None,
    });
    scenario.push(Good).publish(effect).wait(HOUR);
    scenario
}

fn pool_with_failed_patch(effect: ConfigEffect) -> Scenario {
    let mut scenario = pool_with_release(effect);
    scenario.set_policy(PATCHING).wait(HOUR);
    assert_eq!(scenario.state(), "Halted");
    scenario
}

#[test]
fn the_rest_get_the_version_that_the_canary_proved_and_a_newer_one_in_the_next_round() {
    let mut scenario = pool_with_release(Good);
    scenario.set_policy(PATCHING).wait(3 * MINUTE);
    assert_eq!(scenario.releases(), [1, 0, 0, 0]);
    assert_eq!(scenario.state(), "Soaking");

    scenario.publish(Good).apply(Event::RestartController);
    scenario.wait(HOUR);
    assert_eq!(scenario.releases(), [1, 1, 1, 1]);

    scenario.wait(DAY);
    assert_eq!(scenario.releases(), [2, 2, 2, 2]);
}

#[test]
fn a_round_with_nothing_to_install_drains_no_node() {
    let mut scenario = pool_with_release(Good);
    scenario.set_policy(PATCHING).wait(HOUR);
    let drains_before = scenario.drains();

    scenario.wait(DAY);

    assert_eq!(scenario.nodes_started_in_rounds().len(), 8);
    assert_eq!(scenario.drains(), drains_before);
}

#[test]
fn each_platform_has_its_own_prover_and_a_host_without_one_is_named_and_skipped() {
    let mut scenario = pool_with_release(Good);
    scenario.on_node(1, NodeEvent::SetPlatform(Platform::Fedora));
    scenario.on_node(2, NodeEvent::SetPlatform(Platform::Image));
    scenario.on_node(3, NodeEvent::SetPlatform(Platform::Fedora));

    scenario.set_policy(PATCHING).wait(HOUR);

    assert_eq!(scenario.releases(), [1, 1, 0, 1]);
    let provers = &scenario.record()["patching"]["provers"];
    assert_eq!(provers["debian"]["node"], "node-0");
    assert_eq!(provers["fedora"]["node"], "node-1");
    assert_eq!(scenario.state(), "Done");
    assert!(scenario.message().ends_with("neither apt nor dnf: node-2"));
}

#[test]
fn a_node_that_was_held_gets_its_rounds_version_later() {
    let mut scenario = pool_with_release(Good);
    scenario.on_node(3, NodeEvent::AddHoldLabel);
    scenario.set_policy(PATCHING).wait(HOUR);
    assert_eq!(scenario.releases(), [1, 1, 1, 0]);

    scenario.publish(FailsUpdate);
    scenario.on_node(3, NodeEvent::RemoveHoldLabel).wait(HOUR);

    assert_eq!(scenario.releases(), [1, 1, 1, 1]);
}

#[test]
fn a_broken_patch_stops_at_the_canary_and_is_not_held_against_the_config() {
    for effect in [FailsUpdate, KillsNode, KillsNodeLater] {
        let before = pool_with_release(effect).record();

        let mut scenario = pool_with_failed_patch(effect);
        scenario.apply(Event::RestartController).wait(3 * DAY);

        let mut started = scenario.nodes_started_in_rounds();
        started.dedup();
        assert_eq!(started, ["node-0"]);
        for field in ["target", "rollout", "history", "rejected", "rollback"] {
            assert_eq!(scenario.record()[field], before[field]);
        }
    }
}

#[test]
fn a_mended_release_reaches_the_pool_after_a_retry_or_with_the_next_round() {
    for is_retried in [true, false] {
        let mut scenario = pool_with_failed_patch(FailsUpdate);
        scenario.publish(Good);

        if is_retried {
            scenario.on_node(0, NodeEvent::Retry).wait(HOUR);
        } else {
            scenario.wait(DAY);
        }

        assert_eq!(scenario.releases(), [2, 2, 2, 2]);
        assert_eq!(scenario.state(), "Done");
    }
}

#[test]
fn excluding_the_package_or_ending_the_patching_returns_the_failed_node_to_service() {
    let excluding = PatchSpec {
        excludes_package: true,
        ..DAILY
    };
    for patching in [Some(excluding), None] {
        let mut scenario = pool_with_failed_patch(FailsUpdate);

        scenario.set_policy(PolicySpec {
            patching,
            ..PATCHING
        });
        scenario.wait(HOUR);

        assert!(scenario.all_run(1) && !scenario.node(0).cordoned);
        assert_eq!(scenario.releases(), [0, 0, 0, 0]);
        assert_eq!(scenario.state(), "Done");
    }
}

#[test]
fn a_patch_that_fails_along_with_a_new_config_rolls_that_config_back() {
    let mut scenario = pool_with_release(FailsUpdate);

    scenario.set_policy(PATCHING).push(Good).wait(HOUR);

    assert_eq!(scenario.record()["rejected"][0]["config"], Worker.config(2));
    assert_eq!(scenario.nodes_sent_to(2), ["node-0"]);
    assert_eq!(scenario.releases(), [0, 0, 0, 0]);
}

#[test]
fn a_patch_that_is_known_to_fail_is_left_out_of_the_turns_for_a_new_config() {
    let mut scenario = pool_with_failed_patch(FailsUpdate);

    scenario.push(Good).wait(2 * HOUR);

    assert_eq!(scenario.record()["history"][0]["config"], Worker.config(2));
    assert!(scenario.record()["rejected"].is_null());
}

#[test]
fn a_deadly_patch_stops_after_two_provers_although_each_dead_node_is_replaced() {
    let mut scenario = pool_with_release(KillsNode);
    scenario.set_policy(PATCHING).wait(HOUR);

    for _ in 0..6 {
        scenario.apply(Event::ReplaceNotReadyNodes).wait(DAY);
    }

    assert_eq!(scenario.releases().iter().sum::<usize>(), 2);
    assert_eq!(scenario.state(), "Halted");
}

/// A pool of one node, whose patch has just killed it. The control plane is there so that the node
/// is not the cluster's only one.
fn lone_node_killed_by_patch() -> Scenario {
    let mut scenario = Scenario::with_setup(&Setup {
        masters: 1,
        workers: 1,
        budget: 1,
        policy: None,
    });
    scenario.push(Good).publish(KillsNode).wait(HOUR);
    scenario.set_policy(PATCHING).wait(HOUR);
    assert_eq!(scenario.nodes_started_in_rounds().len(), 1);
    scenario
}

/// Deletes the pool's only node, and lets another join this many seconds later.
fn replace_lone_node(scenario: &mut Scenario, gap: i64) {
    scenario.on_node(1, NodeEvent::Delete).wait(gap);
    scenario.apply(Event::Join(Worker)).wait(2 * HOUR);
}

#[test]
fn a_deadly_patch_stops_after_two_nodes_although_no_other_node_waits_for_it() {
    // With the longer gap, a new round of patching begins while the pool is empty.
    for gap in [MINUTE, 2 * DAY] {
        let mut scenario = lone_node_killed_by_patch();

        replace_lone_node(&mut scenario, gap);
        scenario.apply(Event::RestartController).wait(MINUTE);
        replace_lone_node(&mut scenario, gap);
        scenario.wait(3 * DAY);

        // The hosts are the control plane's, the two that were killed, and the last replacement.
        assert_eq!(scenario.releases(), [0, 1, 1, 0]);
        assert_eq!(scenario.state(), "Halted");
        assert!(scenario.message().contains("kubectl mco retry worker"));

        scenario.publish(Good).apply(Event::Retry(Worker));
        scenario.wait(HOUR);
        assert_eq!(scenario.releases(), [0, 1, 1, 2]);
        assert_eq!(scenario.state(), "Done");
    }
}

#[test]
fn a_lost_node_no_longer_counts_after_a_round_of_patching_that_went_well() {
    let mut scenario = lone_node_killed_by_patch();
    scenario.publish(Good);
    replace_lone_node(&mut scenario, MINUTE);
    assert_eq!(scenario.releases(), [0, 1, 2]);

    scenario.publish(KillsNode).wait(DAY);
    assert_eq!(scenario.releases(), [0, 1, 3]);
    scenario.publish(Good);
    replace_lone_node(&mut scenario, MINUTE);

    assert_eq!(scenario.releases(), [0, 1, 3, 4]);
    assert_eq!(scenario.state(), "Done");
}

#[test]
fn a_patch_that_has_killed_the_only_node_is_left_out_of_its_replacements_new_config() {
    let mut scenario = lone_node_killed_by_patch();
    scenario.apply(Event::Pause(Worker));
    replace_lone_node(&mut scenario, MINUTE);

    scenario.push(Good).apply(Event::Resume(Worker));
    scenario.wait(2 * HOUR);

    assert_eq!(scenario.record()["history"][0]["config"], Worker.config(2));
    assert!(scenario.record()["rejected"].is_null());
}
