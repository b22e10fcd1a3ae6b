//! Renders the pools that a change affects, and finds the config that each is compared with.

use mco_crds::names::WORKER;
use mco_manifests::{Kind, Problem};
use mco_render::{HostConfig, Rendered};
use mco_rollout::Fleet;
use serde_json::Value;

use super::change::{ClusterChange, PreviousPool};
use super::nodes::managed_nodes;
use super::openshift::warn_where_openshift_differs;
use crate::snapshot::{Pool, Snapshot};

/// A pool that the change affects, with its config before and after the change.
pub(super) struct RenderedPool<'a> {
    /// The pool as it is after the change.
    pub(super) pool: Pool<'a>,
    /// The pool's target before the change. A new pool has none.
    pub(super) old_name: Option<String>,
    pub(super) old: HostConfig,
    /// The config that the pool's MachineConfigs render to after the change.
    pub(super) new_name: String,
    pub(super) new: HostConfig,
    pub(super) gains_nodes: bool,
}

/// The config that a pool's new config is compared with.
#[derive(Default)]
struct Baseline {
    /// The pool's target. This is `None` if the config is not the pool's own.
    name: Option<String>,
    config: HostConfig,
}

/// A pool that cannot be rendered is left out, and its errors go to `problems`.
pub(super) fn render_affected_pools<'a>(
    change: &ClusterChange<'a>,
    fleet_after: &Fleet,
    problems: &mut Vec<Problem>,
) -> Vec<RenderedPool<'a>> {
    let mut rendered_pools = Vec::new();
    for pool in change.after.pools() {
        if let Some(rendered) = render_if_affected(change, pool, fleet_after, problems) {
            rendered_pools.push(rendered);
        }
    }
    rendered_pools
}

fn render_if_affected<'a>(
    change: &ClusterChange,
    pool: Pool<'a>,
    fleet_after: &Fleet,
    problems: &mut Vec<Problem>,
) -> Option<RenderedPool<'a>> {
    let ClusterChange { before, after, .. } = change;
    let name = pool.name();

    // A pool that the change does not affect is not rendered, so that its own problems do not get
    // in the way of this plan.
    let gains_nodes = gains_nodes(change, name, fleet_after);
    if !gains_nodes && !has_changed_inputs(change, &pool) {
        return None;
    }

    if let Err(error) = pool.spec.rollout_budget() {
        problems.push(Problem::of(error, pool.object));
    }
    let rendered = after.render_with_images(&pool, before.images(name), problems)?;

    let rendered_before = render_ignoring_problems(before, name);
    let baseline = baseline(before, name, rendered_before.as_ref());
    let plan = change.plan(&baseline.config, &rendered.host);
    if let Some(rendered_before) = &rendered_before
        && before.is_openshift()
    {
        warn_where_openshift_differs(pool.object, rendered_before, &rendered, &plan, problems);
    }

    // A target keeps its name if the new config means the same.
    let new_name = match &baseline.name {
        Some(old_name) if plan.changes().is_empty() => old_name.clone(),
        _ => rendered.name,
    };
    Some(RenderedPool {
        pool,
        old_name: baseline.name,
        old: baseline.config,
        new_name,
        new: rendered.host,
        gains_nodes,
    })
}

fn gains_nodes(change: &ClusterChange, pool_name: &str, fleet_after: &Fleet) -> bool {
    managed_nodes(fleet_after, pool_name)
        .iter()
        .any(|node| change.previous_pool(node, pool_name) != PreviousPool::Same)
}

/// Whether the pool is new, or the change alters anything that its render or its rollout reads.
fn has_changed_inputs(change: &ClusterChange, pool: &Pool) -> bool {
    let ClusterChange { before, after, .. } = change;
    let Some(pool_before) = before.find_pool(pool.name()) else {
        return true;
    };

    let configuration_before = before.machine_configuration(&mut Vec::new());
    let configuration_after = after.machine_configuration(&mut Vec::new());
    pool_before.object.spec() != pool.object.spec()
        || before.sources_of(&pool_before) != after.sources_of(pool)
        || configuration_before.irreconcilable_validation_overrides
            != configuration_after.irreconcilable_validation_overrides
        || rollout_policy_spec(before, pool.name()) != rollout_policy_spec(after, pool.name())
}

fn rollout_policy_spec(snapshot: &Snapshot, pool_name: &str) -> Option<Value> {
    let policy = snapshot.manifests.get(Kind::RolloutPolicy, pool_name)?;
    Some(policy.spec())
}

fn render_ignoring_problems(snapshot: &Snapshot, pool_name: &str) -> Option<Rendered> {
    let pool = snapshot.find_pool(pool_name)?;
    snapshot.render(&pool, &mut Vec::new())
}

fn baseline(before: &Snapshot, pool_name: &str, fresh_render: Option<&Rendered>) -> Baseline {
    if let Some(target) = present_target(before, pool_name, fresh_render) {
        return target;
    }

    // Most nodes of a new pool come from `worker`, so its config is compared with theirs.
    let worker_target = present_target(before, WORKER, None).unwrap_or_default();
    Baseline {
        name: None,
        config: worker_target.config,
    }
}

/// A pool's target. If the pool has none yet, or a dump lacks the rendered config, a fresh render
/// of the pool stands in for it.
fn present_target(
    before: &Snapshot,
    pool_name: &str,
    fresh_render: Option<&Rendered>,
) -> Option<Baseline> {
    let pool = before.find_pool(pool_name)?;
    let name = match pool.target() {
        "" => &fresh_render?.name,
        target => target,
    };
    let config = match before.host_config(name) {
        Some(stored) => stored,
        None => fresh_render?.host.clone(),
    };
    Some(Baseline {
        name: Some(name.to_owned()),
        config,
    })
}
