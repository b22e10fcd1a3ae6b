//! What the sync loop tells the report loop.

use mco_common::ApiError;
use mco_crds::Revision;
use tokio::sync::watch;

use crate::controller_config::ControllerConfigError;

/// The outcome of the latest sync.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum SyncState {
    /// The operator cannot tell whether the stored ControllerConfig is right. It has just started,
    /// has lost a watch, or has not yet read back its own write.
    Pending,
    /// The stored ControllerConfig is right, and has this revision.
    Synced(Revision),
    /// The sync failed. This state lasts until a sync succeeds.
    Failed(SyncError),
}

/// Why a sync failed.
///
/// Each `strum` attribute gives the reason for the ClusterOperator's conditions. A reason is the
/// name of the upstream task that does the same work, followed by `Failed`.
#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
pub(crate) enum SyncError {
    #[error("cannot watch its inputs; the operator's log says which and why")]
    #[strum(serialize = "RenderConfigFailed")]
    WatchesDown,
    #[error(transparent)]
    #[strum(serialize = "RenderConfigFailed")]
    InvalidInput(ControllerConfigError),
    #[error(transparent)]
    #[strum(serialize = "MachineConfigPoolsFailed")]
    CreatePool(ApiError),
    #[error(transparent)]
    #[strum(serialize = "MachineConfigControllerFailed")]
    WriteControllerConfig(ApiError),
}

impl SyncError {
    /// The reason for the ClusterOperator's conditions.
    pub(crate) fn reason(&self) -> &'static str {
        self.into()
    }
}

/// The sync loop's end of the channel to the report loop.
pub(super) struct SyncStateSender(watch::Sender<SyncState>);

impl SyncStateSender {
    pub(super) fn new() -> Self {
        Self(watch::Sender::new(SyncState::Pending))
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<SyncState> {
        self.0.subscribe()
    }

    /// Publishes a state if it differs from the last one, so a lasting failure is logged once.
    pub(super) fn publish(&self, state: SyncState) {
        if *self.0.borrow() == state {
            return;
        }
        if let SyncState::Failed(error) = &state {
            tracing::warn!("{error}");
        }
        self.0.send_replace(state);
    }

    /// Publishes a failed API call, unless the failure is routine, as a conflict is.
    ///
    /// Nothing is logged here, because the reconcile returns the error and its caller logs it.
    pub(super) fn publish_api_error(&self, wrap: fn(ApiError) -> SyncError, error: &ApiError) {
        if !error.is_routine() {
            self.0.send_replace(SyncState::Failed(wrap(error.clone())));
        }
    }

    /// Takes back a published success. A published failure stays.
    pub(super) fn withdraw_success(&self) {
        let was_synced = matches!(*self.0.borrow(), SyncState::Synced(_));
        if was_synced {
            self.publish(SyncState::Pending);
        }
    }
}
