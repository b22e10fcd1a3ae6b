//! Works out how far a change has come in one pool.

use mco_crds::Revision;
use mco_crds::names::condition::{DEGRADED, RENDER_DEGRADED, UPDATED};
use mco_crds::names::reason::INVALID_SPEC;
use mco_crds::parsed::UpdateProgress;
use mco_manifests::Problem;
use mco_rollout::{RolloutState, Turn, TurnCause};

use super::state::{PoolFailure, WaitState};
use crate::progress::{NodeView, PoolView};
use crate::snapshot::{NextPatchRound, Pool, Snapshot};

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

    let is_updated =
        view.nodes.iter().all(needs_no_update) && pool.status().conditions.is_true(UPDATED);
    if is_updated && !is_about_to_be_patched(view) {
        return WaitState::Done {
            target: config,
            nodes_without_daemon,
            has_had_tasks: false,
        };
    }

    // The pool's own count is too high until the controller has seen a request for a reboot.
    let tasks_left = view.describe_tasks_left();
    let updated = if tasks_left.is_none() {
        view.updated
    } else {
        view.nodes.iter().filter(|node| is_finished(node)).count()
    };
    WaitState::Updating {
        updated,
        total: view.total,
        tasks_left,
        note: note.or_else(|| describe_delayed_node(snapshot, view)),
    }
}

/// A round that waits for its window is not waited for, because that may take weeks, and meanwhile
/// the pool is updated.
fn is_about_to_be_patched(view: &PoolView) -> bool {
    let patching = view.patching.as_ref();
    let is_beginning =
        patching.is_some_and(|patching| patching.next_round == NextPatchRound::Beginning);
    let mut nodes = view.nodes.iter();
    is_beginning && nodes.any(|node| node.causes.contains(TurnCause::Patching))
}

fn is_finished(node: &NodeView) -> bool {
    node.turn == Turn::Updated && node.causes.is_empty()
}

/// Quotes a daemon that says why its node's drain has not begun, as it does when a hook fails.
fn describe_delayed_node(snapshot: &Snapshot, view: &PoolView) -> Option<String> {
    for shown in view.nodes.iter().filter(|node| node.turn == Turn::Updating) {
        if let Ok(node) = snapshot.node(&shown.name)
            && !node.reason.is_empty()
        {
            return Some(format!(
                "Node {}: {}",
                shown.name,
                node.reason.replace('\n', "; ")
            ));
        }
    }
    None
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
    does_each_failed_node_get_new_try(config, snapshot, view)
}

/// Whether the pool has degraded nodes, and each of them failed on a config other than this one, or
/// is about to try its reboot or its patch again.
fn does_each_failed_node_get_new_try(config: &str, snapshot: &Snapshot, view: &PoolView) -> bool {
    let mut has_degraded_node = false;
    for node in snapshot.nodes.iter() {
        if !node.progress.is_degraded() || !has_node(view, node.name()) {
            continue;
        }
        let tries_task_again = node.tasks.is_some() && node.retry_requested;
        let gets_new_try = node.desired.as_ref() != config || tries_task_again;
        if node.progress != UpdateProgress::Failed || !gets_new_try {
            return false;
        }
        has_degraded_node = true;
    }
    has_degraded_node
}

fn has_node(view: &PoolView, name: &str) -> bool {
    let by_name = |node: &NodeView| node.name.as_str().cmp(name);
    view.nodes.binary_search_by(by_name).is_ok()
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
