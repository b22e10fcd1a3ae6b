//! The controller's `--max-unavailable`: one more budget, over all pools together.
//!
//! It counts nodes exactly as a pool's own budget does. Only unavailable nodes use it up, so a pool
//! whose nodes may not start reserves none of it.

use mco_crds::parsed::MaxUnavailable;

use super::candidate::Candidate;
use super::control_plane_budget::ControlPlaneBudget;
use super::pool_budget::PoolBudget;
use crate::fleet::PoolRelation;
use crate::pool::Group;

/// The limits that all pools draw on in one decision.
pub(crate) struct SharedBudgets {
    pub(crate) control_plane: ControlPlaneBudget,
    /// `None` unless the controller has `--max-unavailable`.
    pub(super) cluster: Option<PoolBudget>,
    /// Whether the nodes that will stay unavailable use up the cluster's budget by themselves.
    is_cluster_stuck: bool,
}

impl SharedBudgets {
    /// `candidates` has those of every pool, and those of the nodes that are in no pool.
    pub(crate) fn new(
        mut control_plane: ControlPlaneBudget,
        max_unavailable: Option<MaxUnavailable>,
        candidates: &[&[Candidate]],
    ) -> Self {
        for of_one_pool in candidates {
            control_plane.count_unavailable(of_one_pool);
        }
        let mut shared = Self {
            control_plane,
            cluster: None,
            is_cluster_stuck: false,
        };
        if let Some(limit) = max_unavailable {
            let members = budgeted_members(candidates);
            let budget = limit.for_pool_size(count(&members, |_| true));
            shared.is_cluster_stuck = count(&members, Group::stays_unavailable) >= budget;
            shared.cluster = Some(PoolBudget::new(budget, members));
        }
        shared
    }

    /// How many of a pool's nodes could ever be unavailable, if the pool's own limit is this. No
    /// node in service can go down while the cluster is stuck.
    pub(crate) fn attainable_limit(&self, max_unavailable: usize) -> usize {
        if self.is_cluster_stuck {
            0
        } else {
            max_unavailable
        }
    }
}

/// Several pools may select a node, but it is a member of only one.
fn budgeted_members<'a>(candidates: &[&'a [Candidate<'a>]]) -> Vec<&'a Candidate<'a>> {
    let mut members = Vec::new();
    for candidate in candidates.iter().copied().flatten() {
        let node = candidate.group.state;
        if node.relation == PoolRelation::Member && node.is_budgeted() {
            members.push(candidate);
        }
    }
    members
}

fn count<'a>(members: &[&Candidate<'a>], predicate: impl Fn(&Group<'a>) -> bool) -> usize {
    let groups = members.iter().map(|candidate| candidate.group);
    let matching = groups.filter(|group| predicate(group));
    matching.map(|group| group.size).sum()
}
