//! Explores every interleaving of the programs' own decisions on a small cluster, with restarts and stale caches.
//!
//! `MCO_MODEL_FAULTS` is how many of those one run may have; the default is 1.
#![allow(clippy::unwrap_used, clippy::panic)]

/// The value of a pure block, computed once for each key.
macro_rules! remembered {
    ($key:tt: $Key:ty => $Value:ty, $block:block) => {{
        thread_local!(static KNOWN: std::cell::RefCell<std::collections::HashMap<$Key, $Value>> = Default::default());
        let key = $key;
        KNOWN.with_borrow(|known| known.get(&key).cloned()).unwrap_or_else(|| {
            let value: $Value = $block;
            KNOWN.with_borrow_mut(|known| known.insert(key, value.clone()));
            value
        })
    }};
}

mod objects;
mod search;
mod world;

use mco_crds::MachineConfigPool;
use mco_crds::names::{annotation, label};
use mco_tests::invariants::{self, CONTROLLER, THEIR_CORDON};
use serde_json::{Value, json};

use self::objects::Write;
use self::search::{Event, Story};
use self::world::Program::{self, Controller, Operator};
use self::world::World;

fn replace(world: &mut World, program: Program, version: &'static str) {
    world.restart(program);
    if program == Operator {
        return world.operator = version;
    }
    world.controller = version;
    world.write(Write::new(
        "ClusterOperator",
        CONTROLLER,
        json!({"metadata": {"labels": {"version": version}}}),
    ));
}

/// Version 1, with one pool.
fn cluster(pool: &str, nodes: usize, budget: usize) -> World {
    let mut object = json!(MachineConfigPool::built_in()[usize::from(pool == "worker")]);
    object["spec"]["maxUnavailable"] = budget.into();
    let labels = if pool == "master" {
        json!({label::CONTROL_PLANE: ""})
    } else {
        json!({})
    };
    let adopted = json!({annotation::CURRENT_CONFIG: "none", annotation::DESIRED_CONFIG: "none", annotation::STATE: "Done"});
    let node = json!({"metadata": {"labels": labels, "annotations": adopted}});
    let nodes =
        (0..nodes).map(|index| Write::new("Node", &format!("{pool}-{index}"), node.clone()));
    let mut world = World::new(
        "1",
        nodes
            .chain([Write::new("MachineConfigPool", pool, object)])
            .collect(),
    );
    replace(&mut world, Controller, "1");
    world
}

fn config(argument: &str) -> Event {
    let config = json!({"metadata": {"labels": {label::ROLE: "worker"}}, "spec": {"kernelArguments": [argument]}});
    Event::Write(Write::new("MachineConfig", "50-mine", config))
}

/// Whether every node is in service with the pool's target, and that passes `test`.
fn all_run(world: &World, test: impl Fn(&Value) -> bool) -> bool {
    let target = &world.all("MachineConfigPool").next().unwrap()["spec"]["configuration"]["name"];
    let is_done = |node: &Value| {
        let said = ["state", "currentConfig"].map(|key| invariants::annotation(node, key));
        said[0] == "Done"
            && said[1] == *target
            && node["spec"]["unschedulable"] != true
            && node["metadata"]["annotations"][annotation::CORDON].is_null()
    };
    world.all("Node").all(is_done)
        && world
            .all("MachineConfig")
            .any(|config| config["metadata"]["name"] == *target && test(&config["spec"]))
}

#[test]
fn an_upgrade_in_either_order() {
    Story {
        start: cluster("master", 2, 2),
        events: vec![
            vec![Event::Replace(Operator, "2")],
            vec![Event::Replace(Controller, "2")],
        ],
        restartable: &[Operator, Controller],
        caches: &[
            (Operator, "MachineConfigPool"),
            (Operator, "ControllerConfig"),
            (Controller, "ControllerConfig"),
            (Controller, "MachineConfigPool"),
            (Controller, "Node"),
        ],
        is_right: |world| {
            all_run(world, |spec| spec["osImageURL"] == "os-2")
                && world
                    .all("ClusterOperator")
                    .any(|it| it["status"]["versions"][1]["version"] == "image-2")
        },
    }
    .explore();
}

