//! The part of a node that decisions look at. Many nodes share one state.

use mco_crds::names::{MASTER, NO_CONFIG};
use mco_crds::parsed::{LabelRank, NodeSummary, ProtectionReason, UpdateProgress};
use mco_crds::{DrainRequest, Order, RefreshStage, TurnMark};

use super::causes::{TurnCause, TurnCauses};
use super::duties::{NodeDuties, PoolDuties};
use super::newness::{Newness, has_config, shows_it_has_joined};

/// A write that the controller has sent, and that the watch has not shown yet.
///
/// Counting such a write as done keeps the budget while the cache is stale. Each write names the
/// node's resource version, so it is pending only until the watch shows another version: either
/// that version is the result of our write, or our write can no longer succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum PendingWrite {
    /// The write gives the node a turn, so the node already counts as updating.
    Start,
    /// The write cordons the node or waives its drain, so its drain already counts as admitted.
    Admission,
    /// The write disturbs no workload. A change of the taint is an example.
    Harmless,
    /// The API server refused the write, and the node is left alone for a while.
    Refused,
}

/// How a node relates to a pool whose selector matches it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PoolRelation {
    /// This pool updates the node.
    Member,
    /// Another custom pool selects the node too, so neither pool updates it.
    Contested,
    /// This is a custom pool, and `master` selects the node too. Only `master` updates the node.
    InMaster,
}

/// How far a node's request for a drain has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DrainStage {
    /// The node's daemon is not waiting for a drain for its desired config.
    NotRequested,
    /// The node's daemon has asked for a drain, and the node still serves.
    AwaitingAdmission,
    /// We have cordoned the node, or found it cordoned, and have not released it yet.
    Admitted,
    /// We have let a new node go on without a drain.
    Waived,
}

impl DrainStage {
    pub(super) fn of(node: &NodeSummary) -> Self {
        let Some(handshake) = node.drain_annotations() else {
            return if has_waived_drain(node) {
                Self::Waived
            } else {
                Self::NotRequested
            };
        };
        if node.cordoned && handshake.cordon.is_some() {
            return Self::Admitted;
        }

        // Just after a node gets a new desired config, its request is still for the previous one.
        let is_for_desired_config =
            handshake.desired_drain() == Some(DrainRequest::Drain(&node.desired));
        let is_outdated = is_in_update(node.progress) && !is_for_desired_config;
        if handshake.wants_drain() && handshake.is_pending() && !is_outdated {
            Self::AwaitingAdmission
        } else {
            Self::NotRequested
        }
    }
}

/// Whether a node that was started as a new one has had its request for a drain answered, although
/// it was not cordoned.
pub(crate) fn has_waived_drain(node: &NodeSummary) -> bool {
    node.mark.as_new && node.drain_requested && node.drain_annotations().is_none()
}

/// How far a node has come in joining its cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JoinState {
    pub(super) newness: Newness,
    pub(crate) has_startup_taint: bool,
    /// Whether the node has joined, and only the cache knows. A later controller could take it for
    /// a new node, if it gets a startup taint.
    pub(crate) is_unrecorded: bool,
}

impl JoinState {
    pub(super) fn new(node: &NodeSummary, newness: Newness, has_startup_taint: bool) -> Self {
        let has_ordinary_config = has_config(node) && !node.mark.as_new;
        let is_evident = shows_it_has_joined(node) || has_ordinary_config;
        Self {
            newness,
            has_startup_taint,
            is_unrecorded: newness == Newness::Joined && !is_evident,
        }
    }
}

/// Whether a node has begun an update and not finished it. A failed update is unfinished too.
pub(crate) fn is_in_update(progress: UpdateProgress) -> bool {
    matches!(progress, UpdateProgress::Updating | UpdateProgress::Failed)
}

/// Whether something on the host holds up a node's update. The node's `reason` then names it.
pub(crate) fn is_waiting_for_host(node: &NodeSummary) -> bool {
    node.progress == UpdateProgress::Updating && !node.reason.is_empty()
}

