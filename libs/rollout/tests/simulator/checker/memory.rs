//! What the checker remembers of each node and each pool.

use std::collections::{BTreeMap, BTreeSet};

use super::record_json::RecordJson;
use crate::api::annotation::{TASKS, TURN};
use crate::api::{Api, NodeObject, PoolName};

/// The controller has seen and acted on everything that is older than this many seconds. A story
/// keeps a cache stale for ten seconds at most.
pub(super) const LONGEST_LAG: i64 = 12;

#[derive(Default)]
pub(crate) struct Checker {
    pub(super) nodes: BTreeMap<String, NodeMemory>,
    pub(super) pools: BTreeMap<PoolName, PoolMemory>,
    pub(super) controller_started_at: i64,
    /// How many nodes were deleted while a round may have seemed to have put them in trouble.
    pub(super) vanished_in_rounds: usize,
}

impl Checker {
    pub(super) fn pool_mut(&mut self, pool: PoolName) -> &mut PoolMemory {
        self.pools.entry(pool).or_default()
    }

    /// The rollout in the record that the pool last stored.
    pub(super) fn present_rollout(&self, pool: PoolName) -> Option<RolloutId> {
        let number = self.pools[&pool].record.rollout_id()?;
        Some(RolloutId { pool, number })
    }

    pub(super) fn was_started_by_present_rollout(&self, node: &NodeObject, pool: PoolName) -> bool {
        let target = self.pools[&pool].record.rollout_target();
        target == Some(node.desired_config())
            && self.nodes[&node.name].started_by == self.present_rollout(pool)
    }
}

/// Identifies one rollout in the cluster.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct RolloutId {
    pub(super) pool: PoolName,
    number: u64,
}

#[derive(Default)]
pub(super) struct NodeMemory {
    /// The rollout that last started the node.
    pub(super) started_by: Option<RolloutId>,
    /// Whether the node was unhealthy when it was started or cordoned, and has been so ever since.
    pub(super) was_unhealthy_before_turn: bool,
    /// From when `nodeTimeout` counts: the node's start, the controller's last answer to it, or its
    /// recovery from trouble that was older than its turn.
    pub(super) timeout_start: i64,
    /// Whether the node is unhealthy, and has not been healthy since its own update.
    pub(super) is_unhealthy_since_update: bool,
    /// Whether an autoscaler began to remove the node while it was in no trouble.
    pub(super) left_while_healthy: bool,
    /// When the Node last changed while it was unhealthy or failed. A recovery is such a change.
    pub(super) last_in_trouble: i64,
    /// Since when the node has been done, healthy and schedulable.
    pub(super) in_service_since: Option<i64>,
    pub(super) last_turn_was_in_round: bool,
    /// When the node first asked for a refresh or a reboot that it has not had yet.
    pub(super) asked_at: Option<i64>,
    /// Since when the node has been done and healthy, whether or not somebody has cordoned it.
    pub(super) done_and_healthy_since: Option<i64>,
    /// When the node last finished a turn. A new node's first config is no turn.
    pub(super) turn_ended: Option<i64>,
    /// Set once the node has been given a patch.
    pub(super) patch: Option<PatchMemory>,
}

/// What became of the last patch that a node was given.
#[derive(Default)]
pub(super) struct PatchMemory {
    /// Whether the node has been done and healthy since then, for all of any soak.
    pub(super) has_passed: bool,
    /// Whether the node was done and healthy before the controller acted in this second.
    pub(super) is_soaking: bool,
}

impl NodeMemory {
    /// From now on, nothing that happens to the node is evidence against a rollout.
    pub(super) fn note_turn_in_round(&mut self, now: i64) {
        self.started_by = None;
        self.last_turn_was_in_round = true;
        self.timeout_start = now;
        self.was_unhealthy_before_turn = false;
    }

    /// Notes a change from one version of a Node to the next.
    pub(super) fn note_change(&mut self, previous: &NodeObject, node: &NodeObject, now: i64) {
        let was_updated = is_drained_for_update(previous)
            || is_drained_for_update(node)
            || previous.current_config() != node.current_config()
            || (previous.has_refresh_granted() && !node.has_refresh_granted())
            || (previous.has_tasks() && !node.has_tasks());
        if node.is_healthy() {
            self.is_unhealthy_since_update = false;
        } else if was_updated {
            self.is_unhealthy_since_update = true;
        }

        if node.is_healthy() && self.was_unhealthy_before_turn {
            self.was_unhealthy_before_turn = false;
            self.timeout_start = now;
        }
        if previous.has_open_request() && !node.has_open_request() {
            self.timeout_start = now;
        }

        if node.has_refresh_granted() || node.has_tasks() {
            self.asked_at = None;
        } else if node.asks_for_refresh() || node.reboot_request().is_some() || node.wants_reboot()
        {
            self.asked_at.get_or_insert(now);
        }

        self.note_progress_of_turn(previous, node, now);

        let was_in_trouble = !previous.is_healthy() || previous.has_failed();
        if was_in_trouble {
            self.last_in_trouble = now;
        }
        if node.is_leaving() && !previous.is_leaving() {
            self.left_while_healthy = !was_in_trouble;
        }

        if node.is_done() && node.is_healthy() && !node.cordoned {
            self.in_service_since.get_or_insert(now);
        } else {
            self.in_service_since = None;
        }
    }

