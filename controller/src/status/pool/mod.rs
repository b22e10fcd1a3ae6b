//! Decides one pool's status: its counts of nodes, and its conditions.

mod counts;
mod input;
mod node_conditions;
mod render_conditions;
mod rollout_conditions;

use mco_crds::MachineConfigPoolStatus;
use mco_crds::names::condition::ROLLOUT_WAITING;

pub(crate) use self::input::PoolStatusInput;
pub(super) use self::render_conditions::time_until_render_degraded;

/// Starts from the pool's present status, so that the conditions of other writers are kept, and a
/// condition keeps its transition time while its status stays the same.
pub(crate) fn pool_status(input: &PoolStatusInput) -> MachineConfigPoolStatus {
    let mut status = input.pool.status.clone();
    status.observed_generation = input.pool.metadata.generation.unwrap_or_default();

    counts::set_counts(input, &mut status);
    if counts::is_fully_updated(input, &status) {
        status.configuration.clone_from(&input.pool.spec.target);
    }

    set_conditions(input, &mut status);
    status
}

/// The order matters. New conditions are listed in this order, and `Degraded` is derived from the
/// conditions that are set before it.
fn set_conditions(input: &PoolStatusInput, status: &mut MachineConfigPoolStatus) {
    let now = input.now;
    let updated = rollout_conditions::updated(input, status);
    let updating = rollout_conditions::updating(input, status);

    let conditions = &mut status.conditions;
    conditions.set(updated, now);
    conditions.set(updating, now);
    render_conditions::set_render_conditions(input, conditions);
    conditions.set(node_conditions::node_degraded(input), now);
    conditions.set(rollout_conditions::degraded(input, conditions), now);
    conditions.set(node_conditions::nodes_unclaimed(input), now);
    conditions.set(node_conditions::nodes_contested(input), now);

    if let Some(drain_blocked) = node_conditions::drain_blocked(input) {
        conditions.set(drain_blocked, now);
    }
    match rollout_conditions::rollout_waiting(input) {
        Some(rollout_waiting) => conditions.set(rollout_waiting, now),
        None => conditions.remove(ROLLOUT_WAITING),
    }
}
