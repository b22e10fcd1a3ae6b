//! In which order nodes go, and how many go at once.

use super::scenario::{HOUR, Scenario, Workers};
use crate::api::PoolName::{Master, Worker};
use crate::api::{ConfigEffect, PolicySpec, UpdateKind};
use crate::story::{Event, NodeEvent, Setup};

#[test]
fn nodes_go_by_zone_and_then_by_age_and_wait_under_the_taint() {
    let mut scenario = Scenario::new(Workers {
        nodes: 4,
        budget: 1,
        policy: None,
    });

    scenario.push(ConfigEffect::Good).wait(10);
    assert!(scenario.node(0).taints.is_empty());
    assert_eq!(scenario.node(1).taints[0]["key"], "UpdateInProgress");

    scenario.wait(HOUR);
    assert_eq!(
        scenario.nodes_sent_to(1),
        ["node-0", "node-2", "node-1", "node-3"]
    );
    assert!(scenario.node(1).taints.is_empty());
}

#[test]
fn the_control_plane_keeps_its_majority_and_a_replacement_that_joins_first_needs_no_accept() {
    let mut scenario = Scenario::with_setup(&Setup {
        masters: 3,
        workers: 1,
        budget: 3,
        policy: None,
    });
    scenario.apply(Event::Join(Master)).wait(HOUR);
    scenario.on_node(0, NodeEvent::Delete).wait(10);

    scenario.apply(Event::push(Master, ConfigEffect::Good));
    scenario.wait(30);
    let masters = scenario.world().api.members(Master);
    assert_eq!(masters.filter(|node| !node.is_done()).count(), 1);

    scenario.wait(HOUR);
    assert_eq!(scenario.world().statuses[&Master].state, "Done");
}

#[test]
fn a_failed_node_does_not_wait_for_a_zone_whose_drain_waits_for_that_node() {
    let mut scenario = Scenario::new(Workers {
        nodes: 2,
        budget: 1,
        policy: Some(PolicySpec {
            one_zone_at_a_time: true,
            ..PolicySpec::default()
        }),
    });
    scenario.push(ConfigEffect::Good).wait(HOUR);
    scenario.apply(Event::Push {
        pool: Worker,
        effect: ConfigEffect::FailsUpdate,
        update: UpdateKind::Restart,
    });
    scenario.wait(60);
    // While the failed node is held, the other one dies and is started as a last resort.
    scenario.on_node(0, NodeEvent::AddHoldLabel);
    scenario.push(ConfigEffect::Good).wait(20);
    scenario.on_node(1, NodeEvent::Die).wait(2 * HOUR);
    assert_eq!(scenario.nodes_sent_to(3), ["node-1"]);
    // It recovers, and its drain has no room, because the failed node uses the budget.
    scenario.on_node(1, NodeEvent::Mend).wait(60);
    assert!(scenario.node(1).has_open_request() && !scenario.node(1).cordoned);

    scenario.on_node(0, NodeEvent::RemoveHoldLabel).wait(HOUR);

    assert!(scenario.all_run(3), "{}", scenario.world().log);
}
