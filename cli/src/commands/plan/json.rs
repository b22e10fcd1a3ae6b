//! The JSON form of a plan.

use jiff::Timestamp;
use mco_crds::parsed::ValidatedRolloutPolicy;
use mco_crds::{OnFailure, Updates};
use mco_manifests::{Problem, Secrets};
use serde::Serialize;

use super::preview::{Preview, comparison};
use crate::forecast::{NodeForecast, PoolForecast, PreviousPool};
use crate::output::changes::{ActionJson, ChangeJson, ItemJson, OutcomeJson};
use crate::snapshot::Causes;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PlanJson<'a> {
    changed: bool,
    complete: bool,
    not_previewed: &'a [Problem],
    pools: Vec<PoolJson<'a>>,
    deleted_pools: &'a [String],
    warnings: &'a [Problem],
}

impl<'a> PlanJson<'a> {
    pub(super) fn new(preview: &'a Preview, warnings: &'a [Problem], secrets: Secrets) -> Self {
        let mut pools = Vec::new();
        for pool in &preview.pools {
            pools.push(PoolJson::new(pool, secrets));
        }
        Self {
            changed: preview.has_changes(),
            complete: preview.is_complete(),
            not_previewed: &preview.not_previewed,
            pools,
            deleted_pools: &preview.deleted_pools,
            warnings,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PoolJson<'a> {
    name: &'a str,
    from: Option<&'a str>,
    to: &'a str,
    /// This is false if `to` only stands in for a name that cannot be known.
    to_is_known: bool,
    paused: bool,
    at_once: usize,
    /// The controller's `--max-unavailable`.
    cluster_budget: Option<String>,
    disruption: String,
    actions: Vec<ActionJson>,
    /// The items whose changes cause the disruption.
    causes: Vec<ItemJson>,
    changes: Vec<ChangeJson>,
    policy: Option<RolloutPolicyJson<'a>>,
    waves: usize,
    nodes: Vec<NodeJson<'a>>,
    outcomes: Vec<OutcomeJson<'a>>,
}

impl<'a> PoolJson<'a> {
    fn new(pool: &'a PoolForecast, secrets: Secrets) -> Self {
        let causes = pool.plan.causes().map(|cause| ItemJson::new(&cause.item));
        Self {
            name: &pool.name,
            from: pool.old_target.as_deref(),
            to: &pool.new_target,
            to_is_known: pool.is_new_target_known,
            paused: pool.paused,
            at_once: pool.max_unavailable,
            cluster_budget: pool.cluster_budget.map(|budget| budget.to_string()),
            disruption: pool.disruption().to_string(),
            actions: ActionJson::list(&pool.plan.actions()),
            causes: causes.collect(),
            changes: ChangeJson::list(&comparison(pool, secrets)),
            policy: pool.rollout_policy.as_ref().map(RolloutPolicyJson::new),
            waves: pool.wave_count(),
            outcomes: OutcomeJson::list(&pool.outcomes, secrets),
            nodes: pool.nodes.iter().map(NodeJson::new).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeJson<'a> {
    name: &'a str,
    from: &'a str,
    /// This is null if the node stays in its pool, and empty if it was in no pool.
    joins_from: Option<&'a str>,
    wave: Option<usize>,
    canary: bool,
    held: bool,
    /// Whether the node keeps its config.
    refresh: bool,
    causes: &'a Causes,
    reboot_reason: Option<&'a str>,
    not_before: Option<String>,
    disruption: String,
    actions: Vec<ActionJson>,
}

impl<'a> NodeJson<'a> {
    fn new(node: &'a NodeForecast) -> Self {
        let joins_from = match &node.previous_pool {
            PreviousPool::Same => None,
            PreviousPool::Other(pool) => Some(pool.as_str()),
            PreviousPool::NoPool => Some(""),
        };
        Self {
            name: &node.name,
            from: &node.old_config,
            joins_from,
            wave: node.wave,
            canary: node.is_canary,
            held: node.is_held,
            refresh: node.keeps_config,
            causes: &node.causes,
            reboot_reason: node.reboot_reason.as_deref(),
            not_before: node
                .not_before
                .filter(|time| *time > Timestamp::now())
                .map(|time| format!("{time:.0}")),
            disruption: node.disruption().to_string(),
            actions: ActionJson::list(&node.actions()),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RolloutPolicyJson<'a> {
    soak_seconds: Option<i64>,
    /// Whether the windows and freezes let a node start now.
    open: bool,
    opens_at: Option<String>,
    gates: Vec<&'a str>,
    on_failure: OnFailure,
    pause_between_nodes_seconds: Option<i64>,
    reboots_when_required: bool,
    patching: Option<PatchingJson>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PatchingJson {
    updates: Updates,
    every_seconds: i64,
}

impl<'a> RolloutPolicyJson<'a> {
    fn new(policy: &'a ValidatedRolloutPolicy) -> Self {
        let canaries = policy.canaries.as_ref();
        let closed_period = policy.schedule.closed_period(Timestamp::now());
        let opens_at = closed_period.as_ref().and_then(|period| period.until);
        let on_failure = if policy.rolls_back {
            OnFailure::Rollback
        } else {
            OnFailure::Halt
        };
        Self {
            soak_seconds: canaries.map(|canaries| canaries.soak.as_secs()),
            open: closed_period.is_none(),
            opens_at: opens_at.as_ref().map(Timestamp::to_string),
            gates: policy.health_gates().map(|gate| gate.name).collect(),
            on_failure,
            pause_between_nodes_seconds: policy.pause_between_nodes.map(|pause| pause.as_secs()),
            reboots_when_required: policy.reboots_when_required,
            patching: policy.patching.as_ref().map(|patching| PatchingJson {
                updates: patching.scope.updates,
                every_seconds: patching.every.as_secs(),
            }),
        }
    }
}
