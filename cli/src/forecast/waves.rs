//! Which nodes go together, if each takes equally long and nothing else goes down.

use mco_crds::names::MASTER;
use mco_render::pool::{Budget, Progress, control_plane_cap};

use super::Placed;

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
    pub(super) fn new(budget: Budget, members: &[&Placed], all: &[Placed], openshift: bool) -> Self {
        let control_plane: Vec<_> = all.iter().filter(|placed| placed.is_control_plane()).collect();
        let stuck = |nodes: &[&Placed]| nodes.iter().filter(|placed| placed.is_stuck()).count();
        let cap = if openshift { usize::MAX } else { control_plane_cap(control_plane.len()) };
        Self {
            pool: Room { limit: budget.of(members.len()), stuck: stuck(members) },
            control_plane: Room { limit: cap, stuck: stuck(&control_plane) },
            is_control_plane: !members.is_empty() && members.iter().all(|placed| placed.is_control_plane()),
        }
    }

    pub(super) fn at_once(&self) -> usize {
        if self.is_control_plane { self.pool.limit.min(self.control_plane.limit) } else { self.pool.limit }
    }

    /// The wave of each of these nodes, which are in the order of their turns.
    pub(super) fn waves(&self, nodes: &[&Placed]) -> Vec<Option<usize>> {
        let mut order: Vec<_> = (0..nodes.len()).collect();
        // As in the controller, nodes that have failed or are under way go first.
        order.sort_by_key(|index| nodes[*index].node.progress == Progress::Done);
        let mut assigned = vec![None; nodes.len()];
        // For each wave, its nodes and its control-plane nodes.
        let mut waves: Vec<(usize, usize)> = Vec::new();
        let mut first_open = 0;
        for index in order
            .into_iter()
            .filter(|index| !nodes[*index].is_stuck() && nodes[*index].node.progress != Progress::Drifted)
        {
            let weight = usize::from(nodes[index].is_control_plane());
            let fits = |(all, control_plane): (usize, usize)| {
                all < self.pool.free() && control_plane + weight <= self.control_plane.free()
            };
            let Some(wave) =
                (first_open..=waves.len()).find(|wave| fits(waves.get(*wave).copied().unwrap_or_default()))
            else {
                continue;
            };
            waves.resize(waves.len().max(wave + 1), (0, 0));
            waves[wave] = (waves[wave].0 + 1, waves[wave].1 + weight);
            assigned[index] = Some(wave + 1);
            first_open += waves[first_open..].iter().take_while(|(all, _)| *all >= self.pool.free()).count();
        }
        assigned
    }
}
