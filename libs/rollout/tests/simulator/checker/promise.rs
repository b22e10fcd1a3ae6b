//! The promises that the rollout core makes.

use std::fmt;

/// The numbers are those of `docs/reference/guarantees.md`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Promise {
    /// Once all trouble has ended, the fleet comes to rest on the right config. This promise has no
    /// number in the manual.
    FleetComesToRest = 0,
    /// We never disrupt more serving nodes than the budget allows.
    BudgetBoundsHarm = 1,
    /// Undoing a change reaches every node that the change has hurt.
    UndoReachesEveryNode = 2,
    /// Only evidence about a rollout can fail that rollout.
    OnlyEvidenceFails = 3,
    /// The last good config is the newest one that reached every node that could take it, and that
    /// nobody rejected.
    LastGoodIsProven = 4,
    /// The target, the history and the rejections survive other writers.
    RecordSurvives = 5,
    /// Something that is missing, for a moment or for good, is not taken as a request.
    AbsenceIsNotConsent = 6,
    /// A fault in one pool holds up no other pool.
    FaultStaysInItsPool = 7,
    /// If nodes are left and none is moving, the pool says what it waits for.
    EveryWaitHasAName = 8,
    /// The causes that are due together cost a node one turn. This promise and the following ones
    /// have no number in the manual.
    CausesShareATurn,
    /// One node of each platform tries a patch, and the others get its version if it does well.
    PatchIsProven,
    /// A pool that waits for the budget over all pools gets its share.
    NoPoolStarves,
}

impl Promise {
    pub(crate) fn broken(self, details: impl Into<String>) -> Violation {
        Violation {
            promise: self,
            details: details.into(),
        }
    }
}

/// A promise that was broken, and how.
#[derive(Debug)]
pub(crate) struct Violation {
    pub(crate) promise: Promise,
    details: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let details = &self.details;
        match self.promise {
            Promise::FleetComesToRest => write!(f, "the fleet does not come to rest: {details}"),
            Promise::CausesShareATurn => write!(f, "a cause is left for a second turn: {details}"),
            Promise::PatchIsProven => write!(f, "an unproven patch spreads: {details}"),
            Promise::NoPoolStarves => write!(f, "a pool starves: {details}"),
            // `cargo faults promise-mutants` looks for these words.
            promise => write!(f, "promise {} is broken: {details}", promise as u8),
        }
    }
}

impl std::error::Error for Violation {}
