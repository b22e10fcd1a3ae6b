//! Decides which nodes to write to. One decision covers all pools, because the control plane's cap does.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use mco_render::pool::{Budget, Progress, Turn, control_plane_cap};

use crate::observe::{Fleet, Pending, Seat, Situation};

/// For a pool whose nodes may move now.
#[derive(Clone, Copy, Debug)]
pub(super) struct Orders<'a> {
    pub(super) target: &'a str,
    pub(super) budget: Budget,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    /// Set `desiredConfig`, and lift the taint.
    Start {
        pool: String,
        target: String,
    },
    Taint,
    Untaint,
}

/// Why a node may be aimed at the target. Earlier kinds go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// It failed on another config and our drain holds it out of service, so moving it takes nothing more down.
    Rescue,
    /// It is on its way to another config. Turning it round takes nothing more down, and may save a reboot.
    Redirect,
    /// It failed on another config, but is in service.
    Retry,
    /// It is in service, and it is its turn.
    Fresh,
}

/// How many nodes are down, and how many may be.
struct Allowance {
    down: usize,
    limit: usize,
}

/// At most `room` writes, by node name: first those that start updates, then those that only change the taint.
pub(super) fn decide(fleet: &Fleet, orders: &BTreeMap<&str, Orders>, room: usize) -> Vec<(String, Action)> {
    let mut control_plane = control_plane(fleet, orders);
    let mut actions = Vec::new();
    for (pool, orders) in orders {
        let start = Action::Start { pool: (*pool).into(), target: orders.target.into() };
        let nodes = starts(fleet, pool, orders, &mut control_plane, room - actions.len());
        actions.extend(nodes.into_iter().map(|node| (node.name().to_owned(), start.clone())));
    }
    let started: BTreeSet<_> = actions.iter().map(|(node, _)| node.clone()).collect();
    let taints = fleet.rosters().flat_map(|(pool, roster)| {
        let target = orders.get(pool).map(|orders| orders.target);
        let groups = roster.iter().filter_map(move |(situation, nodes)| Some((taint(situation, pool, target)?, nodes)));
        groups.flat_map(|(action, nodes)| nodes.iter().map(move |node| (node.name().to_owned(), action.clone())))
    });
    actions.extend(taints.filter(|(node, _)| !started.contains(node)).take(room - actions.len()));
    actions
}

/// Every control-plane node counts here, whatever its pool and even with no daemon: etcd does not care.
fn control_plane(fleet: &Fleet, orders: &BTreeMap<&str, Orders>) -> Allowance {
    let (mut nodes, mut down) = (0, 0);
    for (pool, _) in fleet.rosters() {
        let target = orders.get(pool).map(|orders| orders.target);
        nodes += fleet.count(pool, |node| node.control_plane && node.seat == Seat::Member);
        down += fleet.count(pool, |node| node.control_plane && node.seat == Seat::Member && is_down(node, target));
    }
    Allowance { down, limit: control_plane_cap(nodes) }
}

fn starts<'a>(
    fleet: &'a Fleet,
    pool: &str,
    orders: &Orders,
    control_plane: &mut Allowance,
    room: usize,
) -> Vec<&'a Turn> {
    let mut own = Allowance {
        down: fleet.count(pool, |node| node.is_counted() && is_down(node, Some(orders.target))),
        limit: orders.budget.of(fleet.count(pool, Situation::is_counted)),
    };
    let groups = fleet
        .roster(pool)
        .iter()
        .filter_map(|(situation, nodes)| Some((claim(situation, orders.target)?, situation, nodes)));
    let queue = groups.map(|(claim, situation, nodes)| nodes.iter().map(move |node| (claim, node, situation))).kmerge();

    let mut chosen = Vec::new();
    for (claim, node, situation) in queue {
        let cost = usize::from(claim >= Claim::Retry);
        if chosen.len() == room || claim != Claim::Rescue && own.down + cost > own.limit {
            break;
        }
        if situation.control_plane {
            if control_plane.down + cost > control_plane.limit {
                continue;
            }
            control_plane.down += cost;
        }
        own.down += cost;
        // A node whose taint is being written keeps its place, and starts when that write has settled.
        if situation.pending.is_none() {
            chosen.push(node);
        }
    }
    chosen
}

/// Whether a node uses up budget. `target` is `None` for a pool whose nodes may not move.
fn is_down(node: &Situation, target: Option<&str>) -> bool {
    match node.progress {
        _ if !node.is_healthy() => true,
        Progress::Updating => true,
        // A failure at the target stops the rollout. One on another config is first in line, and is counted then.
        Progress::Failed => node.drain_requested || target.is_none_or(|target| *node.desired == *target),
        _ => false,
    }
}

fn claim(node: &Situation, target: &str) -> Option<Claim> {
    let available = node.seat == Seat::Member && matches!(node.pending, None | Some(Pending::Taint));
    match node.progress {
        _ if !available || *node.desired == *target => None,
        Progress::Failed if node.drain_requested => Some(Claim::Rescue),
        Progress::Updating if node.ready && (!node.cordoned || node.drain_requested) => Some(Claim::Redirect),
        Progress::Failed if node.is_healthy() => Some(Claim::Retry),
        Progress::Done if node.is_healthy() => Some(Claim::Fresh),
        _ => None,
    }
}

/// The taint steers new pods away from nodes that still have their update before them.
fn taint(node: &Situation, pool: &str, target: Option<&str>) -> Option<Action> {
    let wanted = match target {
        _ if node.seat != Seat::Member || node.pending.is_some() => return None,
        _ if pool.is_empty() => false,
        Some(target) => node.progress != Progress::Unclaimed && *node.desired != *target,
        None => return None,
    };
    (wanted != node.tainted).then_some(if wanted { Action::Taint } else { Action::Untaint })
}
