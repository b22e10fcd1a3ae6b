//! When a config has reached every node that could take it.

use mco_crds::names::NO_CONFIG;
use mco_crds::parsed::Progress;

use crate::Rollout;
use crate::survey::{Group, Survey};

/// Whether the rollout's target has proved itself on every node that is not excused, and on at least one.
pub(super) fn has_reached_all(survey: &Survey, rollout: &Rollout) -> bool {
    let runs_it_well = |group: &Group| group.state.runs(&rollout.target) && group.state.ready;
    let is_outstanding = |group: &Group| !runs_it_well(group) && !is_excused(group, rollout);
    survey.count(runs_it_well) > 0 && survey.count(is_outstanding) == 0
}

/// Whether the nodes already have an earlier config. For an empty one, `none` is as good.
pub(super) fn all_nodes_have(
    survey: &Survey,
    rollout: &Rollout,
    config: &str,
    is_empty: bool,
) -> bool {
    let has_it = |group: &Group| {
        *group.state.current == *config || (is_empty && &*group.state.current == NO_CONFIG)
    };
    let has_it_and_is_well = |group: &Group| has_it(group) && group.state.ready;
    let is_outstanding = |group: &Group| !has_it(group) && !is_excused(group, rollout);
    survey.count(has_it_and_is_well) > 0 && survey.count(is_outstanding) == 0
}

/// Whether the rollout can end without this node.
fn is_excused(group: &Group, rollout: &Rollout) -> bool {
    let node = group.state;
    if node.is_starting() {
        return false;
    }
    if rollout.has_started(node) {
        // The target may be why it is in trouble, unless the trouble is older than its turn.
        let was_lost_before = node.mark.was_unwell && group.health.is_long_unwell();
        return was_lost_before || (node.progress == Progress::Drifted && node.ready);
    }
    node.is_cordoned_by_others()
        || node.held
        || node.leaving
        || node.progress == Progress::Drifted
        || group.health.is_long_unwell()
}
