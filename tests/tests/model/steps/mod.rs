//! What the programs can do next.
//!
//! Each module asks one program's own code for its decision, and turns the answer into steps. A
//! step makes at most one write, so anything else can happen between two writes of one pass.

mod cluster_version;
mod controller;
mod daemon;
mod operator;
mod step;

pub(crate) use self::step::Step;
use crate::json::Json;
use crate::world::World;

/// Returns every step that would change `world`.
pub(crate) fn possible_steps(world: &World) -> Vec<Step> {
    let mut steps = Vec::new();
    if world.get("ClusterVersion", "version") == Json::NULL {
        steps.extend(operator::steps(world));
        steps.extend(controller::steps(world));
        steps.extend(daemon::steps(world));
    } else {
        // A scenario with a ClusterVersion explores that controller alone.
        steps.extend(cluster_version::steps(world));
    }

    if world.stale_cache.is_some() {
        let mut next = world.clone();
        next.stale_cache = None;
        steps.push(Step::local("the cache catches up", next));
    }

    steps.retain(|step| step.next != *world);
    steps
}

/// Whether no step would change `world`.
pub(crate) fn is_at_rest(world: &World) -> bool {
    // A stale cache can always catch up, so there is then no need to ask the programs.
    world.stale_cache.is_none() && possible_steps(world).is_empty()
}
