//! Compares a decided record with the one on its pool, and builds the patch that stores it.

use mco_crds::PoolConfiguration;
use mco_rollout::{PoolAnnotations, Record};
use serde_json::{Value, json};

use crate::observe::{CachedPool, PoolRenderResult};

/// The merge patch that stores `record` on the pool, or `None` if there is nothing to store.
///
/// The target goes in the same patch as the record, so no crash can store one without the other.
pub(crate) fn record_patch(
    pool: &CachedPool,
    record: &Record,
    render_result: Option<&PoolRenderResult>,
) -> Option<Value> {
    let annotations = PoolAnnotations::of(record);
    let configuration = target_configuration(pool, &record.target, render_result);

    let is_stored = annotations == pool.annotations && configuration == pool.spec.target;
    if is_stored || pool.is_being_deleted() || awaits_first_target(pool, record) {
        return None;
    }

    let mut patch = json!({"metadata": {"annotations": annotations.to_patch()}});
    if configuration != pool.spec.target {
        patch["spec"] = json!({"configuration": configuration});
    }
    Some(patch)
}

/// Whether the pool already holds the target of `record`, and all else in it that must be stored
/// before a node starts or the pool's status reports on it. The rest may be stored a little late.
pub(crate) fn are_essentials_stored(pool: &CachedPool, record: &Record) -> bool {
    if awaits_first_target(pool, record) {
        return true;
    }
    let Some(stored) = &pool.annotations.record else {
        return false;
    };

    let is_target_stored = record.target.is_empty() || record.target == pool.spec.target.name;
    is_target_stored && stored.has_same_effect_on_nodes(record)
}

/// A new pool has nothing to record until it has a target.
fn awaits_first_target(pool: &CachedPool, record: &Record) -> bool {
    record.target.is_empty() && pool.annotations.record.is_none()
}

/// The value for `spec.configuration`: the target, with its sources if they are still known.
fn target_configuration(
    pool: &CachedPool,
    target: &str,
    render_result: Option<&PoolRenderResult>,
) -> PoolConfiguration {
    if target.is_empty() {
        return pool.spec.target.clone();
    }

    if let Some(result) = render_result
        && let Some(rendered) = &result.configuration
        && rendered.name == target
    {
        return rendered.clone();
    }
    for stored in [&pool.spec.target, &pool.status.configuration] {
        if stored.name == target {
            return stored.clone();
        }
    }
    PoolConfiguration::new(target, [])
}
