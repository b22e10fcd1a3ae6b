//! What the apply task reports after a pass over the target.

use jiff::Timestamp;

use super::history::Mode;

/// The outcome of one pass over the target's manifests.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ApplyReport {
    /// The mode of the next pass. `Reconcile` means that some pass has applied the whole release.
    pub(crate) mode: Mode,
    /// How many manifests the release has.
    pub(crate) total: usize,
    /// How many of the manifests are applied and healthy.
    pub(crate) done: usize,
    /// The objects that the pass reached and that are not done.
    pub(crate) unfinished: Vec<UnfinishedObject>,
    /// The objects that the release deletes and that have not gone yet.
    pub(crate) deleting: Vec<String>,
}

impl ApplyReport {
    /// A report on no manifests at all.
    pub(crate) fn empty(mode: Mode) -> Self {
        Self {
            mode,
            total: 0,
            done: 0,
            unfinished: Vec::new(),
            deleting: Vec::new(),
        }
    }
}

/// An object of the release that is not done.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UnfinishedObject {
    /// A ClusterOperator's name, or another object's kind and name.
    pub(crate) name: String,
    pub(crate) problem: Problem,
    /// When this process first found the object unfinished.
    pub(crate) since: Timestamp,
}

/// `Ok` if an object is done, and otherwise the reason why it is not. An `Err` need not be a
/// failure: a workload that is still rolling out has one too.
pub(crate) type Health = Result<(), Problem>;

/// Why an object is not done.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Problem {
    pub(crate) cause: Cause,
    /// For [`Cause::Failed`] this is a whole message. Otherwise it follows the object's name.
    pub(crate) detail: String,
}

impl Problem {
    pub(crate) fn new(cause: Cause, detail: impl Into<String>) -> Self {
        Self {
            cause,
            detail: detail.into(),
        }
    }

    pub(crate) fn pending(detail: impl Into<String>) -> Self {
        Self::new(Cause::Pending, detail)
    }

    pub(crate) fn failed(reason: FailureReason, message: String) -> Self {
        Self::new(Cause::Failed(reason), message)
    }
}

/// The kind of a [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    /// A ClusterOperator's manifest does not say which versions to expect.
    NoVersions,
    /// A ClusterOperator does not report `Available=True`.
    NotAvailable,
    /// A ClusterOperator does not report `Degraded=False`. `since` is that condition's transition
    /// time, if it has one.
    Degraded { since: Option<Timestamp> },
    /// A ClusterOperator does not report the expected versions yet.
    Updating,
    /// Another object needs time: a workload is rolling, a Job is running, or a CRD is not served.
    Pending,
    /// An object cannot be applied, or has failed.
    Failed(FailureReason),
}

/// Why an object has failed. The variants' names are upstream's reasons for `Failing=True`.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub(crate) enum FailureReason {
    /// The target's files cannot be loaded.
    UpdatePayloadRetrievalFailed,
    /// The cluster does not serve the object's kind.
    UpdatePayloadResourceTypeMissing,
    /// Something that the object needs is missing, such as its namespace.
    UpdatePayloadResourceNotFound,
    /// The operator may not write the object.
    UpdatePayloadResourceForbidden,
    /// The manifest is invalid.
    UpdatePayloadResourceInvalid,
    /// The API server failed in a way that may pass.
    UpdatePayloadClusterError,
    /// A Job has failed.
    UpdatePayloadFailed,
    /// A workload is being deleted, or is both unavailable and stuck.
    WorkloadNotAvailable,
    /// A Deployment cannot create its pods, or its rollout is stuck.
    WorkloadNotProgressing,
}

/// What a decision knows about applying the target.
#[derive(Clone, Copy)]
pub(super) enum ApplyProgress<'a> {
    /// The apply task has not reported on the target yet, as after a restart.
    Unknown,
    /// This decision accepted the target, so nothing of it is applied.
    JustAccepted,
    /// The apply task has reported on the target.
    Reported(&'a ApplyReport),
}

impl<'a> ApplyProgress<'a> {
    pub(super) fn report(self) -> Option<&'a ApplyReport> {
        match self {
            Self::Reported(report) => Some(report),
            Self::Unknown | Self::JustAccepted => None,
        }
    }
}