    fn note_progress_of_turn(&mut self, previous: &NodeObject, node: &NodeObject, now: i64) {
        let has_new_tasks = previous.annotation(TASKS) != node.annotation(TASKS);
        if has_new_tasks && node.patch_order().is_some() {
            self.patch = Some(PatchMemory::default());
        }
        let has_had_turn = !node.annotation(TURN).is_empty() && !node.was_configured_as_new();
        if has_had_turn && node.is_done() && !previous.is_done() {
            self.turn_ended = Some(now);
        }
        if node.is_done() && node.is_healthy() {
            self.done_and_healthy_since.get_or_insert(now);
        } else {
            self.done_and_healthy_since = None;
        }
    }
}

fn is_drained_for_update(node: &NodeObject) -> bool {
    node.is_drained_by_us() && !node.is_done()
}

#[derive(Default)]
pub(super) struct PoolMemory {
    /// The record that the controller last stored.
    pub(super) record: RecordJson,
    /// The configs that an administrator has retried or rolled back to. These may leave the
    /// record's lists.
    pub(super) requested_configs: BTreeSet<String>,
    /// The missing configs whose loss an administrator has accepted.
    pub(super) accepted_configs: BTreeSet<String>,
    /// The largest odd size that the control plane has kept for a while since the last `accept`.
    pub(super) control_plane_size: usize,
    /// `None` while the pool is deleted.
    inputs: Option<PoolInputs>,
    pub(super) inputs_changed_at: i64,
    limits: PoolLimits,
    limits_changed_at: i64,
    pub(super) evidence: RolloutEvidence,
    /// What the checker has seen against the pool's rounds. It outlasts rollouts.
    pub(super) round_evidence: RolloutEvidence,
    /// What the checker has seen against the pool's patches.
    pub(super) patch_evidence: RolloutEvidence,
    /// The last time at which the pool had no canaries, so that a prover needed no soak.
    pub(super) last_without_canaries: i64,
    pub(super) has_pause_since: Option<i64>,
    /// Set while the pool waits for the cluster's budget. It has the times at which other pools
    /// have started nodes meanwhile.
    pub(super) waves_ahead: Option<BTreeMap<PoolName, BTreeSet<i64>>>,
}

/// The facts about a pool whose change starts its settle time again.
#[derive(PartialEq)]
struct PoolInputs {
    uid: u64,
    has_policy: bool,
    rendered: String,
}

/// The facts that decide how many of a pool's nodes may be disrupted.
#[derive(Default, PartialEq)]
struct PoolLimits {
    budget: Option<usize>,
    node_timeout: i64,
    member_numbers: Vec<usize>,
}

/// What the checker has seen against a pool's present rollout.
#[derive(Default)]
pub(super) struct RolloutEvidence {
    /// Whether the rollout had cause to fail when the checker last looked.
    has_cause_to_fail: bool,
    /// The last time at which the rollout had cause to fail.
    last_cause_to_fail: Option<i64>,
    /// How many started nodes were deleted while they may have seemed to be in trouble. Two of
    /// these allow the rollout to fail.
    pub(super) vanished_nodes: usize,
    /// How many started nodes were deleted after the config had clearly killed them. Two of these
    /// require the rollout to fail.
    pub(super) killed_nodes: usize,
}

impl RolloutEvidence {
    pub(super) fn note_cause(&mut self, has_cause: bool, now: i64) {
        // Nothing changes between two observations, so a cause that was there at the last one has
        // lasted until now.
        if has_cause || self.has_cause_to_fail {
            self.last_cause_to_fail = Some(now);
        }
        self.has_cause_to_fail = has_cause;
    }

    pub(super) fn has_recent_cause(&self, now: i64) -> bool {
        self.last_cause_to_fail
            .is_some_and(|time| now - time <= LONGEST_LAG)
    }
}

impl PoolMemory {
    /// Notes when the pool's inputs and limits change, and how large the control plane is.
    pub(super) fn note_changes(&mut self, pool: PoolName, api: &Api) {
        let objects = &api.pools[&pool];
        let inputs = objects.pool.as_ref().map(|object| PoolInputs {
            uid: object.uid,
            has_policy: objects.policy.is_some(),
            rendered: objects.rendered.clone(),
        });
        if self.inputs != inputs {
            self.inputs = inputs;
            self.inputs_changed_at = api.now;
        }

        // The controller need not remember a size that it had no time to see.
        if pool == PoolName::Master && self.has_stable_limits(api.now) {
            let size = round_down_to_odd(self.limits.member_numbers.len());
            self.control_plane_size = self.control_plane_size.max(size);
        }

        let limits = PoolLimits {
            budget: objects.pool.as_ref().map(|object| object.budget),
            node_timeout: objects.node_timeout(),
            member_numbers: api.members(pool).map(|node| node.number).collect(),
        };
        if self.limits != limits {
            self.limits = limits;
            self.limits_changed_at = api.now;
        }
    }

    /// Whether the pool's limits have been the same for so long that the controller knows them.
    pub(super) fn has_stable_limits(&self, now: i64) -> bool {
        now - self.limits_changed_at > LONGEST_LAG
    }
}

fn round_down_to_odd(number: usize) -> usize {
    if number.is_multiple_of(2) {
        number.saturating_sub(1)
    } else {
        number
    }
}
