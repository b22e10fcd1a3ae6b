//! The budget over all pools, the pause between nodes, and causes that are due together.

use fastrand::Rng;

use super::scenario::{HOUR, MINUTE, ROLLBACK, Scenario, Workers};
use crate::api::ConfigEffect::Good;
use crate::api::PoolName::{Master, Worker};
use crate::api::{PAUSE, PatchSpec, Platform, PolicySpec};
use crate::os::Signal;
use crate::story::{Event, NodeEvent, Setup};

/// Nodes 0 to 2 are masters, and 3 to 6 are workers. Only one of them may be down at a time.
fn two_pools_with_one_budget() -> Scenario {
    let mut scenario = Scenario::with_setup(&Setup {
        masters: 3,
        workers: 4,
        budget: 3,
        policy: None,
    });
    scenario
        .apply(Event::SetClusterBudget(Some(1)))
        .wait(MINUTE);
    scenario
}

#[test]
fn pools_that_wait_for_the_clusters_budget_take_it_in_turns() {
    let mut scenario = two_pools_with_one_budget();
    scenario.apply(Event::AllNodes(Master, NodeEvent::RequestReboot));

    scenario.push(Good).wait(HOUR);

    let world = scenario.world();
    let roles: Vec<_> = (world.drains.iter())
        .map(|name| world.api.nodes[name].role)
        .collect();
    assert_eq!(
        roles,
        [Master, Worker, Master, Worker, Master, Worker, Worker]
    );
}

#[test]
fn a_node_that_is_down_in_another_pool_uses_the_clusters_budget_and_is_named() {
    let mut scenario = two_pools_with_one_budget();
    scenario.on_node(0, NodeEvent::Cordon);

    scenario.push(Good).wait(HOUR);
    assert!(scenario.nodes_sent_to(1).is_empty());
    assert!(scenario.message().ends_with("These nodes use it: node-0"));

    scenario.on_node(0, NodeEvent::Uncordon).wait(HOUR);
    assert!(scenario.all_run(1));
}

#[test]
fn a_paused_pool_reserves_none_of_the_clusters_budget() {
    let mut scenario = two_pools_with_one_budget();
    scenario.apply(Event::Pause(Master));
    scenario.apply(Event::AllNodes(Master, NodeEvent::RequestReboot));

    scenario.push(Good).wait(HOUR);

    assert_eq!(scenario.reboots(), [0, 0, 0, 1, 1, 1, 1]);
}

#[test]
fn a_dead_node_that_uses_up_the_clusters_budget_gets_the_config_that_may_mend_it() {
    let mut scenario = two_pools_with_one_budget();
    scenario.push(Good).wait(HOUR);
    scenario.on_node(3, NodeEvent::Die).wait(HOUR);

    // The pool's own budget has room for other nodes to try the config first.
    scenario.push(Good).wait(MINUTE);

    assert_eq!(scenario.nodes_sent_to(2), ["node-3"]);
}

fn pool_with_pause() -> Scenario {
    let mut scenario = Scenario::new(Workers {
        nodes: 3,
        budget: 1,
        policy: Some(PolicySpec {
            has_pause: true,
            ..ROLLBACK
        }),
    });
    scenario.wait(MINUTE);
    scenario
}

#[test]
fn a_pause_follows_each_turn_and_outlasts_a_restart_of_the_controller() {
    let mut scenario = pool_with_pause();
    scenario.push(Good).wait(2 * MINUTE);
    assert_eq!(scenario.state(), "BetweenNodes");

    scenario.apply(Event::RestartController).wait(HOUR);

    let starts = &scenario.world().starts;
    assert_eq!(starts.len(), 3);
    for pair in starts.windows(2) {
        let turn_without_pause = pair[1].time - pair[0].time - PAUSE;
        assert!((MINUTE..MINUTE + 10).contains(&turn_without_pause));
    }
}

#[test]
fn a_pause_follows_a_turn_that_ends_just_as_a_finished_node_is_deleted() {
    let mut scenario = pool_with_pause();
    scenario.push(Good);
    while scenario.nodes_sent_to(1).len() < 2 {
        scenario.wait(1);
    }
    scenario.wait(MINUTE - 3);

    // The controller learns of both at once.
    scenario.apply(Event::StaleNodesFor(9));
    scenario.on_node(0, NodeEvent::Delete).wait(MINUTE);

    assert_eq!(scenario.state(), "BetweenNodes");
    assert_eq!(scenario.nodes_sent_to(1).len(), 2);
}

#[test]
fn an_undo_makes_no_pause() {
    let mut scenario = pool_with_pause();
    scenario.push(Good).wait(5 * MINUTE);
    assert_eq!(scenario.nodes_sent_to(1).len(), 2);

    scenario.apply(Event::UndoPush(Worker)).wait(3 * MINUTE);

    assert!(scenario.all_run(0));
}

#[test]
fn four_causes_that_are_due_together_cost_each_node_one_drain_and_one_reboot() {
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let nodes = rng.usize(2..8);
        let mut scenario = Scenario::new(Workers {
            nodes,
            budget: rng.usize(1..4),
            policy: None,
        });
        scenario.apply(Event::SetClusterBudget(rng.bool().then_some(2)));
        for _ in 0..rng.usize(..3) {
            let event = NodeEvent::SetPlatform(Platform::Fedora);
            scenario.on_node(rng.usize(..nodes), event);
        }

        scenario.set_policy(policy_with_all_causes(&mut rng));
        scenario.on_all_nodes(NodeEvent::SetSignal(Signal::Ordinary));
        scenario.on_all_nodes(NodeEvent::RequestReboot);
        scenario.publish(Good).push(Good).wait(5 * HOUR);

        let once = vec![1; nodes];
        let log = &scenario.world().log;
        assert_eq!(scenario.drains(), once, "seed {seed}\n{log}");
        assert_eq!(scenario.reboots(), once, "seed {seed}\n{log}");
        assert_eq!(scenario.releases(), once, "seed {seed}\n{log}");
        assert!(scenario.all_run(1));
    }
}

fn policy_with_all_causes(rng: &mut Rng) -> PolicySpec {
    let canaries = rng.usize(..4);
    PolicySpec {
        canaries,
        has_canary_selector: canaries > 0 && rng.bool(),
        has_health_gate: rng.bool(),
        one_zone_at_a_time: rng.bool(),
        has_pause: rng.bool(),
        reboots_when_required: true,
        patching: Some(PatchSpec {
            every: 168 * HOUR,
            excludes_package: false,
        }),
        ..ROLLBACK
    }
}
