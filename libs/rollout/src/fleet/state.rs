//! The part of a node that decisions look at. Many nodes share one value of it.

use mco_crds::names::MASTER;
use mco_crds::parsed::{Node, Progress, Rank};
use mco_crds::{Order, TurnMark};

/// A write of ours that the watch has not shown yet.
///
/// Each write names the node's resource version, so the next version that the watch shows settles it:
/// either that is our write, or ours can no longer succeed. This keeps the budget when the cache is stale.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum PendingWrite {
    /// It sets `desiredConfig`, so the node counts as updating already.
    Start,
    /// It cordons the node, so the node counts as admitted already.
    Admission,
    /// It disturbs nothing, like a change of the taint.
    Harmless,
    /// It was refused, and the node is left alone for a while.
    Refused,
}

/// How a node stands to a pool that selects it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// This pool updates it.
    Member,
    /// Another custom pool selects it too, so neither updates it.
    Contested,
    /// It belongs to `master`.
    InMaster,
}

/// How far a node's request for a drain has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DrainStage {
    NotRequested,
    /// Its daemon has asked, and the node still serves.
    AwaitingAdmission,
    /// We have cordoned it, or taken over its cordon, and have not given it back yet.
    Admitted,
}

impl DrainStage {
    pub(crate) fn of(node: &Node) -> Self {
        let Some(handshake) = node.handshake.as_deref() else {
            return Self::NotRequested;
        };
        if node.cordoned && handshake.cordon.is_some() {
            return Self::Admitted;
        }
        // Just after a node is aimed at another config, its request is still for the earlier one.
        let is_in_turn = matches!(node.progress, Progress::Updating | Progress::Failed);
        let is_outdated =
            is_in_turn && handshake.wanted.strip_prefix("drain-") != Some(&*node.desired);
        if handshake.wants_drain() && handshake.is_open() && !is_outdated {
            Self::AwaitingAdmission
        } else {
            Self::NotRequested
        }
    }
}

/// What decisions and counts need to know of a node, with any pending write taken as done.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct NodeState {
    /// How it stands to the pool.
    pub role: Role,
    /// Its `desiredConfig`.
    pub desired: Box<str>,
    /// Its `currentConfig`.
    pub current: Box<str>,
    /// What its daemon reports.
    pub progress: Progress,
    /// Ready, with neither disk pressure nor a network fault.
    pub ready: bool,
    /// Whether it is marked unschedulable, by anyone.
    pub cordoned: bool,
    /// Our write that the watch has not shown yet.
    pub pending: Option<PendingWrite>,
    pub(crate) drain: DrainStage,
    pub(crate) tainted: bool,
    pub(crate) control_plane: bool,
    pub(crate) held: bool,
    pub(crate) leaving: bool,
    pub(crate) retry_requested: bool,
    pub(crate) mark: TurnMark,
    pub(crate) rank: Rank,
    /// Only where zones go one at a time.
    pub(crate) zone: Option<Box<str>>,
}

impl NodeState {
    pub(super) fn new(
        node: &Node,
        role: Role,
        pool: Option<&str>,
        order: Option<&Order>,
        pending: Option<PendingWrite>,
    ) -> Self {
        let goes_by_zone = order.is_some_and(|order| order.one_zone_at_a_time);
        let mut state = Self {
            role,
            desired: node.desired.clone(),
            current: node.current.clone(),
            progress: node.progress,
            ready: node.ready,
            cordoned: node.cordoned,
            pending,
            drain: DrainStage::of(node),
            tainted: node.tainted,
            control_plane: node.control_plane || pool == Some(MASTER),
            held: node.held,
            leaving: node.leaving,
            // A request is void once the node has recovered by itself.
            retry_requested: node.retry_requested && node.progress == Progress::Failed,
            mark: node.mark,
            rank: order.map_or(Rank::Last, |order| Rank::of(node, order)),
            zone: goes_by_zone.then(|| node.turn.zone().into()),
        };
        match pending {
            Some(PendingWrite::Start) => {
                state.progress = Progress::Updating;
                if state.drain == DrainStage::AwaitingAdmission {
                    state.drain = DrainStage::NotRequested;
                }
            }
            Some(PendingWrite::Admission) => {
                state.drain = DrainStage::Admitted;
                state.cordoned = true;
            }
            _ => {}
        }
        state
    }

    /// Whether it is Ready and schedulable.
    pub fn is_healthy(&self) -> bool {
        self.ready && !self.cordoned
    }

    /// Whether it is part of the pool's counts and budget.
    pub fn is_counted(&self) -> bool {
        self.progress != Progress::Unclaimed && self.role != Role::InMaster
    }

    /// Whether this pool's rollouts are for it.
    pub fn is_managed(&self) -> bool {
        self.progress != Progress::Unclaimed && self.role == Role::Member
    }

    /// Whether it has completed this config, and is going nowhere else.
    pub fn runs(&self, config: &str) -> bool {
        self.progress == Progress::Done && *self.desired == *config
    }

    /// Whether it uses up budget. A failed node does, because its daemon may try again at any time.
    pub(crate) fn is_down(&self) -> bool {
        !self.is_healthy()
            || self.leaving
            || matches!(self.progress, Progress::Updating | Progress::Failed)
    }

    pub(crate) fn awaits_admission(&self) -> bool {
        self.drain == DrainStage::AwaitingAdmission
    }

    pub(crate) fn is_drained_by_us(&self) -> bool {
        self.drain == DrainStage::Admitted
    }

    pub(crate) fn is_cordoned_by_others(&self) -> bool {
        self.cordoned && !self.is_drained_by_us()
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.pending == Some(PendingWrite::Start)
    }
}