/// What decisions and counts need to know of a node, with any pending write counted as done.
// The order of the fields sorts a pool's groups. It therefore decides which drain is admitted
// first, and the order in which messages list nodes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct NodeState {
    /// How the node relates to the pool.
    pub relation: PoolRelation,
    /// The node's `desiredConfig`.
    pub desired: Box<str>,
    /// The node's `currentConfig`.
    pub current: Box<str>,
    /// What the node's daemon reports.
    pub progress: UpdateProgress,
    /// Whether the node is Ready, with neither disk pressure nor a network fault.
    pub healthy: bool,
    /// Whether anyone has marked the node unschedulable.
    pub cordoned: bool,
    /// Our write that the watch has not shown yet.
    pub pending: Option<PendingWrite>,
    drain: DrainStage,
    /// Whether the node has the taint of a node that waits for its turn.
    pub(crate) tainted: bool,
    pub(crate) control_plane: bool,
    /// Whether the node has the hold label.
    pub(crate) held: bool,
    /// Whether the node is being deleted, or an autoscaler has tainted it for removal.
    pub(crate) leaving: bool,
    pub(crate) joining: JoinState,
    /// Why we protect the node from autoscalers, if we do.
    pub(crate) protection: Option<ProtectionReason>,
    /// Whether an administrator has asked for the node's failed update to be tried again.
    pub(crate) retry_requested: bool,
    /// Which rollout last started the node, and whether the node was unhealthy before that turn.
    pub(crate) mark: TurnMark,
    /// The node's place in the rollout policy's `order.byLabel`.
    pub(crate) rank: LabelRank,
    /// Set only if the rollout policy has `order.oneZoneAtATime`.
    pub(crate) zone: Option<Box<str>>,
    /// Whether the node is between turns, and has a cause for one in which it keeps its config. It
    /// stays set while the write that starts the node is pending.
    pub(crate) asks_for_turn: bool,
    /// Whether a refresh is among those causes.
    pub(crate) asks_for_refresh: bool,
    is_refreshing: bool,
    /// Whether the node has finished its last turn. Unlike `progress`, this ignores a pending write.
    pub(crate) is_between_turns: bool,
    pub(crate) duties: NodeDuties,
}

impl NodeState {
    /// `pool` is the pool that updates the node, and `order` and `duties` are that pool's.
    pub(super) fn new(
        node: &NodeSummary,
        relation: PoolRelation,
        pool: &str,
        order: Option<&Order>,
        duties: &PoolDuties,
        joining: JoinState,
        pending: Option<PendingWrite>,
    ) -> Self {
        let rank = match order {
            Some(order) => LabelRank::of(node, order),
            None => LabelRank::Last,
        };
        let zone = match order {
            Some(order) if order.one_zone_at_a_time => Some(node.zone().into()),
            _ => None,
        };

        let is_done = node.progress == UpdateProgress::Done;
        let asks_for_refresh = is_done && node.refresh == Some(RefreshStage::Requested);
        let duties = NodeDuties::new(node, duties, joining.newness == Newness::New);

        let mut state = Self {
            relation,
            desired: node.desired.clone(),
            current: node.current.clone(),
            progress: node.progress,
            healthy: node.ready,
            cordoned: node.cordoned,
            pending,
            drain: DrainStage::of(node),
            tainted: node.tainted,
            control_plane: node.control_plane || pool == MASTER,
            held: node.held,
            leaving: node.leaving,
            joining,
            protection: node.protection(),
            // A request for a retry no longer counts once the node has recovered by itself.
            retry_requested: node.retry_requested && node.progress == UpdateProgress::Failed,
            mark: node.mark,
            rank,
            zone,
            asks_for_turn: asks_for_refresh || (is_done && !duties.due.is_empty()),
            asks_for_refresh,
            is_refreshing: node.refresh == Some(RefreshStage::Granted),
            is_between_turns: is_done || node.progress == UpdateProgress::Drifted,
            duties,
        };
        state.apply_pending_write();
        state
    }

    fn apply_pending_write(&mut self) {
        match self.pending {
            Some(PendingWrite::Start) => {
                self.progress = UpdateProgress::Updating;
                // The new desired config makes an unanswered request for a drain outdated.
                if self.awaits_admission() {
                    self.drain = DrainStage::NotRequested;
                }
            }
            Some(PendingWrite::Admission) => {
                self.drain = DrainStage::Admitted;
                self.cordoned = true;
            }
            Some(PendingWrite::Harmless | PendingWrite::Refused) | None => {}
        }
    }

    /// Whether the node is healthy, and nobody has cordoned it.
    pub fn is_healthy_and_schedulable(&self) -> bool {
        self.healthy && !self.cordoned
    }

    /// Whether the node is part of the pool's machine counts.
    pub fn is_counted(&self) -> bool {
        self.progress != UpdateProgress::Unclaimed && self.relation != PoolRelation::InMaster
    }

