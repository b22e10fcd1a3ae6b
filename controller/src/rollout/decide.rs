//! Decides which nodes to write to. One decision covers all pools, because the control plane's cap does.

use std::collections::{BTreeMap, BTreeSet};

use itertools::{Either, Itertools};
use mco_render::pool::{Budget, Progress, Rank, Turn, control_plane_cap};

use crate::observe::{Fleet, Pending, Seat, Situation};

/// For a pool whose nodes may move now.
#[derive(Clone, Debug)]
pub(crate) struct Orders<'a> {
    pub(crate) target: &'a str,
    pub(crate) budget: Budget,
    /// The config that was rolled back from.
    pub(crate) rejected: Option<&'a str>,
    /// From the pool's policy, if it has one.
    pub(crate) permit: Option<&'a Permit>,
}

/// Who may start. It only ever narrows what the budget allows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Permit {
    /// These nodes alone.
    pub(crate) only: Option<Vec<String>>,
    /// No node with a later claim than this.
    pub(crate) most: Option<Claim>,
}

impl Permit {
    pub(crate) const NOBODY: Self = Self {
        only: None,
        most: None,
    };
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Action {
    /// Set `desiredConfig`, and lift the taint.
    Start {
        pool: String,
        target: String,
        /// Whether a policy will judge how the update goes.
        is_judged: bool,
    },
    Taint,
    Untaint,
}

/// Why a node may be aimed at the target. Earlier kinds go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Claim {
    /// Another config has put it out of service, so moving it takes nothing more down.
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
pub(crate) fn decide(
    fleet: &Fleet,
    orders: &BTreeMap<&str, Orders>,
    room: usize,
) -> Vec<(String, Action)> {
    let mut control_plane = control_plane(fleet, orders);
    let mut actions = Vec::new();
    for (pool, orders) in orders {
        let start = Action::Start {
            pool: (*pool).into(),
            target: orders.target.into(),
            is_judged: orders.permit.is_some(),
        };
        let nodes = starts(
            fleet,
            pool,
            orders,
            &mut control_plane,
            room - actions.len(),
        );
        actions.extend(
            nodes
                .into_iter()
                .map(|node| (node.name().to_owned(), start.clone())),
        );
    }
    let started: BTreeSet<_> = actions.iter().map(|(node, _)| node.clone()).collect();
    let taints = fleet.rosters().flat_map(|(pool, roster)| {
        let target = orders.get(pool).map(|orders| orders.target);
        let groups = roster
            .iter()
            .filter_map(move |(situation, nodes)| Some((taint(situation, pool, target)?, nodes)));
        groups.flat_map(|(action, nodes)| {
            nodes
                .iter()
                .map(move |node| (node.name().to_owned(), action.clone()))
        })
    });
    actions.extend(
        taints
            .filter(|(node, _)| !started.contains(node))
            .take(room - actions.len()),
    );
    actions
}

/// Every control-plane node counts here, whatever its pool and even with no daemon: etcd does not care.
fn control_plane(fleet: &Fleet, orders: &BTreeMap<&str, Orders>) -> Allowance {
    let (mut nodes, mut down) = (0, 0);
    for (pool, _) in fleet.rosters() {
        let target = orders.get(pool).map(|orders| orders.target);
        nodes += fleet.count(pool, |node| node.control_plane && node.seat == Seat::Member);
        down += fleet.count(pool, |node| {
            node.control_plane && node.seat == Seat::Member && is_down(node, target)
        });
    }
    Allowance {
        down,
        limit: control_plane_cap(nodes),
    }
}

fn starts<'a>(
    fleet: &'a Fleet,
    pool: &str,
    orders: &Orders,
    control_plane: &mut Allowance,
    room: usize,
) -> Vec<&'a Turn> {
    let mut own = Allowance {
        down: fleet.count(pool, |node| {
            node.is_counted() && is_down(node, Some(orders.target))
        }),
        limit: orders.budget.of(fleet.count(pool, Situation::is_counted)),
    };
    let is_away = |node: &Situation| match node.progress {
        Progress::Updating => true,
        _ => {
            *node.desired == *orders.target
                && is_down(node, Some(orders.target))
                && (!node.ready || node.progress == Progress::Failed)
        }
    };
    let away = fleet
        .roster(pool)
        .keys()
        .filter(|node| node.is_counted() && is_away(node));
    let mut busy_zones: BTreeSet<_> = away.filter_map(|node| node.zone.as_ref()).collect();

    let mut chosen = Vec::new();
    for (claim, _, node, situation) in queue(fleet, pool, orders) {
        let cost = usize::from(claim >= Claim::Retry);
        if chosen.len() == room || claim != Claim::Rescue && own.down + cost > own.limit {
            break;
        }
        if cost > 0
            && busy_zones
                .iter()
                .any(|zone| Some(*zone) != situation.zone.as_ref())
        {
            break;
        }
        if situation.control_plane {
            if control_plane.down + cost > control_plane.limit {
                continue;
            }
            control_plane.down += cost;
        }
        own.down += cost;
        busy_zones.extend(&situation.zone);
        // A node whose taint is being written keeps its place, and starts when that write has settled.
        if situation.pending.is_none() {
            chosen.push(node);
        }
    }
    chosen
}

