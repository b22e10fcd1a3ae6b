//! When the nodes that ask for a refresh get their turns.

use mco_rollout::{Cluster, RenderOutcome};

use super::scenario::{CANARY_AND_ROLLBACK, HOUR, MINUTE, ROLLBACK, Scenario, Workers};
use crate::api::ConfigEffect::{ClosesHealthGate, FailsUpdate, Good};
use crate::api::PoolName::Worker;
use crate::api::{PolicySpec, SOAK, UpdateKind};
use crate::story::{Event, NodeEvent, ObjectKind};

fn four_workers(budget: usize, policy: Option<PolicySpec>) -> Scenario {
    Scenario::new(Workers {
        nodes: 4,
        budget,
        policy,
    })
}

#[test]
fn a_canary_refreshes_and_soaks_before_the_rest_and_the_record_ends_as_it_began() {
    let mut scenario = four_workers(4, Some(CANARY_AND_ROLLBACK));
    let mut record = scenario.record();

    scenario.relabel_all(Good).wait(SOAK);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0"]);
    assert_eq!(scenario.state(), "Soaking");
    let waiting = "Waiting for a refresh: node-2, node-1, node-3";
    assert!(scenario.message().ends_with(waiting));
    assert!(scenario.node(0).is_protected());

    scenario.wait(HOUR);
    assert_eq!(
        scenario.nodes_started_in_rounds(),
        ["node-0", "node-2", "node-1", "node-3"]
    );
    assert!(scenario.all_run(0));
    assert_eq!(scenario.state(), "Done");
    record["serial"] = scenario.record()["serial"].clone();
    assert_eq!(scenario.record(), record);
}

#[test]
fn refreshes_keep_to_the_budget_also_while_the_cache_is_stale() {
    let mut scenario = four_workers(2, None);
    scenario.apply(Event::Pause(Worker));
    scenario.relabel_all(Good).wait(MINUTE);

    scenario.apply(Event::StaleNodesFor(9));
    scenario.apply(Event::Resume(Worker)).wait(30);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0", "node-2"]);
    assert_eq!(scenario.state(), "Updating");

    scenario.wait(HOUR);
    assert!(scenario.all_run(0));
}

#[test]
fn a_pause_a_freeze_a_closed_gate_and_the_hold_label_each_keep_a_refresh_waiting() {
    let frozen = PolicySpec {
        is_frozen: true,
        ..ROLLBACK
    };
    let gated = PolicySpec {
        has_health_gate: true,
        ..ROLLBACK
    };
    let mut scenario = four_workers(1, Some(ROLLBACK));
    let configs = &mut scenario.world_mut().api.configs;
    configs.get_mut(&Worker.config(0)).unwrap().effect = ClosesHealthGate;

    scenario.apply(Event::Pause(Worker));
    scenario.relabel(1, Good).wait(HOUR);
    assert_eq!(scenario.state(), "Paused");

    scenario.apply(Event::SetPolicy(Worker, Some(frozen)));
    scenario.apply(Event::Resume(Worker)).wait(HOUR);
    assert_eq!(scenario.state(), "Frozen");

    scenario
        .apply(Event::SetPolicy(Worker, Some(gated)))
        .wait(HOUR);
    assert_eq!(scenario.state(), "GateClosed");

    scenario.on_node(1, NodeEvent::AddHoldLabel);
    scenario.apply(Event::SetPolicy(Worker, None)).wait(HOUR);
    assert_eq!(scenario.state(), "Held");
    assert!(scenario.nodes_started_in_rounds().is_empty());

    scenario.on_node(1, NodeEvent::RemoveHoldLabel).wait(HOUR);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-1"]);
}

#[test]
fn a_closed_version_gate_keeps_a_refresh_waiting_also_in_a_pool_that_was_rolled_back() {
    let mut scenario = four_workers(1, Some(ROLLBACK));
    scenario.push(FailsUpdate).wait(HOUR);
    assert_eq!(scenario.state(), "RolledBack");
    scenario.apply(Event::Pause(Worker));
    scenario.relabel(1, Good).wait(MINUTE);
    scenario.apply(Event::Resume(Worker));

    let world = scenario.world();
    let mut controller = world.controller.clone();
    controller.sync_caches(&world.api);
    let open = controller.decide(&world.api);
    let closed = controller.with_cluster(&world.api, decide_with_closed_version_gate);

    assert_eq!(open.pools["worker"].writes.len(), 1);
    assert_eq!(closed.pools["worker"].writes, []);
    let message = &closed.pools["worker"].status.message;
    assert_eq!(message, "Versions differ. Waiting for a refresh: node-1");
}

fn decide_with_closed_version_gate(cluster: &Cluster) -> mco_rollout::Decision {
    let mut pools = cluster.pools.to_vec();
    for pool in &mut pools {
        pool.render_outcome = RenderOutcome::VersionGateClosed {
            message: "Versions differ".into(),
            matching: None,
        };
    }
    mco_rollout::decide(&Cluster {
        pools: &pools,
        ..*cluster
    })
}

