//! Works out how a node became unhealthy.
//!
//! A Node does not say whether an update was the cause, so the cache compares each version of the
//! Node with the one before it.

use jiff::Timestamp;
use mco_crds::RefreshStage;
use mco_crds::parsed::{NodeSummary, UpdateProgress};

use super::node_state::{DrainStage, is_in_update};
use crate::time::round_up_to_second;

/// The time that a node has been unhealthy without a break, up to now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct UnhealthyPeriod {
    /// When the node's condition changed. If the condition has no time, this is when we first saw
    /// the node unhealthy.
    pub(crate) since: Timestamp,
    pub(crate) onset: Onset,
    /// Whether we saw the node unhealthy before anything began to remove it.
    pub(crate) began_before_removal: bool,
}

/// What a node was doing when it became unhealthy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Onset {
    /// The node has not been healthy since its own update.
    DuringUpdate,
    /// The node was in service.
    InService,
    /// This controller was not watching the node at the time.
    Unobserved,
}

/// The version of a node that the cache held before a new one arrived.
pub(super) struct CachedVersion<'a> {
    pub(super) node: &'a NodeSummary,
    pub(super) unhealthy_period: Option<UnhealthyPeriod>,
    /// False if the watch may have missed versions in between, as it may during a new list.
    pub(super) is_direct_predecessor: bool,
}

impl UnhealthyPeriod {
    /// Returns `None` for a healthy node.
    pub(super) fn of(
        node: &NodeSummary,
        cached: Option<CachedVersion>,
        now: Timestamp,
    ) -> Option<Self> {
        if node.ready {
            return None;
        }
        let cached = cached.filter(|cached| cached.is_comparable_with(node));

        let mut period = Self {
            since: round_up_to_second(now),
            onset: onset(node, cached.as_ref()),
            began_before_removal: !node.leaving,
        };
        if let Some(cached) = &cached
            && let Some(ongoing) = cached.unhealthy_period
        {
            period.since = ongoing.since;
            period.began_before_removal |= ongoing.began_before_removal;
        }
        if let Some(transition) = node.unhealthy_since {
            period.since = transition;
        }
        Some(period)
    }
}

impl CachedVersion<'_> {
    /// Whether this version can tell how the newer one became unhealthy. It cannot if the node may
    /// have recovered and become unhealthy again, unseen, between the two.
    fn is_comparable_with(&self, newer: &NodeSummary) -> bool {
        let is_same_period = !self.node.ready && self.node.unhealthy_since == newer.unhealthy_since;
        self.is_direct_predecessor || is_same_period
    }

    /// Whether an update touched the node in this version, or between the two versions.
    fn was_touched_by_update(&self, newer: &NodeSummary) -> bool {
        let has_changed_config =
            is_in_update(self.node.progress) && self.node.current != newer.current;
        let granted = Some(RefreshStage::Granted);
        let has_refreshed = self.node.refresh == granted && newer.refresh != granted;
        let has_done_tasks = self.node.tasks.is_some() && newer.tasks.is_none();
        is_drained_for_update(self.node) || has_changed_config || has_refreshed || has_done_tasks
    }
}

fn onset(node: &NodeSummary, cached: Option<&CachedVersion>) -> Onset {
    if is_drained_for_update(node) {
        return Onset::DuringUpdate;
    }
    let Some(cached) = cached else {
        return Onset::Unobserved;
    };
    if cached.was_touched_by_update(node) {
        return Onset::DuringUpdate;
    }
    match cached.unhealthy_period {
        Some(ongoing) => ongoing.onset,
        None => Onset::InService,
    }
}

fn is_drained_for_update(node: &NodeSummary) -> bool {
    node.progress != UpdateProgress::Done && DrainStage::of(node) == DrainStage::Admitted
}
