//! Makes a pool's first record from what earlier releases kept in its annotations, its status and its
//! policy's status. A new pool has none of that, and gets an empty record.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mco_crds::names::condition::UPDATED;
use mco_crds::{Condition, RolloutRecord};

use super::{Cause, HISTORY_LENGTH, HistoryEntry, Phase, Record, Rejecter, Rollout, StoredPool};

/// Nodes from before there were marks read as marked with this number, so the rollout knows them as its own.
const UNMARKED_ROLLOUT: u64 = 0;

pub(super) fn from_earlier_release(
    pool: &StoredPool,
    own_configs: impl FnOnce() -> Vec<(String, Option<Timestamp>)>,
) -> Record {
    let mut record = Record::new();
    record.target = pool.target.to_owned();
    record.wanted = pool.target.to_owned();
    record.rendered = pool.annotations.rendered_from.clone();

    if let Some(rollback) = &pool.annotations.rollback {
        record.reject(&rollback.from, Rejecter::Unknown, &rollback.reason);
        record.wanted = rollback.from.clone();
        record.rollback = Some(rollback.clone());
    } else if record
        .rendered
        .as_ref()
        .is_some_and(|rendered| rendered.config != pool.target)
    {
        // Only a rollback under a closed version gate left the two apart.
        record.manual_target = Some(pool.target.to_owned()).filter(|target| !target.is_empty());
    }

    match &pool.annotations.history {
        Some(history) => {
            for entry in history.entries().iter().rev() {
                record.add_to_history(&entry.config, entry.at.as_ref().map(|time| time.0));
            }
        }
        None => record.history = inherited_history(own_configs()),
    }
    if !pool.target.is_empty() {
        add_latest_rollout(&mut record, pool);
    }
    record
}

/// Any of the pool's configs may have been rolled out, so the newest are kept.
fn inherited_history(mut configs: Vec<(String, Option<Timestamp>)>) -> Vec<HistoryEntry> {
    configs.sort_by_key(|(_, created)| std::cmp::Reverse(*created));
    configs.truncate(HISTORY_LENGTH);
    let entries = configs.into_iter();
    entries
        .map(|(config, at)| HistoryEntry {
            config,
            at,
            inherited: true,
        })
        .collect()
}

fn add_latest_rollout(record: &mut Record, pool: &StoredPool) {
    let target = pool.target;
    let of_policy = pool.policy_status.filter(|status| status.target == target);
    let reached = pool.status.configuration.name.as_str();
    let reached_at = pool
        .status
        .conditions
        .holding(UPDATED)
        .and_then(Condition::since);
    let has_nodes = pool.status.machine_count > 0;

    // The history annotation lags: it gained a config only when the pool left it.
    if !reached.is_empty() && reached != target && has_nodes {
        record.add_to_history(reached, reached_at);
    }
    if let Some(status) = of_policy.filter(|status| !status.last_good.is_empty()) {
        record.add_to_history(&status.last_good, None);
    }
    let is_complete = match of_policy {
        Some(status) => status.finished,
        None => reached == target && has_nodes,
    };
    let cause = if record
        .rollback
        .as_ref()
        .is_some_and(|rollback| rollback.to == target)
    {
        Cause::Rollback
    } else if record.last_good() == Some(target) {
        Cause::Revert
    } else {
        Cause::Change
    };
    let phase = if is_complete {
        record.add_to_history(target, reached_at);
        Phase::Complete
    } else {
        of_policy.map_or(Phase::Rolling, unfinished_phase)
    };
    let started = of_policy.and_then(|status| status.started.as_ref());
    record.rollout = Some(Rollout {
        id: UNMARKED_ROLLOUT,
        target: target.to_owned(),
        cause,
        // The first decision fills in a time that is not known.
        started: started.map_or(Timestamp::UNIX_EPOCH, |time| time.0),
        phase,
        setbacks: BTreeMap::new(),
        waived_gates: BTreeSet::new(),
    });
}

fn unfinished_phase(status: &RolloutRecord) -> Phase {
    let canaries = status.canaries.clone();
    match &status.soaking_since {
        _ if status.soaked => Phase::Soaked { canaries },
        Some(since) => Phase::Soaking {
            canaries,
            since: since.0,
        },
        None if canaries.is_empty() => Phase::Rolling,
        None => Phase::Canary { canaries },
    }
}
