//! The steps of the controller's four loops: configs, rollout, drain and status.

use std::rc::Rc;

use machine_config_controller::model::{self, View};

use super::step::Step;
use crate::cache::Program::Controller;
use crate::json::{Json, values};
use crate::memo::Memo;
use crate::objects::Write;
use crate::world::{ControllerState, World};

const CACHED_KINDS: [&str; 5] = [
    "ControllerConfig",
    "MachineConfig",
    "MachineConfigPool",
    "RolloutPolicy",
    "Node",
];

thread_local! {
    static DECIDE: Memo<Input, Rc<Decision>> = Memo::new(decide);
}

#[derive(PartialEq, Eq, Hash)]
struct Input {
    controller: ControllerState,
    objects: Vec<Json>,
    pending_writes: Vec<Write>,
}

/// The writes that each loop could make next, and the render results that it would publish.
struct Decision {
    render_results: Json,
    configs: Vec<Write>,
    rollout: Vec<Write>,
    drain: Vec<Write>,
    status: Vec<Write>,
}

pub(super) fn steps(world: &World) -> Vec<Step> {
    let input = Input {
        controller: world.controller,
        objects: world.cached_objects(Controller, &CACHED_KINDS),
        pending_writes: match &world.stale_cache {
            Some(stale) => stale.pending_writes.clone(),
            None => Vec::new(),
        },
    };
    let decision = DECIDE.with(|memo| memo.call(input));

    // The configs loop publishes its render results before it makes the writes of the same pass.
    let mut steps = Vec::new();
    if decision.render_results == world.controller.render_results {
        for &write in &decision.configs {
            steps.push(write_step(world, "controller: configs", write));
        }
    } else {
        let mut next = world.clone();
        next.controller.render_results = decision.render_results;
        steps.push(Step::local("controller: publish render results", next));
    }

    for &write in &decision.rollout {
        steps.push(rollout_step(world, write));
    }
    for &write in &decision.drain {
        steps.push(write_step(world, "controller: drain", write));
    }
    for &write in &decision.status {
        steps.push(write_step(world, "controller: status", write));
    }
    steps
}

fn write_step(world: &World, description: &'static str, write: Write) -> Step {
    Step::writing(description, write, world.after_write_by(Controller, write))
}

/// The rollout loop remembers a write to a node for as long as its cache of nodes is stale.
fn rollout_step(world: &World, write: Write) -> Step {
    let mut step = write_step(world, "controller: rollout", write);
    if write.key.kind == "Node"
        && let Some(stale) = &mut step.next.stale_cache
        && stale.cache == Controller.cache_of("Node")
    {
        stale.pending_writes.push(write);
    }
    step
}

fn decide(input: &Input) -> Rc<Decision> {
    let mut pending_patches = Vec::new();
    for write in &input.pending_writes {
        pending_patches.push((write.key.name, write.patch.value()));
    }
    let view = View::new(
        input.controller.version,
        &values(&input.objects),
        input.controller.render_results.value(),
        &pending_patches,
    );

    let (config_writes, new_results) = view.configs();
    let render_results = match new_results {
        Some(results) => Json::intern(results),
        None => input.controller.render_results,
    };
    Rc::new(Decision {
        render_results,
        configs: intern_writes(config_writes),
        rollout: intern_writes(view.rollout()),
        drain: intern_writes(view.drain()),
        status: intern_writes(view.status()),
    })
}

fn intern_writes(writes: Vec<model::Write>) -> Vec<Write> {
    let mut interned = Vec::new();
    for (kind, name, patch) in writes {
        interned.push(Write::new(kind, &name, patch));
    }
    interned
}
