//! Which nodes go together, if each takes equally long and nothing else goes down.

use mco_crds::names::MASTER;
use mco_render::pool::{Budget, Policy, Progress, Rank, control_plane_cap};

use super::Placed;

#[derive(Clone, Default)]
pub(super) struct Turn {
    pub(super) wave: Option<usize>,
    pub(super) is_canary: bool,
}

pub(super) struct Limits {
    pool: Room,
    control_plane: Room,
    /// Whether every node of the pool is in the control plane.
    is_control_plane: bool,
}

struct Room {
    limit: usize,
    /// Nodes that are down and will not come back by finishing an update.
    stuck: usize,
}

impl Room {
    fn free(&self) -> usize {
        self.limit.saturating_sub(self.stuck)
    }
}

impl Placed<'_> {
    fn is_control_plane(&self) -> bool {
        self.node.control_plane || self.after.pool.as_deref() == Some(MASTER)
    }

    fn is_stuck(&self) -> bool {
        let comes_back = self.node.progress == Progress::Updating
            || self.node.progress == Progress::Failed && self.node.drain_requested;
        (!self.node.ready || self.node.cordoned) && !comes_back
    }
}

impl Limits {
    /// OpenShift has no cap for the control plane.
    pub(super) fn new(
        budget: Budget,
        members: &[&Placed],
        all: &[Placed],
        openshift: bool,
    ) -> Self {
        let control_plane: Vec<_> = all
            .iter()
            .filter(|placed| placed.is_control_plane())
            .collect();
        let stuck = |nodes: &[&Placed]| nodes.iter().filter(|placed| placed.is_stuck()).count();
        let cap = if openshift {
            usize::MAX
        } else {
            control_plane_cap(control_plane.len())
        };
        Self {
            pool: Room {
                limit: budget.of(members.len()),
                stuck: stuck(members),
            },
            control_plane: Room {
                limit: cap,
                stuck: stuck(&control_plane),
            },
            is_control_plane: !members.is_empty()
                && members.iter().all(|placed| placed.is_control_plane()),
        }
    }

    pub(super) fn at_once(&self) -> usize {
        if self.is_control_plane {
            self.pool.limit.min(self.control_plane.limit)
        } else {
            self.pool.limit
        }
    }

    /// The turn of each of these nodes, which are in their usual order.
    pub(super) fn turns(&self, nodes: &[&Placed], policy: Option<&Policy>) -> Vec<Turn> {
        let can_start = |placed: &Placed| {
            !placed.is_stuck() && !placed.node.held && placed.node.progress != Progress::Drifted
        };
        let mut order: Vec<_> = (0..nodes.len())
            .filter(|index| can_start(nodes[*index]))
            .collect();
        // As in the controller, nodes that have failed or are under way go first.
        let rank = |node| policy.map(|policy| Rank::of(node, &policy.order));
        order.sort_by_cached_key(|index| {
            (
                nodes[*index].node.progress == Progress::Done,
                rank(nodes[*index].node),
            )
        });

        let mut turns = vec![Turn::default(); nodes.len()];
        if let Some(canaries) = policy.and_then(|policy| policy.canaries.as_ref()) {
            let chosen = order
                .iter()
                .filter(|index| canaries.take(nodes[**index].node))
                .take(canaries.count);
            chosen.for_each(|index| turns[*index].is_canary = true);
            if !turns.iter().any(|turn| turn.is_canary) {
                return turns;
            }
            order.sort_by_key(|index| !turns[*index].is_canary);
        }

        // For each wave, its nodes and its control-plane nodes.
        let mut waves: Vec<(usize, usize)> = Vec::new();
        let (mut first_open, mut last_group) = (0, None);
        for index in order {
            let zone = policy
                .filter(|policy| policy.order.one_zone_at_a_time)
                .map(|_| nodes[index].node.turn.zone());
            if last_group.replace((turns[index].is_canary, zone))
                != Some((turns[index].is_canary, zone))
            {
                first_open = waves.len();
            }
            let weight = usize::from(nodes[index].is_control_plane());
            let fits = |(all, control_plane): (usize, usize)| {
                all < self.pool.free() && control_plane + weight <= self.control_plane.free()
            };
            let Some(wave) = (first_open..=waves.len())
                .find(|wave| fits(waves.get(*wave).copied().unwrap_or_default()))
            else {
                continue;
            };
            waves.resize(waves.len().max(wave + 1), (0, 0));
            waves[wave] = (waves[wave].0 + 1, waves[wave].1 + weight);
            turns[index].wave = Some(wave + 1);
            first_open += waves[first_open..]
                .iter()
                .take_while(|(all, _)| *all >= self.pool.free())
                .count();
        }
        turns
    }
}
