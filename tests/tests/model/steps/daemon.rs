//! The steps of each node's daemon. A daemon always sees its Node as the API server has it.

use machine_config_daemon::model::{self, Move};
use mco_tests::invariants;

use super::step::Step;
use crate::json::{Json, intern_str};
use crate::memo::Memo;
use crate::objects::Write;
use crate::world::{Host, World};

thread_local! {
    static DECIDE: Memo<Input, Decision> = Memo::new(decide);
}

#[derive(PartialEq, Eq, Hash)]
struct Input {
    node: Json,
    host: Host,
}

#[derive(Clone, Copy)]
enum Decision {
    /// The daemon has nothing to do.
    Wait,
    /// The daemon writes to its Node.
    Annotate(Write),
    /// The daemon tries to apply this config to its host.
    Update { config: &'static str },
}

pub(super) fn steps(world: &World) -> Vec<Step> {
    let mut steps = Vec::new();
    for host_index in 0..world.hosts.len() {
        if let Some(step) = next_step(world, host_index) {
            steps.push(step);
        }
    }
    steps
}

fn next_step(world: &World, host_index: usize) -> Option<Step> {
    let host = world.hosts[host_index];
    let node = world.get("Node", host.node);

    match DECIDE.with(|memo| memo.call(Input { node, host })) {
        Decision::Wait => None,
        Decision::Annotate(write) => {
            let mut next = world.clone();
            next.write(write);
            Some(Step::writing("daemon: annotate", write, next))
        }
        Decision::Update { config } => update_host(world, host_index, config),
    }
}

/// An update is a single step, in which a bad config fails and is undone.
fn update_host(world: &World, host_index: usize, config_name: &'static str) -> Option<Step> {
    let config = world.get("MachineConfig", config_name);
    if config == Json::NULL {
        return None;
    }

    let mut next = world.clone();
    let host = &mut next.hosts[host_index];
    if invariants::is_bad(config.value()) {
        host.failed_config = Some(config_name);
    } else {
        host.current_config = config_name;
        host.failed_config = None;
    }
    Some(Step::local("daemon: update the host", next))
}

fn decide(input: &Input) -> Decision {
    let host = input.host;
    match model::next(input.node.value(), host.current_config, host.failed_config) {
        None => Decision::Wait,
        Some(Move::Annotate(patch)) => Decision::Annotate(Write::new("Node", host.node, patch)),
        Some(Move::Update(config)) => Decision::Update {
            config: intern_str(&config),
        },
    }
}
