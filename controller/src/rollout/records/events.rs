//! The events that a pool gets when its record is stored: for a refused request, and a new target.

use mco_common::Event;
use mco_crds::MachineConfigPool;
use mco_rollout::{PoolDecision, Record};

use crate::observe::CachedPool;

/// The events to publish once the decided record has been stored on `pool`, in order.
pub(super) fn record_events(pool: &CachedPool, decision: &PoolDecision) -> Vec<Event> {
    let mut events = Vec::new();
    if let Some(message) = refused_request_message(pool, decision) {
        events.push(warning(pool, "RequestRefused", message));
    }

    let record = &decision.record;
    let has_new_target = !record.target.is_empty() && record.target != pool.spec.target.name;
    if has_new_target {
        events.push(new_target_event(pool, record));
    }
    events
}

/// Says why a request, as from `kubectl mco rollback`, was not carried out. Storing the record
/// removes the request from the pool either way.
fn refused_request_message(pool: &CachedPool, decision: &PoolDecision) -> Option<String> {
    if let Some(error) = &decision.request_error {
        return Some(error.to_string());
    }
    let key = pool.annotations.unreadable_key?;
    Some(format!(
        "Its annotation {key} could not be read, and was put back; \
         use `kubectl mco rollback`, `retry` or `accept`"
    ))
}

fn new_target_event(pool: &CachedPool, record: &Record) -> Event {
    let target = &record.target;
    if let Some(rollback) = record.active_rollback() {
        let message = format!(
            "Rolled back from {} to {target}: {}",
            rollback.from, rollback.reason
        );
        return normal(pool, "RolledBack", message);
    }
    if is_target_latest_render(record) {
        let message = format!("{target} successfully generated");
        return normal(pool, "RenderedConfigGenerated", message);
    }
    let message = format!("Rolled back to {target} while the version gate is closed");
    normal(pool, "RolledBack", message)
}

fn is_target_latest_render(record: &Record) -> bool {
    match &record.rendered {
        Some(rendered) => rendered.config == record.target,
        None => false,
    }
}

fn normal(pool: &CachedPool, reason: &'static str, message: String) -> Event {
    Event::normal::<MachineConfigPool>(&pool.metadata, reason, message)
}

fn warning(pool: &CachedPool, reason: &'static str, message: String) -> Event {
    Event::warning::<MachineConfigPool>(&pool.metadata, reason, message)
}
