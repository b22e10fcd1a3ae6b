//! Why a reconcile can end early.

use mco_common::ApiError;
use mco_crds::DaemonState;

use crate::host::{Failure, PrepareError};

/// The text of every variant but `Api` becomes the Node's `reason` annotation.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReconcileError {
    /// A request to the API server failed. That is no fault of the node, so it is only retried.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The update was refused before it changed anything.
    #[error(transparent)]
    Prepare(#[from] PrepareError),
    /// The update failed and has been undone.
    #[error("{}", .0.reason)]
    Undone(Failure),
    /// Anything else went wrong on the host, or an object that the update needs cannot be used.
    #[error("{0:#}")]
    Other(#[from] anyhow::Error),
}

impl ReconcileError {
    /// The state in which this error leaves the node.
    pub(super) fn daemon_state(&self) -> DaemonState {
        match self {
            Self::Prepare(PrepareError::Unreconcilable { .. }) => DaemonState::Unreconcilable,
            _ => DaemonState::Degraded,
        }
    }
}
