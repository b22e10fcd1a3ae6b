//! The first half of a decision: bringing one pool's record up to date.

use jiff::Timestamp;

use crate::input::{Cluster, Pool};
use crate::pool::{Holds, PoolContext};
use crate::progress::{self, Failure};
use crate::record::Record;
use crate::targeting::{self, RequestError};
use crate::time::Deadlines;

/// A pool with its updated record, and what was found while updating it.
pub(super) struct UpdatedPool<'a> {
    pub(super) context: PoolContext<'a>,
    pub(super) record: Record,
    /// The failure of the record's rollout.
    pub(super) failure: Option<Failure>,
    /// The failure of the record's round.
    pub(super) round_failure: Option<Failure>,
    pub(super) holds: Holds,
    pub(super) request_error: Option<RequestError>,
}

pub(super) fn update_record<'a>(
    cluster: &Cluster<'a>,
    pool: &'a Pool<'a>,
    patch_horizon: Option<Timestamp>,
    deadlines: &mut Deadlines,
) -> UpdatedPool<'a> {
    let context = PoolContext::new(cluster, pool, deadlines);
    let mut record = pool.loaded.record.clone();

    targeting::note_wanted_config(&context, &mut record);
    let request_error = targeting::apply_request(&context, &mut record).err();
    targeting::note_runtime_configs(pool, &mut record);
    record.startup_taints = cluster.fleet.startup_taints().extra_keys.clone();
    record.cluster_max_unavailable = cluster
        .fleet
        .max_unavailable()
        .map(|limit| limit.to_string());

    // The rollout under way is tracked before a new one can replace it. Otherwise the record would
    // miss that it has just completed or failed.
    let mut failure = progress::track_rollout(&context, &mut record, deadlines);
    progress::blame_patch_for_rollout(&context, &mut record, failure.as_ref());
    targeting::choose_target(&context, &mut record);
    progress::blame_patch_before_new_target(&context, &mut record);
    let has_begun = targeting::begin_rollout(&context, &mut record);
    if has_begun {
        failure = progress::track_rollout(&context, &mut record, deadlines);
    }

    // The round comes after the rollout, because it may have waited for that to complete.
    let mut round_failure = progress::track_round(&context, &mut record, deadlines);
    let has_begun_round = targeting::begin_round(&context, &mut record);
    if has_begun_round {
        round_failure = progress::track_round(&context, &mut record, deadlines);
    }

    progress::blame_patch_for_round(&context, &mut record, round_failure.as_ref());
    progress::track_patching(&context, &mut record, deadlines);
    targeting::begin_patch_round(
        &context,
        &mut record,
        round_failure.as_ref(),
        patch_horizon,
        deadlines,
    );

    progress::note_finished_turns(&context, &mut record);
    progress::note_nodes_unhealthy_since_update(&context, &mut record);
    let holds = Holds::update(&context, &mut record);

    if record != pool.loaded.record || !record.has_been_stored() {
        record.serial = record.serial.saturating_add(1);
    }
    if let Some(settled) = pool.settle.until() {
        deadlines.add(settled);
    }
    UpdatedPool {
        context,
        record,
        failure,
        round_failure,
        holds,
        request_error,
    }
}
