//! Decides which nodes need a turn, and which of them go first.

use jiff::Timestamp;
use mco_crds::parsed::UpdateProgress;

use super::health::Health;
use super::nodes::Group;
use crate::fleet::{NodeState, PatchStage};
use crate::record::{Record, Rollout};

/// Why a node needs a turn. Among the nodes that the start rules allow to go, those of an earlier
/// variant go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// An update has put the node out of service, so moving it takes nothing more out of service.
    Rescue,
    /// The node has been unhealthy for `nodeTimeout` on a good config. The target may repair it.
    /// The start rules keep such a node waiting until the rollout is complete, unless no other node
    /// can try the target. So in practice it goes last.
    LastResort,
    /// The node is updating to another config. Redirecting it to the target may save a reboot.
    Redirect,
    /// The node is unhealthy on a config that is being undone. It may still be serving, so it
    /// needs budget.
    Unhealthy,
    /// The node's update failed, and the node is in service.
    Failed,
    /// The node is in service on a config that was rejected, or was never rolled out in full.
    Unproven,
    /// The node is in service on a good config.
    Routine,
}

impl Priority {
    /// Whether the node is unhealthy, drained or updating already, so that its turn takes nothing
    /// more out of service. Such a node may still be serving, and then its turn needs budget.
    pub(crate) fn is_out_of_service(self) -> bool {
        matches!(
            self,
            Self::Rescue | Self::LastResort | Self::Redirect | Self::Unhealthy
        )
    }

    /// Whether the node is out of service or has failed. Either way it is unavailable already.
    pub(crate) fn is_in_trouble(self) -> bool {
        self.is_out_of_service() || self == Self::Failed
    }
}

/// Gives the nodes of one pool their priorities in one rollout.
#[derive(Clone, Copy)]
pub(crate) struct Prioritizer<'a> {
    pub(crate) pool: &'a str,
    pub(crate) record: &'a Record,
    pub(crate) rollout: &'a Rollout,
}

