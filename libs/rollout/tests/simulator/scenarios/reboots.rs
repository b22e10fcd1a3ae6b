//! Reboots that an OS or an administrator asks for.

use serde_json::{Value, json};

use super::scenario::{CANARY_AND_ROLLBACK, HOUR, MINUTE, ROLLBACK, Scenario, Workers};
use crate::api::ConfigEffect::Good;
use crate::api::PoolName::Worker;
use crate::api::{PolicySpec, UpdateKind, annotation};
use crate::os::Signal;
use crate::story::{Event, NodeEvent};

const REBOOTS: PolicySpec = PolicySpec {
    reboots_when_required: true,
    ..ROLLBACK
};

fn three_workers(policy: Option<PolicySpec>) -> Scenario {
    Scenario::new(Workers {
        nodes: 3,
        budget: 1,
        policy,
    })
}

#[test]
fn without_the_new_fields_neither_a_signal_nor_a_release_disturbs_a_node() {
    for policy in [None, Some(CANARY_AND_ROLLBACK)] {
        let mut scenario = three_workers(policy);
        scenario.on_all_nodes(NodeEvent::SetSignal(Signal::Ordinary));
        scenario.publish(Good).wait(HOUR);

        // Not even a turn for another cause carries a task.
        scenario.apply(Event::Push {
            pool: Worker,
            effect: Good,
            update: UpdateKind::Restart,
        });
        scenario.wait(HOUR);

        assert!(scenario.all_run(1));
        assert_eq!(scenario.drains(), [0, 0, 0]);
        assert_eq!(scenario.reboots(), [0, 0, 0]);
        assert_eq!(scenario.releases(), [0, 0, 0]);
    }
}

#[test]
fn only_the_nodes_with_a_signal_reboot_and_one_that_survives_causes_no_loop() {
    let mut scenario = three_workers(Some(REBOOTS));
    scenario.on_node(0, NodeEvent::SetSignal(Signal::Ordinary));
    scenario.on_node(1, NodeEvent::SetSignal(Signal::Stubborn));

    scenario.wait(10);
    assert!(scenario.message().contains("(required reboot)"));
    scenario.wait(24 * HOUR);

    assert_eq!(scenario.reboots(), [1, 1, 0]);
    assert_eq!(scenario.state(), "Done");
}

#[test]
fn a_request_needs_no_policy_and_is_served_once() {
    let mut scenario = three_workers(None);

    scenario.on_all_nodes(NodeEvent::RequestReboot).wait(HOUR);

    assert_eq!(scenario.reboots(), [1, 1, 1]);
    assert!(scenario.all_run(0));
}

#[test]
fn a_request_that_is_withdrawn_during_its_drain_reboots_nothing() {
    let mut scenario = three_workers(None);
    scenario.on_node(0, NodeEvent::BlockDrainFor(HOUR));
    scenario.on_all_nodes(NodeEvent::RequestReboot).wait(MINUTE);
    assert!(scenario.node(0).cordoned);

    scenario.on_all_nodes(NodeEvent::CancelReboot).wait(MINUTE);

    assert!(!scenario.node(0).cordoned);
    assert_eq!(scenario.reboots(), [0, 0, 0]);
    assert_eq!(scenario.state(), "Done");
}

#[test]
fn an_old_daemon_gets_no_tasks_and_its_request_waits_for_the_upgrade() {
    let mut scenario = three_workers(None);
    scenario.on_node(0, NodeEvent::UseOldDaemon);
    scenario.on_all_nodes(NodeEvent::RequestReboot).wait(HOUR);
    assert_eq!(scenario.reboots(), [0, 1, 1]);
    assert!(scenario.message().contains("daemon is too old"));

    scenario.on_node(0, NodeEvent::UpgradeDaemon).wait(HOUR);

    assert_eq!(scenario.reboots(), [1, 1, 1]);
}

#[test]
fn a_failed_reboot_halts_its_round_and_rejects_no_config() {
    let mut scenario = three_workers(Some(REBOOTS));
    scenario.apply(Event::SetBudget(Worker, 2));
    scenario.push(Good).wait(HOUR);
    scenario.on_node(0, NodeEvent::FailTasks);
    scenario.on_node(0, NodeEvent::RequestReboot).wait(HOUR);

    scenario.on_node(1, NodeEvent::RequestReboot).wait(HOUR);
    assert_eq!(scenario.state(), "Halted");
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0"]);
    assert!(scenario.record()["rejected"].is_null());

    scenario.on_node(0, NodeEvent::CancelReboot).wait(HOUR);
    assert_eq!(scenario.nodes_started_in_rounds(), ["node-0", "node-1"]);
    assert!(scenario.all_run(1));
}

#[test]
fn a_hook_that_fails_holds_its_node_undrained_and_the_pool_says_why() {
    let mut scenario = three_workers(None);
    scenario.on_node(0, NodeEvent::FailHookFor(HOUR));

    scenario.on_all_nodes(NodeEvent::RequestReboot).wait(MINUTE);
    assert_eq!(scenario.state(), "Blocked");
    assert!(scenario.message().contains("the hook flush has failed"));

    // The wait counts towards `nodeTimeout`.
    scenario.wait(45 * MINUTE);
    assert_eq!(scenario.state(), "Halted");
    assert!(scenario.message().contains("the hook flush has failed"));
    assert_eq!(scenario.drains(), [0, 0, 0]);

    scenario.wait(HOUR);
    assert_eq!(scenario.reboots(), [1, 1, 1]);
}

#[test]
fn a_hook_that_holds_a_node_which_had_drifted_is_named_too() {
    let mut scenario = three_workers(Some(PolicySpec::default()));
    scenario.on_node(0, NodeEvent::FailHookFor(2 * HOUR));
    scenario.push(Good).wait(MINUTE);

    // The simulated hosts never drift, so this gives the node the mark of one that had.
    scenario.world_mut().edit_node("node-0", |node| {
        let mut mark: Value = serde_json::from_str(node.annotation(annotation::TURN)).unwrap();
        mark["hadDrifted"] = json!(true);
        node.annotate(annotation::TURN, &mark.to_string());
    });
    scenario.wait(MINUTE);
    assert_eq!(scenario.state(), "Blocked");
    assert!(scenario.message().contains("the hook flush has failed"));

    scenario.wait(HOUR);
    assert_eq!(scenario.state(), "Halted");
    assert!(scenario.message().contains("the hook flush has failed"));
}