    /// Whether the node has never been configured, and has never served. It is then updated outside
    /// the pool's rollouts and its budget.
    pub fn is_new(&self) -> bool {
        self.joining.newness == Newness::New
    }

    /// Whether the node is part of the pool's budget.
    pub(crate) fn is_budgeted(&self) -> bool {
        self.is_counted() && !self.is_new()
    }

    /// Whether the pool updates the node: it is a member, and has a daemon.
    pub fn is_managed(&self) -> bool {
        self.progress != UpdateProgress::Unclaimed && self.relation == PoolRelation::Member
    }

    /// Whether the node has finished its update to this config, and has begun no other.
    pub fn runs(&self, config: &str) -> bool {
        self.progress == UpdateProgress::Done && self.desires(config)
    }

    /// Whether the node runs this config, and has no cause for a further turn.
    pub fn is_up_to_date(&self, config: &str) -> bool {
        self.runs(config) && !self.has_cause_besides_config()
    }

    /// What the node's present turn is for, or between turns, what its next one will be for.
    /// `target` is the target of the node's pool.
    pub fn causes(&self, target: &str) -> TurnCauses {
        let mut causes = self.causes_besides_config();
        let has_target = self.desires(target) && *self.current == *target;
        causes.add_if(TurnCause::ConfigChange, !has_target);
        causes
    }

    fn causes_besides_config(&self) -> TurnCauses {
        let mut causes = self.duties.given.union(self.duties.due);
        if self.is_between_turns {
            causes = causes.union(self.duties.held_back());
        }
        causes.add_if(TurnCause::Refresh, self.has_refresh());
        causes
    }

    /// Whether the node asks for a refresh, or has been granted one.
    pub(crate) fn has_refresh(&self) -> bool {
        self.asks_for_refresh || self.is_refreshing
    }

    /// Whether the node is between turns and needs one, although it may not be able to get it.
    pub(crate) fn has_cause_besides_config(&self) -> bool {
        self.is_between_turns && !self.causes_besides_config().is_empty()
    }

    /// Whether a patch is all that the node asks for. Its versions are those of the round of
    /// patching, whenever it asks.
    pub(crate) fn asks_only_for_patch(&self) -> bool {
        !self.asks_for_refresh && self.duties.due.is_only(TurnCause::Patching)
    }

    /// Whether the node has the pool's target, and either asks for a turn in which it keeps that
    /// config or has not finished one. Any other node takes its next turn in a rollout.
    pub fn needs_round(&self, target: &str) -> bool {
        let is_in_such_a_turn = self.mark.in_round && is_in_update(self.progress);
        self.desires(target) && (self.asks_for_turn || is_in_such_a_turn)
    }

    /// Like [`Self::runs`], but drift does not count if it is older than the update.
    pub(crate) fn has_taken(&self, config: &str) -> bool {
        let has_old_drift = self.progress == UpdateProgress::Drifted && self.mark.had_drifted;
        self.runs(config) || (has_old_drift && self.desires(config))
    }

    /// Whether this config is the node's desired config.
    pub(crate) fn desires(&self, config: &str) -> bool {
        *self.desired == *config
    }

    /// Whether the node uses up budget. A failed node does, because its daemon may try again at
    /// any time.
    pub(crate) fn is_unavailable(&self) -> bool {
        !self.is_healthy_and_schedulable() || self.leaving || is_in_update(self.progress)
    }

    pub(crate) fn awaits_admission(&self) -> bool {
        self.drain == DrainStage::AwaitingAdmission
    }

    /// Whether the node was sent a config as a new node, and has begun to serve before that update
    /// could begin. It has had no turn, so it must not be drained for it.
    pub(crate) fn serves_before_its_first_config(&self) -> bool {
        let has_joined_since = self.mark.as_new && !self.is_new();
        let has_not_begun = self.awaits_admission() && *self.current == *NO_CONFIG;
        has_joined_since && has_not_begun && self.healthy
    }

    pub(crate) fn is_drained_by_us(&self) -> bool {
        self.drain == DrainStage::Admitted
    }

    pub(crate) fn has_waived_drain(&self) -> bool {
        self.drain == DrainStage::Waived
    }

    pub(crate) fn is_cordoned_by_others(&self) -> bool {
        self.cordoned && !self.is_drained_by_us()
    }

    /// Whether we have started the node, although `desired` and `mark` do not show that yet.
    pub(crate) fn has_pending_start(&self) -> bool {
        self.pending == Some(PendingWrite::Start)
    }
}
