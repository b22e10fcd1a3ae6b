//! The controller's `--max-unavailable`: one more budget, over all pools together.
//!
//! It counts nodes exactly as a pool's own budget does. Only unavailable nodes use it up, so a pool
//! whose nodes may not start reserves none of it.

use mco_crds::parsed::MaxUnavailable;

use super::candidate::Candidate;
use super::control_plane_budget::ControlPlaneBudget;
use super::pool_budget::PoolBudget;
use crate::fleet::PoolRelation;

/// The limits that all pools draw on in one decision.
pub(crate) struct SharedBudgets {
    pub(crate) control_plane: ControlPlaneBudget,
    /// `None` unless the controller has `--max-unavailable`.
    pub(super) cluster: Option<PoolBudget>,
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
        Self {
            control_plane,
            cluster: max_unavailable.map(|limit| cluster_budget(limit, candidates)),
        }
    }
}

fn cluster_budget(limit: MaxUnavailable, candidates: &[&[Candidate]]) -> PoolBudget {
    // Several pools may select a node, but it is a member of only one.
    let mut members = Vec::new();
    let mut size = 0;
    for candidate in candidates.iter().copied().flatten() {
        let node = candidate.group.state;
        if node.relation == PoolRelation::Member && node.is_budgeted() {
            size += candidate.group.size;
            members.push(candidate);
        }
    }
    PoolBudget::new(limit.for_pool_size(size), members)
}
