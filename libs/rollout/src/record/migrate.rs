//! Makes the first record of a pool.
//!
//! Releases without records kept the same facts in the pool's annotations, its status and the
//! status of its rollout policy. A new pool has none of those, and gets an empty record.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use mco_crds::names::condition::UPDATED;
use mco_crds::{Condition, RolloutRecord};

use super::pool_record::{HISTORY_LENGTH, HistoryEntry, Record, RejectedBy};
use super::rollout::{Cause, Phase, Rollout};
use super::stored_pool::{ExistingConfig, StoredPool};

/// A node that an earlier release started has no mark, which reads as this rollout number. Giving
/// the migrated rollout the same number lets it recognize those nodes as its own.
const UNMARKED_ROLLOUT_ID: u64 = 0;

pub(super) fn first_record(
    pool: &StoredPool,
    list_configs: impl FnOnce() -> Vec<ExistingConfig>,
) -> Record {
    let mut record = Record::new();
    record.target = pool.target.to_owned();
    record.wanted = pool.target.to_owned();
    record.rendered = pool.annotations.rendered_from.clone();
    migrate_rollback(&mut record, pool);

    match &pool.annotations.history {
        Some(history) => {
            for entry in history.entries().iter().rev() {
                let finished = entry.at.as_ref().map(|time| time.0);
                record.add_to_history(&entry.config, finished);
            }
        }
        None => record.history = inherited_history(list_configs()),
    }

    if !pool.target.is_empty() {
        migrate_latest_rollout(&mut record, pool);
    }
    record
}

fn migrate_rollback(record: &mut Record, pool: &StoredPool) {
    if let Some(rollback) = &pool.annotations.rollback {
        record.reject(&rollback.from, RejectedBy::Unknown, &rollback.reason);
        record.wanted = rollback.from.clone();
        record.rollback = Some(rollback.clone());
        return;
    }

    // Without a rollback annotation, the target differs from the last render only if an
    // administrator set it by hand while the version gate was closed.
    if let Some(rendered) = &record.rendered
        && rendered.config != pool.target
        && !pool.target.is_empty()
    {
        record.manual_target = Some(pool.target.to_owned());
    }
}

/// Without a history, any of the pool's configs may have been rolled out. This keeps the newest.
fn inherited_history(mut configs: Vec<ExistingConfig>) -> Vec<HistoryEntry> {
    configs.sort_by_key(|config| Reverse(config.created));
    configs.truncate(HISTORY_LENGTH);

    let mut history = Vec::new();
    for config in configs {
        history.push(HistoryEntry {
            config: config.name,
            at: config.created,
            inherited: true,
        });
    }
    history
}

fn migrate_latest_rollout(record: &mut Record, pool: &StoredPool) {
    let target = pool.target;
    let policy_status = pool.policy_status.filter(|status| status.target == target);
    let reached_config = pool.status.configuration.name.as_str();
    let updated_condition = pool.status.conditions.get_if_true(UPDATED);
    let reached_at = updated_condition.and_then(Condition::since);
    let has_nodes = pool.status.machine_count > 0;

    // The history annotation gained a config only when the pool left that config, so the newest
    // good configs may be named only in the two statuses.
    if has_nodes && !reached_config.is_empty() && reached_config != target {
        record.add_to_history(reached_config, reached_at);
    }
    if let Some(status) = policy_status
        && !status.last_good.is_empty()
    {
        record.add_to_history(&status.last_good, None);
    }

    let phase = match policy_status {
        Some(status) => phase_from_policy_status(status),
        None if has_nodes && reached_config == target => Phase::Complete,
        None => Phase::Rolling,
    };
    let started = match policy_status.and_then(|status| status.started.as_ref()) {
        Some(time) => time.0,
        None => Rollout::UNKNOWN_START,
    };
    let rollout = Rollout {
        id: UNMARKED_ROLLOUT_ID,
        target: target.to_owned(),
        cause: cause_of_rollout(record, target),
        started,
        phase,
        setbacks: BTreeMap::new(),
        forgiven: BTreeSet::new(),
        waived_gates: BTreeSet::new(),
        includes_drifted_nodes: false,
        batch: BTreeSet::new(),
        is_closing: false,
    };

    if rollout.is_complete() {
        record.add_to_history(target, reached_at);
    }
    record.rollout = Some(rollout);
}

fn cause_of_rollout(record: &Record, target: &str) -> Cause {
    if let Some(rollback) = &record.rollback
        && rollback.to == target
    {
        Cause::Rollback
    } else if record.last_good() == Some(target) {
        Cause::Revert
    } else {
        Cause::Change
    }
}

fn phase_from_policy_status(status: &RolloutRecord) -> Phase {
    let canaries = status.canaries.clone();
    if status.finished {
        Phase::Complete
    } else if status.soaked {
        Phase::Soaked { canaries }
    } else if let Some(since) = &status.soaking_since {
        Phase::Soaking {
            canaries,
            since: since.0,
        }
    } else if canaries.is_empty() {
        Phase::Rolling
    } else {
        Phase::Canary { canaries }
    }
}
