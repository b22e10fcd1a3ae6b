//! Works out how far a change has come in one pool.

use mco_crds::Revision;
use mco_crds::names::condition::{DEGRADED, RENDER_DEGRADED, UPDATED};
use mco_crds::names::reason::INVALID_SPEC;
use mco_crds::parsed::UpdateProgress;
use mco_manifests::Problem;
use mco_rollout::{RolloutState, Turn};

use super::state::{PoolFailure, WaitState};
use crate::progress::{NodeView, PoolView};
use crate::snapshot::{Pool, Snapshot};

/// Renders the pool, and compares the cluster with the result. The render's problems go to
/// `problems`.
pub(super) fn assess_pool(
    snapshot: &Snapshot,
    pool: &Pool,
    view: &PoolView,
    problems: &mut Vec<Problem>,
) -> WaitState {
    let Some(rendered) = snapshot.render(pool, problems) else {
        return WaitState::Failed(PoolFailure::CannotRender);
    };
    let config = rendered.name;

    if let Some(degraded) = pool.status().conditions.get_if_true(DEGRADED)
        && !may_repair_pool(&config, snapshot, pool, view, &degraded.reason)
    {
        let message = degraded.message.clone();
        return WaitState::Failed(PoolFailure::Degraded { message });
    }

    let nodes_without_daemon = nodes_without_daemon(view);
    if !view.nodes.is_empty() && nodes_without_daemon.len() == view.nodes.len() {
        let nodes = nodes_without_daemon;
        return WaitState::Failed(PoolFailure::NoDaemon { nodes });
    }

    let note = view.notes.first().map(|note| note.one_line());
    if !has_controller_rendered(&config, snapshot, pool) {
        return WaitState::NotRendered { config, note };
    }

    if view.nodes.iter().all(needs_no_update) && pool.status().conditions.is_true(UPDATED) {
        return WaitState::Done {
            target: config,
            nodes_without_daemon,
        };
    }
    WaitState::Updating {
        updated: view.updated,
        total: view.total,
        note,
    }
}

/// Whether rolling out `config` may be about to end the degradation of a pool.
fn may_repair_pool(
    config: &str,
    snapshot: &Snapshot,
    pool: &Pool,
    view: &PoolView,
    degraded_reason: &str,
) -> bool {
    // After a rollback, any config that has not been rejected gets a new try.
    let record = snapshot.load_record(pool).record;
    if record.rollback.is_some() {
        return record.rejection(config).is_none();
    }

    // No config helps while the pool's spec, its rollout policy or its render is at fault.
    let is_invalid =
        degraded_reason == INVALID_SPEC || degraded_reason == RolloutState::InvalidPolicy.as_str();
    if is_invalid || pool.status().conditions.is_true(RENDER_DEGRADED) {
        return false;
    }
    have_nodes_failed_only_on_other_configs(config, snapshot, view)
}

/// Whether the pool has degraded nodes, and each of them failed on a config other than this one.
fn have_nodes_failed_only_on_other_configs(
    config: &str,
    snapshot: &Snapshot,
    view: &PoolView,
) -> bool {
    let mut has_degraded_node = false;
    for node in snapshot.nodes.iter() {
        if !node.progress.is_degraded() || !has_node(view, node.name()) {
            continue;
        }
        if node.progress != UpdateProgress::Failed || node.desired.as_ref() == config {
            return false;
        }
        has_degraded_node = true;
    }
    has_degraded_node
}

fn has_node(view: &PoolView, name: &str) -> bool {
    view.nodes.iter().any(|node| node.name == name)
}

fn nodes_without_daemon(view: &PoolView) -> Vec<String> {
    let mut names = Vec::new();
    for node in &view.nodes {
        if node.turn == Turn::NoDaemon {
            names.push(node.name.clone());
        }
    }
    names
}

/// Whether the controller has made `config` the pool's target, from the present ControllerConfig.
fn has_controller_rendered(config: &str, snapshot: &Snapshot, pool: &Pool) -> bool {
    if let Some(rendered_from) = pool.annotations().rendered_from
        && let Some(controller_config) = snapshot.controller_config()
        && rendered_from.controller_config != Revision::of(&controller_config.metadata())
    {
        return false;
    }
    pool.target() == config && pool.is_observed()
}

fn needs_no_update(node: &NodeView) -> bool {
    matches!(node.turn, Turn::Updated | Turn::NoDaemon | Turn::Leaving)
}
