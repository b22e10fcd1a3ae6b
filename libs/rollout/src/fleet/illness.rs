//! How a node came to be unwell. A Node does not say, so it is worked out from one version to the next.

use jiff::Timestamp;
use mco_crds::parsed::{Node, Progress};

use super::state::DrainStage;
use crate::cluster::whole_second;

/// What is known of a node that is not ready.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Illness {
    /// The transition of its condition, or when we first saw it if that has no time.
    pub(crate) since: Timestamp,
    pub(crate) onset: Onset,
    /// Whether we saw it unwell before anything began to remove it.
    pub(crate) came_before_removal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Onset {
    /// It has not been well since its own update.
    WithItsUpdate,
    /// It was in service.
    InService,
    /// It began while this controller was not watching.
    Unseen,
}

/// The version of a node that the cache had before.
pub(super) struct Earlier<'a> {
    pub(super) node: &'a Node,
    pub(super) illness: Option<Illness>,
    /// False if versions in between may have been missed, as after a new list.
    pub(super) is_previous_version: bool,
}

impl Illness {
    /// `None` for a node that is well.
    pub(super) fn of(node: &Node, earlier: Option<Earlier>, now: Timestamp) -> Option<Self> {
        if node.ready {
            return None;
        }
        let earlier = earlier.filter(|earlier| earlier.leads_to(node));
        let ongoing = earlier.as_ref().and_then(|earlier| earlier.illness);
        let first_seen = ongoing.map_or(whole_second(now), |illness| illness.since);

        let onset = match (&earlier, ongoing) {
            _ if is_drained_for_update(node) => Onset::WithItsUpdate,
            (None, _) => Onset::Unseen,
            (Some(earlier), _) if earlier.was_updated_into(node) => Onset::WithItsUpdate,
            (Some(_), Some(illness)) => illness.onset,
            (Some(_), None) => Onset::InService,
        };
        Some(Self {
            since: node.unwell_since.unwrap_or(first_seen),
            onset,
            came_before_removal: !node.leaving
                || ongoing.is_some_and(|illness| illness.came_before_removal),
        })
    }
}

impl Earlier<'_> {
    /// Whether the node cannot have recovered and fallen ill again in between.
    fn leads_to(&self, node: &Node) -> bool {
        self.is_previous_version
            || (!self.node.ready && self.node.unwell_since == node.unwell_since)
    }

    fn was_updated_into(&self, node: &Node) -> bool {
        let was_in_turn = matches!(self.node.progress, Progress::Updating | Progress::Failed);
        is_drained_for_update(self.node) || (was_in_turn && self.node.current != node.current)
    }
}

fn is_drained_for_update(node: &Node) -> bool {
    node.progress != Progress::Done && DrainStage::of(node) == DrainStage::Admitted
}
