//! The drift check of each reconcile, with the optional repair.

use std::sync::Arc;

use mco_common::listing;

use super::annotations::AnnotatedNode;
use super::file_watcher::FileWatcher;
use super::host_worker::HostWorker;
use super::reporter::Reporter;
use crate::host::Host;

/// What the daemon does about a managed path that has drifted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OnDrift {
    /// The node is reported as degraded.
    Report,
    /// The path is written again. Only drift that remains after that is reported.
    Repair,
}

pub(super) struct DriftChecker {
    host: HostWorker,
    reporter: Arc<Reporter>,
    file_watcher: FileWatcher,
    on_drift: OnDrift,
}

impl DriftChecker {
    pub(super) fn new(
        host: HostWorker,
        reporter: Arc<Reporter>,
        file_watcher: FileWatcher,
        on_drift: OnDrift,
    ) -> Self {
        Self {
            host,
            reporter,
            file_watcher,
            on_drift,
        }
    }

    /// Describes how the host differs from its current config, if it does.
    pub(super) async fn check(&mut self, node: &AnnotatedNode) -> anyhow::Result<Option<String>> {
        // The watches are set before the check, so that no change can fall between the two.
        let paths = self.host.run(Host::paths_to_watch).await?;
        self.file_watcher.watch(self.host.root_path(), &paths);

        if self.on_drift == OnDrift::Repair {
            self.repair(node).await;
        }
        self.host.run(Host::describe_drift).await
    }

    async fn repair(&self, node: &AnnotatedNode) {
        let repaired = match self.host.run(Host::repair_drift).await {
            Ok(repaired) => repaired,
            Err(error) => {
                tracing::warn!("cannot repair drift: {error:#}");
                return;
            }
        };
        if repaired.is_empty() {
            return;
        }

        let quoted = repaired.iter().map(|path| format!("{path:?}"));
        let message = format!("Put back {}", listing(quoted, repaired.len(), ", "));
        self.reporter
            .publish_warning(node, "ConfigDriftRepaired", message)
            .await;
    }
}