#[test]
fn the_canary_matches_the_selector_unless_no_node_that_asks_does() {
    let policy = PolicySpec {
        has_canary_selector: true,
        ..CANARY_AND_ROLLBACK
    };
    let mut scenario = four_workers(4, Some(policy));

    scenario.relabel(0, Good).relabel(3, Good).wait(HOUR);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-3", "node-0"]);

    scenario.relabel(0, Good).relabel(2, Good).wait(SOAK);
    assert_eq!(scenario.nodes_started_in_rounds()[2..], ["node-0"]);
    scenario.wait(HOUR);
    assert!(scenario.all_run(0));
}

#[test]
fn nodes_that_ask_moments_apart_share_a_canary() {
    let mut scenario = four_workers(4, Some(CANARY_AND_ROLLBACK));
    let quick_change = NodeEvent::ChangeOutput(Good, UpdateKind::Restart);
    for index in 0..4 {
        scenario.on_node(index, quick_change).wait(6);
    }
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0"]);

    scenario.wait(SOAK);
    assert!(scenario.all_run(0));
}

#[test]
fn nodes_that_ask_during_the_soak_of_an_earlier_batch_get_a_canary_of_their_own() {
    let mut scenario = four_workers(4, Some(CANARY_AND_ROLLBACK));
    scenario.relabel(0, Good).relabel(2, Good).wait(SOAK);

    scenario.relabel(1, Good).relabel(3, Good).wait(SOAK);
    assert_eq!(
        scenario.nodes_started_in_rounds(),
        ["node-0", "node-2", "node-1"]
    );
    assert_eq!(scenario.state(), "Soaking");

    scenario.wait(HOUR);
    assert!(scenario.all_run(0));
}

#[test]
fn a_canary_that_asks_again_after_its_soak_goes_first_again() {
    let mut scenario = four_workers(1, Some(CANARY_AND_ROLLBACK));
    scenario.relabel_all(Good).wait(SOAK + 90);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0", "node-2"]);

    scenario.relabel_all(Good).wait(SOAK);

    assert_eq!(
        scenario.nodes_started_in_rounds(),
        ["node-0", "node-2", "node-0"]
    );
    assert_eq!(scenario.state(), "Soaking");
}

#[test]
fn a_large_batch_is_split_so_that_the_record_stays_small() {
    let mut scenario = Scenario::new(Workers {
        nodes: 203,
        budget: 203,
        policy: Some(CANARY_AND_ROLLBACK),
    });
    let relabel = Event::ChangeAllOutputs(Worker, Good, UpdateKind::Restart);

    scenario.apply(relabel).wait(SOAK + MINUTE);
    let first_round_and_next_canary = scenario.nodes_started_in_rounds().len();
    assert!((201..203).contains(&first_round_and_next_canary));

    scenario.wait(SOAK);
    assert!(scenario.all_run(0));
}

#[test]
fn a_restart_of_the_controller_or_a_recreated_policy_neither_ends_nor_restarts_the_soak() {
    let mut scenario = four_workers(4, Some(CANARY_AND_ROLLBACK));
    scenario.relabel_all(Good).wait(200);

    scenario.apply(Event::RestartController).wait(50);
    scenario.apply(Event::Recreate(ObjectKind::RolloutPolicy, Worker));
    scenario.apply(Event::ReplacePool(Worker)).wait(100);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0"]);

    scenario.wait(30);
    assert_eq!(scenario.nodes_started_in_rounds().len(), 4);
}

#[test]
fn a_new_config_takes_the_place_of_the_refreshes_that_wait() {
    let mut scenario = four_workers(1, Some(CANARY_AND_ROLLBACK));
    scenario.relabel_all(Good).wait(200);

    scenario.push(Good).wait(HOUR);

    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0"]);
    assert_eq!(scenario.nodes_sent_to(1).len(), 4);
    assert!(scenario.all_run(1));
}

#[test]
fn the_start_that_brings_a_new_config_also_grants_the_request() {
    let mut scenario = four_workers(1, None);
    scenario.apply(Event::Pause(Worker));
    scenario.relabel(0, Good).push(Good).wait(MINUTE);

    scenario.apply(Event::Resume(Worker)).wait(10);

    assert_eq!(scenario.nodes_sent_to(1), ["node-0"]);
    assert!(scenario.node(0).has_refresh_granted());
}

#[test]
fn the_canary_of_a_config_refreshes_only_when_that_rollout_is_complete() {
    let mut scenario = four_workers(4, Some(CANARY_AND_ROLLBACK));
    scenario.push(Good).wait(100);

    scenario.relabel(0, Good).wait(200);
    assert_eq!(scenario.state(), "Soaking");
    assert!(scenario.nodes_started_in_rounds().is_empty());

    scenario.wait(HOUR);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0"]);
    assert!(scenario.all_run(1));
}

#[test]
fn a_refresh_that_outlasts_its_round_lets_no_other_start_in_an_unfinished_rollout() {
    let mut scenario = four_workers(4, Some(ROLLBACK));
    scenario.on_node(0, NodeEvent::BlockDrainFor(30 * MINUTE));
    scenario.relabel(0, Good).wait(10);
    scenario.on_node(0, NodeEvent::AddHoldLabel);
    scenario.push(Good).wait(5 * MINUTE);
    scenario.apply(Event::UndoPush(Worker));
    scenario.on_node(0, NodeEvent::RemoveHoldLabel);
    scenario.wait(5 * MINUTE);

    scenario.relabel(1, Good).wait(5 * MINUTE);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0"]);

    scenario.wait(HOUR);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0", "node-1"]);
}
