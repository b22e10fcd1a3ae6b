//! Describes where a pool stands.

use std::collections::BTreeMap;

use mco_crds::Conditions;
use mco_crds::names::condition::{
    DEGRADED, DRAIN_BLOCKED, RENDER_BLOCKED, ROLLOUT_WAITING, UPDATED, UPDATING,
};
use mco_crds::parsed::ValidatedRolloutPolicy;
use mco_rollout::{PoolDecision, RolloutState, TurnCause};
use serde::Serialize;

use super::node::{NodeView, node_views};
use super::notes::{Note, pool_notes};
use super::patching::PatchingView;
use super::urgency::Urgency;
use crate::snapshot::{Pool, RolloutInputs, Snapshot};

/// A pool as `status` shows it. This is also its JSON form.
#[derive(Serialize)]
pub(crate) struct PoolView {
    pub(crate) name: String,
    pub(crate) target: String,
    /// One word, for display only. It can be any reason that a controller gives in a condition.
    pub(crate) state: String,
    /// How many nodes are updated, according to the pool's status.
    pub(crate) updated: usize,
    /// How many nodes the pool has, according to its status.
    pub(crate) total: usize,
    pub(crate) notes: Vec<Note>,
    /// How many nodes are in each state.
    pub(crate) summary: BTreeMap<&'static str, usize>,
    /// The nodes, sorted by name.
    pub(crate) nodes: Vec<NodeView>,
    /// This is set if the pool's rollout policy has `patching`.
    pub(crate) patching: Option<PatchingView>,
    #[serde(skip)]
    pub(crate) urgency: Urgency,
}

impl PoolView {
    /// Counts the nodes that have yet to finish a reboot or a patch, as in `turns left: 2 for
    /// patching`. Returns `None` if there are none.
    pub(crate) fn describe_tasks_left(&self) -> Option<String> {
        let mut counts = BTreeMap::<TurnCause, usize>::new();
        for task in self.nodes.iter().flat_map(|node| node.causes.tasks()) {
            *counts.entry(task).or_default() += 1;
        }
        if counts.is_empty() {
            return None;
        }

        let mut phrases = Vec::new();
        for (task, count) in counts {
            phrases.push(format!("{count} for {}", task.as_str()));
        }
        Some(format!("turns left: {}", phrases.join(", ")))
    }
}

/// Describes every pool that the cluster has.
pub(crate) fn pool_views(snapshot: &Snapshot) -> Vec<PoolView> {
    let rollout_inputs = RolloutInputs::new(snapshot);
    let decision = rollout_inputs.decide();

    let mut views = Vec::new();
    for pool in snapshot.pools() {
        if pool.is_in_cluster()
            && let Some(pool_decision) = decision.pools.get(pool.name())
        {
            // An invalid policy is reported by the pool's conditions.
            let policy = snapshot.rollout_policy(pool.name()).unwrap_or_default();
            views.push(pool_view(
                &pool,
                policy.as_ref(),
                pool_decision,
                &rollout_inputs,
            ));
        }
    }
    views
}

fn pool_view(
    pool: &Pool,
    policy: Option<&ValidatedRolloutPolicy>,
    decision: &PoolDecision,
    inputs: &RolloutInputs,
) -> PoolView {
    let status = pool.status();
    let state = shown_state(pool, &status.conditions);
    let causes = inputs.turn_causes(pool.name(), decision);
    let nodes = node_views(pool, decision, &inputs.fleet, causes);

    let mut patching = None;
    if let Some(policy) = policy
        && let Some(schedule) = decision.patching
    {
        let next_round = inputs.next_patch_round(pool.name(), decision);
        patching = PatchingView::new(policy, schedule, next_round);
    }

    let mut summary = BTreeMap::new();
    for node in &nodes {
        *summary.entry(node.state.as_str()).or_default() += 1;
    }

    PoolView {
        name: pool.name().to_owned(),
        target: pool.target().to_owned(),
        state: state.word.to_owned(),
        updated: usize::try_from(status.updated_machine_count).unwrap_or_default(),
        total: usize::try_from(status.machine_count).unwrap_or_default(),
        notes: pool_notes(pool, decision, &status.conditions),
        summary,
        nodes,
        patching,
        urgency: state.urgency,
    }
}

struct ShownState<'a> {
    word: &'a str,
    urgency: Urgency,
}

impl<'a> ShownState<'a> {
    fn new(word: &'a str, urgency: Urgency) -> Self {
        Self { word, urgency }
    }
}

/// Picks the one word that says most about a pool.
fn shown_state<'a>(pool: &Pool, conditions: &'a Conditions) -> ShownState<'a> {
    if let Some(degraded) = conditions.get_if_true(DEGRADED) {
        if degraded.reason.is_empty() {
            return ShownState::new(DEGRADED, Urgency::Failed);
        }
        return ShownState::new(&degraded.reason, Urgency::Failed);
    }
    if conditions.is_true(RENDER_BLOCKED) {
        return ShownState::new(RENDER_BLOCKED, Urgency::Stalled);
    }
    if let Some(waiting) = conditions.get_if_true(ROLLOUT_WAITING) {
        return ShownState::new(&waiting.reason, Urgency::Stalled);
    }
    if conditions.is_true(UPDATED) {
        return ShownState::new(UPDATED, Urgency::Done);
    }
    if pool.spec.paused {
        return ShownState::new(RolloutState::Paused.as_str(), Urgency::Stalled);
    }
    if conditions.is_true(DRAIN_BLOCKED) {
        return ShownState::new(DRAIN_BLOCKED, Urgency::Stalled);
    }

    // While `RolloutWaiting` is false, its reason says how the pool moves, as in `Canary`.
    if let Some(not_waiting) = conditions.get(ROLLOUT_WAITING)
        && !not_waiting.reason.is_empty()
        && not_waiting.reason != RolloutState::Done.as_str()
    {
        return ShownState::new(&not_waiting.reason, Urgency::Moving);
    }
    ShownState::new(UPDATING, Urgency::Moving)
}
