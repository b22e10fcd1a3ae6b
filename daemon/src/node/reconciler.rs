//! One reconcile of the Node and its host.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mco_common::{ApiError, Reconciler, Requeue};
use mco_render::node_config::NodeValues;

use super::annotations::AnnotatedNode;
use super::conditions::Phase;
use super::decision::{Decision, decide};
use super::drift::DriftChecker;
use super::error::ReconcileError;
use super::facts::FactsPublisher;
use super::host_worker::HostWorker;
use super::maintenance::MaintenanceTracker;
use super::reporter::Reporter;
use super::timing::{IDLE_MIN_INTERVAL, MAX_RETRY_DELAY, RESYNC_INTERVAL, RetryBackoff};
use super::update::{Start, Updater};
use crate::host::{Host, HostStatus};

pub(super) struct NodeReconciler {
    host: HostWorker,
    reporter: Arc<Reporter>,
    facts: FactsPublisher,
    maintenance: MaintenanceTracker,
    drift: DriftChecker,
    updater: Updater,
    backoff: RetryBackoff,
    /// What templates saw of the Node in the last reconcile.
    last_values: NodeValues,
    /// Whether this process has reviewed the config that it found on the host.
    has_reviewed: bool,
}

impl Reconciler for NodeReconciler {
    const NAME: &'static str = "node";

    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let desired_at_start = self.desired_config();
        let wait = match self.sync().await {
            Ok(wait) => wait,
            Err(ReconcileError::Api(error)) => return Err(error),
            Err(error) if self.desired_config() != desired_at_start => {
                // On the Node, this error would look like a failure of the new desired config. If
                // that config fails too, the next reconcile reports it.
                tracing::warn!("{error}");
                Duration::ZERO
            }
            Err(error) => self.report_failure(&error).await?,
        };
        Ok(self.requeue_after(wait))
    }
}

impl NodeReconciler {
    pub(super) fn new(
        host: HostWorker,
        reporter: Arc<Reporter>,
        maintenance: MaintenanceTracker,
        drift: DriftChecker,
        updater: Updater,
    ) -> Self {
        Self {
            facts: FactsPublisher::new(host.clone(), reporter.clone()),
            host,
            reporter,
            maintenance,
            drift,
            updater,
            backoff: RetryBackoff::default(),
            last_values: NodeValues::default(),
            has_reviewed: false,
        }
    }

    /// Observes, decides and acts. Returns how long to wait if nothing changes in the meantime.
    async fn sync(&mut self) -> Result<Duration, ReconcileError> {
        let mut status = self.host.run(Host::status).await?;
        self.reporter.set_history(&status.history);
        if status.updating_to.is_some() {
            // This comes before any use of the Node, because a host must not stay half updated
            // while the API server is unreachable.
            return self.updater.resume(&status).await;
        }

        status.wants_reboot = self.publish_facts().await?;
        let Some(node) = self.reporter.node() else {
            self.reporter.warn_if_node_is_missing();
            return Ok(RESYNC_INTERVAL);
        };
        self.notice_new_values(&node);
        let values = node.values.clone();
        let find_outdated_output = move |host: &Host| host.find_outdated_output(&values);
        status.outdated_output = self.host.run(find_outdated_output).await?;
        let drift = self.drift.check(&node).await?;
        let mut decision = decide(&node, &status, drift.as_deref(), Timestamp::now());

        if let Some(turn) = &status.installed_for
            && (*turn != node.turn_id() || !decision.leads_to_update())
        {
            return self.updater.withdraw_installation().await;
        }
        if status.owes_hooks && decision.ends_turn() {
            self.updater.run_owed_hooks(&node).await?;
            return Ok(Duration::ZERO);
        }

        let mut wait = self.drift.time_until_report().unwrap_or(RESYNC_INTERVAL);
        match decision {
            // An update may take long or fail, so the request is answered before it starts.
            Decision::Update(_) if node.repair_request.is_some() => wait = Duration::ZERO,
            Decision::Update(mode) => {
                if let Some(remaining) = self.backoff.remaining_wait(&node.desired, &status) {
                    return Ok(remaining);
                }
                match self.updater.start(&node, &status, mode).await? {
                    Start::Continuing { wait } => return Ok(wait),
                    Start::StoppedByDrift => {
                        decision = Decision::ReportDrift(drift.unwrap_or_default());
                    }
                }
            }
            Decision::AcceptRetry => {
                self.host.run(Host::allow_retry).await?;
                self.backoff.reset();
            }
            Decision::Idle | Decision::RequestRefresh => {
                self.review_once(&node).await;
                self.host.run(Host::clear_failure).await?;
                self.backoff.reset();
            }
            Decision::ReportFailure(_) => {
                // An error here must not take the place of the failure's reason.
                if let Err(error) = self.host.run(Host::remove_leftovers).await {
                    tracing::warn!("{error:#}");
                }
            }
            Decision::AwaitDrain {
                time_left: Some(time_left),
            } => wait = time_left,
            // The other decisions only need the report below.
            _ => {}
        }

        let mut annotated = decision.annotate(&node, &status.current_config);
        // The check for drift has carried out any request for a repair.
        annotated.repair_request = None;
        if !annotated.has_tasks() && node.is_reboot_request_served(&status) {
            annotated.reboot_request = None;
        }
        self.reporter
            .report(&node, &annotated, decision.phase())
            .await?;
        Ok(wait)
    }