/// The nodes that have a claim and are permitted, in their order.
fn queue<'a>(
    fleet: &'a Fleet,
    pool: &str,
    orders: &Orders,
) -> impl Iterator<Item = (Claim, &'a Rank, &'a Turn, &'a Situation)> {
    let (most, only) = orders.permit.map_or((Some(Claim::Fresh), None), |permit| {
        (permit.most, permit.only.as_ref())
    });
    let only = only.map(|names| {
        names
            .iter()
            .filter_map(|name| Some(&fleet.node(name)?.turn))
            .sorted()
            .collect_vec()
    });
    let group = |(situation, nodes): (&'a Situation, &'a BTreeSet<Turn>)| {
        let claim = claim(situation, orders.target, orders.rejected)
            .filter(|claim| Some(*claim) <= most)?;
        let nodes = match &only {
            Some(only) => Either::Left(
                only.iter()
                    .copied()
                    .filter(|turn| nodes.contains(turn))
                    .collect_vec()
                    .into_iter(),
            ),
            None => Either::Right(nodes.iter()),
        };
        Some(nodes.map(move |node| (claim, &situation.rank, node, situation)))
    };
    fleet
        .roster(pool)
        .iter()
        .filter_map(group)
        .collect_vec()
        .into_iter()
        .kmerge()
}

/// Whether a node uses up budget. `target` is `None` for a pool whose nodes may not move.
pub(crate) fn is_down(node: &Situation, target: Option<&str>) -> bool {
    match node.progress {
        _ if !node.is_healthy() => true,
        Progress::Updating => true,
        // A failure at the target stops the rollout. One on another config is first in line, and is counted then.
        Progress::Failed => {
            node.drain_requested || target.is_none_or(|target| *node.desired == *target)
        }
        _ => false,
    }
}

pub(crate) fn claim(node: &Situation, target: &str, rejected: Option<&str>) -> Option<Claim> {
    let available = node.seat == Seat::Member
        && !node.held
        && matches!(node.pending, None | Some(Pending::Taint));
    match node.progress {
        _ if !available || *node.desired == *target => None,
        Progress::Failed if node.drain_requested => Some(Claim::Rescue),
        Progress::Done | Progress::Updating | Progress::Failed
            if !node.ready && Some(&*node.desired) == rejected =>
        {
            Some(Claim::Rescue)
        }
        Progress::Updating if node.ready && (!node.cordoned || node.drain_requested) => {
            Some(Claim::Redirect)
        }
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
    (wanted != node.tainted).then_some(if wanted {
        Action::Taint
    } else {
        Action::Untaint
    })
}