#[test]
fn a_bad_config_that_is_mended_at_any_moment() {
    Story {
        start: cluster("worker", 2, 1),
        events: vec![vec![config("bad"), config("good")]],
        restartable: &[Controller],
        caches: &[
            (Controller, "Node"),
            (Controller, "MachineConfig"),
            (Controller, "MachineConfigPool"),
        ],
        is_right: |world| all_run(world, |spec| spec["kernelArguments"][0] == "good"),
    }
    .explore();
}

#[test]
fn a_canary_that_fails_and_is_rolled_back() {
    let mut start = cluster("worker", 2, 2);
    start.write(Write::new(
        "RolloutPolicy",
        "worker",
        json!({"spec": {"canary": {"soak": "0s"}, "onFailure": "Rollback"}}),
    ));
    Story {
        start,
        events: vec![vec![config("bad")]],
        restartable: &[Controller],
        caches: &[
            (Controller, "Node"),
            (Controller, "RolloutPolicy"),
            (Controller, "MachineConfigPool"),
        ],
        is_right: |world| all_run(world, |spec| spec["kernelArguments"][0].is_null()),
    }
    .explore();
}

#[test]
fn an_administrators_cordon_at_any_moment_of_a_rollout() {
    Story {
        start: cluster("worker", 2, 2),
        events: vec![
            vec![config("good")],
            vec![
                Event::Cordon("worker-0", true),
                Event::Cordon("worker-0", false),
            ],
        ],
        restartable: &[Controller],
        caches: &[(Controller, "Node")],
        is_right: |world| all_run(world, |spec| spec["kernelArguments"][0] == "good"),
    }
    .explore();
}

/// A node that is cordoned already cannot show that someone else wants it so too.
fn cordon(world: &mut World, node: &'static str, on: bool) {
    let object = world.objects[&("Node", node)].get();
    let (is_theirs, is_free) = (
        !object["metadata"]["annotations"][THEIR_CORDON].is_null(),
        object["spec"]["unschedulable"] != true,
    );
    if on && is_free || !on && is_theirs {
        world.write(Write::new(
            "Node",
            node,
            json!({"metadata": {"annotations": {THEIR_CORDON: on.then_some("")}}, "spec": {"unschedulable": on}}),
        ));
    }
}

#[test]
fn a_downgrade_that_is_asked_for_and_then_an_upgrade() {
    let ask = |image| {
        Event::Write(Write::new(
            "ClusterVersion",
            "version",
            json!({"spec": {"desiredUpdate": {"image": image}}}),
        ))
    };
    let objection = |status| {
        let conditions =
            json!([{"type": "Upgradeable", "status": status, "reason": "DegradedPool"}]);
        Event::Write(Write::new(
            "ClusterOperator",
            "machine-config",
            json!({"status": {"conditions": conditions}}),
        ))
    };
    Story {
        start: World::new(
            "1.0.0",
            vec![Write::new("ClusterVersion", "version", json!({"spec": {}}))],
        ),
        events: vec![
            vec![ask("0.9.0"), ask("1.1.0")],
            vec![objection("False"), objection("True")],
            vec![Event::Replace(Operator, "0.9.0")],
        ],
        restartable: &[Operator],
        caches: &[(Operator, "ClusterVersion"), (Operator, "ClusterOperator")],
        is_right: |world| {
            let history = world
                .all("ClusterVersion")
                .flat_map(|it| it["status"]["history"].as_array().unwrap());
            history
                .map(|entry| [&entry["version"], &entry["state"]])
                .eq([["1.1.0", "Completed"], ["1.0.0", "Completed"]])
        },
    }
    .explore();
}
