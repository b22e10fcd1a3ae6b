//! The drift check of each reconcile, with the optional repair.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mco_common::listing;
use tokio::sync::watch;

use super::annotations::AnnotatedNode;
use super::file_watcher::FileWatcher;
use super::host_worker::HostWorker;
use super::reporter::Reporter;
use crate::host::{Host, Repair};

/// A drifted file may change all the time, and each new report is a write to the API server.
const REPORT_INTERVAL: Duration = Duration::from_secs(5);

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
    /// Tells the poll of the items that no file holds whether there are any.
    has_live_items: watch::Sender<bool>,
    on_drift: OnDrift,
    last_report: Option<LastReport>,
    /// Why the last repair has left some of the drift.
    repair_failure: Option<String>,
}

struct LastReport {
    made: Instant,
    /// The description of the drift at that time.
    drift: String,
    /// Whether a later check has been left out of it.
    is_outdated: bool,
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
            has_live_items: watch::Sender::new(false),
            on_drift,
            last_report: None,
            repair_failure: None,
        }
    }

    pub(super) fn has_live_items(&self) -> watch::Receiver<bool> {
        self.has_live_items.subscribe()
    }

    /// Describes how the host differs from its current config, if it does.
    pub(super) async fn check(&mut self, node: &AnnotatedNode) -> anyhow::Result<Option<String>> {
        // The watches are set before the check, so that no change can fall between the two.
        let things = self.host.run(Host::things_to_watch).await?;
        self.file_watcher
            .watch(self.host.root_path(), &things.paths);
        self.has_live_items.send_replace(things.has_live_items);
        if things.has_live_items {
            self.host.run(Host::set_units_after_boot).await?;
        }

        if self.on_drift == OnDrift::Repair || node.repair_request.is_some() {
            self.repair(node).await;
        }
        let drift = self.host.run(Host::describe_drift).await?;
        self.update_report(drift.as_deref()).await?;
        Ok(drift)
    }

    /// How soon to check again, if the detailed report has been put off.
    pub(super) fn time_until_report(&self) -> Option<Duration> {
        let last = self.last_report.as_ref().filter(|last| last.is_outdated)?;
        Some(REPORT_INTERVAL.saturating_sub(last.made.elapsed()))
    }

    async fn update_report(&mut self, drift: Option<&str>) -> anyhow::Result<()> {
        let Some(drift) = drift else {
            self.last_report = None;
            self.repair_failure = None;
            self.reporter.set_drift_report(None);
            return Ok(());
        };
        if let Some(last) = &mut self.last_report
            && last.drift == drift
            && last.made.elapsed() < REPORT_INTERVAL
        {
            last.is_outdated = true;
            return Ok(());
        }

        let mut report = self.host.run(Host::report_drift).await?;
        report.repair_failure.clone_from(&self.repair_failure);
        self.reporter.set_drift_report(Some(report));
        self.last_report = Some(LastReport {
            made: Instant::now(),
            drift: drift.to_owned(),
            is_outdated: false,
        });
        Ok(())
    }

    async fn repair(&mut self, node: &AnnotatedNode) {
        let Repair {
            repaired,
            repaired_items,
            errors,
        } = match self.host.run(Host::repair_drift).await {
            Ok(repair) => repair,
            Err(error) => Repair {
                errors: vec![format!("{error:#}")],
                ..Repair::default()
            },
        };

        let failure = (!errors.is_empty()).then(|| listing(&errors, errors.len(), "; "));
        if failure != self.repair_failure {
            self.last_report = None;
            if let Some(failure) = &failure {
                let message = format!("cannot repair drift: {failure}");
                self.reporter
                    .publish_warning(node, "ConfigDriftNotRepaired", message)
                    .await;
            }
            self.repair_failure = failure;
        }
        let quoted_paths = repaired.iter().map(|path| format!("{path:?}"));
        let names = Vec::from_iter(quoted_paths.chain(repaired_items));
        if names.is_empty() {
            return;
        }
        let message = format!("Put back {}", listing(&names, names.len(), ", "));
        self.reporter
            .publish_warning(node, "ConfigDriftRepaired", message)
            .await;
    }
}