impl Prioritizer<'_> {
    /// Returns `None` for nodes that need no turn, or that cannot take one.
    pub(crate) fn priority(&self, group: &Group) -> Option<Priority> {
        let node = group.state;
        if is_skipped(node) || node.has_pending_start() || self.is_stopped_by_drift(node) {
            return None;
        }
        if node.desires(&self.rollout.target) && node.asks_for_refresh {
            return self.of_asking_node(group);
        }
        // A reboot or a patch is no repair, so only a node that is in service gets a turn for one.
        if node.desires(&self.rollout.target) && node.asks_for_turn {
            return node
                .is_healthy_and_schedulable()
                .then_some(Priority::Routine);
        }
        let tries_again = node.retry_requested || node.duties.patch == PatchStage::DueAfterFailure;
        if node.desires(&self.rollout.target) && !tries_again {
            return None;
        }
        if node.progress == UpdateProgress::Failed && node.is_drained_by_us() {
            return Some(Priority::Rescue);
        }

        if node.mark.as_new && !self.has_suspect_config(node) {
            return self.of_node_with_good_first_config(group);
        }
        match group.health {
            Health::Healthy => self.of_healthy_node(node),
            Health::LongUnhealthy {
                began_with_update: true,
                ..
            } => Some(Priority::Rescue),
            Health::LongUnhealthy { .. } => self.of_long_unhealthy_node(node),
            // The node may merely be rebooting. It is not rescued, because a rescue would let it
            // start ahead of the canaries.
            _ if node.progress == UpdateProgress::Updating => Some(Priority::Redirect),
            Health::UnhealthySinceUpdate { .. } => Some(Priority::Rescue),
            Health::RecentlyUnhealthy { since } => self.of_recently_unhealthy_node(node, since),
        }
    }

    /// For a node that runs the target, and asks for a refresh.
    fn of_asking_node(&self, group: &Group) -> Option<Priority> {
        // The node's last turn may have hurt it, and then the turn that it asks for is the undo.
        if has_setback_in(self.record.round.as_ref(), group) {
            if group.health.is_serving() {
                return Some(Priority::Unhealthy);
            }
            return Some(Priority::Rescue);
        }
        // If that turn brought a new config, the rollout gets `nodeTimeout` to judge the config
        // first.
        if has_setback_in(self.record.rollout.as_ref(), group) {
            return group.health.is_long_unhealthy().then_some(Priority::Rescue);
        }
        if group.state.cordoned {
            return None;
        }
        if group.state.healthy {
            return Some(Priority::Routine);
        }
        // The outdated files may be why the node is unhealthy, as when its address has changed.
        group
            .health
            .is_long_unhealthy()
            .then_some(Priority::LastResort)
    }

    /// A node that was sent a good config as a new node may become Ready before it is done, or be
    /// done before it is Ready. Neither is a reason to send it to the target out of turn.
    fn of_node_with_good_first_config(&self, group: &Group) -> Option<Priority> {
        let node = group.state;
        if group.health.is_long_unhealthy() {
            return self.of_long_unhealthy_node(node);
        }
        if node.progress == UpdateProgress::Updating {
            return node.awaits_admission().then_some(Priority::Redirect);
        }
        if node.healthy {
            return self.of_healthy_node(node);
        }
        None
    }

    /// A drifted node gets one turn in a rollout. Its daemon may give that turn back, and another
    /// turn would only end in the same way.
    fn is_stopped_by_drift(&self, node: &NodeState) -> bool {
        let has_turn_left = self.rollout.includes_drifted_nodes && !self.rollout.has_marked(node);
        node.progress == UpdateProgress::Drifted && !has_turn_left
    }

    fn of_healthy_node(&self, node: &NodeState) -> Option<Priority> {
        if node.is_cordoned_by_others() {
            return None;
        }
        match node.progress {
            UpdateProgress::Updating => Some(Priority::Redirect),
            UpdateProgress::Failed => Some(Priority::Failed),
            _ if node.cordoned => None,
            _ if self.record.is_unproven(self.pool, &node.desired) => Some(Priority::Unproven),
            // The node may have brought the config along from another pool.
            _ if self.record.is_rejected(&node.desired) => Some(Priority::Unproven),
            _ => Some(Priority::Routine),
        }
    }

    /// For a node that became unhealthy in service, at least `nodeTimeout` ago.
    fn of_long_unhealthy_node(&self, node: &NodeState) -> Option<Priority> {
        if self.has_suspect_config(node) {
            return Some(Priority::Rescue);
        }
        // If we have never given the node a config, nothing suggests that one is the cause.
        let has_had_a_config = node.mark.rollout > 0 || node.mark.as_new;
        if has_had_a_config && !node.cordoned {
            return Some(Priority::LastResort);
        }
        None
    }

    /// For a node that became unhealthy in service, less than `nodeTimeout` ago.
    fn of_recently_unhealthy_node(&self, node: &NodeState, since: Timestamp) -> Option<Priority> {
        if !self.has_suspect_config(node) {
            return None;
        }
        // A moment of NotReady in the middle of an ordinary rollout is no reason to go first.
        let is_undoing = self.rollout.is_undoing() || self.record.is_rejected(&node.desired);
        let was_unhealthy_before_rollout = since <= self.rollout.started;
        if is_undoing || was_unhealthy_before_rollout {
            return Some(Priority::Unhealthy);
        }
        None
    }

    /// Whether the node's config is being undone, or an administrator has asked for a retry.
    fn has_suspect_config(&self, node: &NodeState) -> bool {
        self.record.goes_back(&node.desired, &self.rollout.target)
            || self.record.is_unproven(self.pool, &node.desired)
            || node.retry_requested
    }
}

/// Whether the node takes no turn, whatever its health and its config.
fn is_skipped(node: &NodeState) -> bool {
    let is_joining = node.is_new() || node.serves_before_its_first_config();
    !node.is_managed() || is_joining || node.held || node.leaving
}

/// Whether the group is an unhealthy node whose trouble counts against this rollout or round.
fn has_setback_in(rollout: Option<&Rollout>, group: &Group) -> bool {
    let Some(rollout) = rollout else {
        return false;
    };
    // Each unhealthy node is a group of its own.
    !group.state.healthy
        && group
            .names()
            .any(|name| rollout.setbacks.contains_key(name))
}
