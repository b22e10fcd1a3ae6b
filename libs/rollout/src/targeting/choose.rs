//! Chooses a pool's target.

use mco_crds::Rollback;

use crate::pool::PoolContext;
use crate::record::Record;

/// Sets the target to the wanted config, or to the config to go back to if that has been rejected.
pub(crate) fn choose_target(context: &PoolContext, record: &mut Record) {
    let rollback = rollback_from_wanted_config(record);
    let chosen = match &rollback {
        Some(rollback) => &rollback.to,
        None => &record.wanted,
    };
    if context.can_target(chosen) && !record.is_rejected(chosen) {
        record.target = chosen.clone();
    }

    // A rollback must not end because the bad MachineConfig is missing for a moment, so a stored
    // rollback is replaced only once the pool has settled.
    if context.pool.settle.is_settled() || record.rollback.is_none() {
        record.rollback = rollback;
    }
}

/// Returns `None` unless the wanted config has been rejected and there is a config to go back to.
fn rollback_from_wanted_config(record: &Record) -> Option<Rollback> {
    let rejection = record.rejection(&record.wanted)?;
    if let Some(active) = record.active_rollback()
        && !record.is_rejected(&active.to)
    {
        return Some(active.clone());
    }
    Some(Rollback {
        from: record.wanted.clone(),
        to: record.last_good()?.to_owned(),
        reason: rejection.reason.clone(),
    })
}