    /// Tells the cluster about the host. Returns whether its OS asks for a reboot that may help.
    async fn publish_facts(&mut self) -> Result<bool, ReconcileError> {
        let Some(node) = self.reporter.node() else {
            return Ok(false);
        };
        let maintenance = self.maintenance.status(&node).await?;
        self.reporter
            .metrics()
            .observe_maintenance(&maintenance.report);
        self.facts.publish(&maintenance).await?;
        Ok(maintenance.report.wants_reboot())
    }

    /// An update that failed for lack of a label need not wait for its next try once the node has it.
    fn notice_new_values(&mut self, node: &AnnotatedNode) {
        if self.last_values != node.values {
            self.last_values = node.values.clone();
            self.backoff.reset();
        }
    }

    /// Reports the settings of the host's config that are not in effect, once for each process.
    async fn review_once(&mut self, node: &AnnotatedNode) {
        if self.has_reviewed {
            return;
        }
        self.has_reviewed = true;
        match self.host.run(Host::review).await {
            Ok(warnings) => self.reporter.publish_config_warnings(node, &warnings).await,
            Err(error) => tracing::warn!("cannot review the current config: {error:#}"),
        }
    }

    /// Puts a failure on the Node, and returns how long to wait before the next try.
    async fn report_failure(&mut self, error: &ReconcileError) -> Result<Duration, ApiError> {
        let status = self.host.run(Host::status).await;
        let Some(node) = self.reporter.node() else {
            tracing::warn!("{error}");
            return Ok(MAX_RETRY_DELAY);
        };
        if let Ok(status) = &status {
            self.reporter.set_history(&status.history);
        }
        // If the host's state cannot be read, the Node keeps the current config that it shows.
        let status = status.unwrap_or(HostStatus {
            current_config: node.current.clone(),
            ..HostStatus::default()
        });

        let delay = self.backoff.record_failure(&node.desired, &status);
        let reason = error.to_string();
        let failed = node.with_state(&status.current_config, error.daemon_state(), &reason);
        self.reporter
            .report(&node, &failed, Phase::Unchanged)
            .await?;
        Ok(delay)
    }

    fn requeue_after(&self, wait: Duration) -> Requeue {
        let mut requeue = Requeue::default();
        requeue.at_latest = Some(wait);
        if let Some(node) = self.reporter.node()
            && node.current == node.desired
        {
            requeue.not_before = IDLE_MIN_INTERVAL;
        }
        requeue
    }

    fn desired_config(&self) -> Option<String> {
        Some(self.reporter.node()?.desired.clone())
    }
}
