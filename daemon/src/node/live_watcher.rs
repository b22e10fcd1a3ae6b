//! Triggers a reconcile when a sysctl, a module or a unit's state drifts, or comes right again.
//!
//! No file changes with those, so they are polled. A poll touches only the host, where a reconcile
//! also asks the API server.

use std::time::Duration;

use tokio::sync::watch;

use super::host_worker::HostWorker;
use crate::host::Host;

const POLL_INTERVAL: Duration = Duration::from_secs(10);

/// Polls while `has_live_items` says that there is anything to look at. This never returns.
pub(super) async fn poll_live_items(
    host: HostWorker,
    mut has_live_items: watch::Receiver<bool>,
    drift: watch::Sender<Vec<String>>,
) {
    while has_live_items.wait_for(|has_any| *has_any).await.is_ok() {
        tokio::time::sleep(POLL_INTERVAL).await;
        let found = host.run(Host::find_live_drift).await.unwrap_or_default();
        drift.send_if_modified(|known| std::mem::replace(known, found.clone()) != found);
    }
    std::future::pending().await
}
