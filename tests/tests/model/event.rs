//! What administrators do to the cluster during a scenario.

use std::fmt;

use mco_tests::invariants::ADMINISTRATOR_CORDON;
use serde_json::json;

use crate::cache::Program;
use crate::objects::Write;
use crate::world::World;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Event {
    /// An administrator creates or changes an object.
    Write(Write),
    /// A program restarts as this version.
    Deploy(Program, &'static str),
    /// An administrator cordons this node, unless it is cordoned already.
    Cordon(&'static str),
    /// An administrator uncordons this node, if the cordon is the administrator's.
    Uncordon(&'static str),
}

impl Event {
    pub(crate) fn apply_to(self, world: &mut World) {
        match self {
            Self::Write(write) => world.write(write),
            Self::Deploy(program, version) => world.deploy(program, version),
            Self::Cordon(node) => cordon(world, node),
            Self::Uncordon(node) => uncordon(world, node),
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write(write) => write!(formatter, "write {write}"),
            Self::Deploy(program, version) => write!(formatter, "deploy {program:?} {version}"),
            Self::Cordon(node) => write!(formatter, "cordon {node}"),
            Self::Uncordon(node) => write!(formatter, "uncordon {node}"),
        }
    }
}

fn cordon(world: &mut World, name: &'static str) {
    // A second cordon leaves no trace on a real Node, so the controller could not respect it.
    let node = world.get("Node", name).value();
    if node["spec"]["unschedulable"] == true {
        return;
    }

    let patch = json!({
        "metadata": {"annotations": {ADMINISTRATOR_CORDON: ""}},
        "spec": {"unschedulable": true},
    });
    world.write(Write::new("Node", name, patch));
}

fn uncordon(world: &mut World, name: &'static str) {
    let node = world.get("Node", name).value();
    if node["metadata"]["annotations"][ADMINISTRATOR_CORDON].is_null() {
        return;
    }

    let patch = json!({
        "metadata": {"annotations": {ADMINISTRATOR_CORDON: null}},
        "spec": {"unschedulable": false},
    });
    world.write(Write::new("Node", name, patch));
}
