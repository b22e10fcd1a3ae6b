//! The conditions about rendering a pool: `RenderBlocked` and `RenderDegraded`.

use std::fmt::Display;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use mco_crds::names::condition::{RENDER_BLOCKED, RENDER_DEGRADED};
use mco_crds::{Condition, Conditions};

use super::input::PoolStatusInput;
use crate::observe::PoolRenderResult;

/// A closed version gate is a normal part of an upgrade, so it degrades a pool only after this
/// much time.
const CLOSED_GATE_GRACE_PERIOD: SignedDuration = SignedDuration::from_mins(5);

pub(super) fn set_render_conditions(input: &PoolStatusInput, conditions: &mut Conditions) {
    // Until the configs loop has looked at the pool, the last leader's conditions stay as they are.
    let Some(render_result) = input.render_results.for_pool(input.name) else {
        return;
    };

    conditions.set(render_blocked(input), input.now);
    conditions.set(render_degraded(input, render_result, conditions), input.now);
}

/// How long until the closed version gate degrades the pool. Returns `None` if the gate is open, or
/// has been closed for that long already.
///
/// The time is counted from the transition of `RenderBlocked`, so a restart does not reset it.
pub(crate) fn time_until_render_degraded(
    conditions: &Conditions,
    now: Timestamp,
) -> Option<Duration> {
    conditions.time_left(RENDER_BLOCKED, CLOSED_GATE_GRACE_PERIOD, now)
}

fn render_blocked(input: &PoolStatusInput) -> Condition {
    match &input.render_results.closed_gate {
        Some(closed_gate) => Condition::new(RENDER_BLOCKED, true)
            .reason(closed_gate.reason.as_str())
            .message(&closed_gate.message),
        None => Condition::new(RENDER_BLOCKED, false),
    }
}

/// `RenderBlocked` must be up to date in `conditions`.
fn render_degraded(
    input: &PoolStatusInput,
    render_result: &PoolRenderResult,
    conditions: &Conditions,
) -> Condition {
    if let Some(closed_gate) = &input.render_results.closed_gate
        && time_until_render_degraded(conditions, input.now).is_none()
    {
        let reason = closed_gate.reason.as_str();
        return failed_to_render(input.name, &closed_gate.message).reason(reason);
    }
    if let Some(error) = &render_result.error {
        return failed_to_render(input.name, error);
    }
    if let Some(error) = input.record_error {
        return failed_to_render(input.name, error);
    }
    Condition::new(RENDER_DEGRADED, false)
}

fn failed_to_render(pool: &str, cause: impl Display) -> Condition {
    let message = format!("Failed to render configuration for pool {pool}: {cause}");
    Condition::new(RENDER_DEGRADED, true).message(message)
}
