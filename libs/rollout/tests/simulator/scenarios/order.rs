//! In which order nodes go, and how many go at once.

use super::scenario::{HOUR, Scenario, Workers};
use crate::api::ConfigEffect;
use crate::api::PoolName::Master;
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
