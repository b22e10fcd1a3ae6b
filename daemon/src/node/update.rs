//! The cluster's side of an update: fetching the config, asking for the drain, and reporting on
//! the host's transaction as it goes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mco_common::Stored;
use mco_crds::DaemonState;

use super::annotations::AnnotatedNode;
use super::conditions::Phase;
use super::error::ReconcileError;
use super::fetch;
use super::hooks::{Clearance, HookRunner};
use super::host_worker::HostWorker;
use super::keys::KeyExchange;
use super::reporter::Reporter;
use super::timing::RESYNC_INTERVAL;
use crate::host::{
    Failure, Host, HostStatus, PostAction, PrepareError, PreparedUpdate, UpdateMode, UpdateOutcome,
    UpdateRequest,
};
use crate::systemd::OnInhibitor;

/// How long the host may take to shut down before the daemon asks for the reboot again.
const SHUTDOWN_TIME: Duration = Duration::from_secs(120);

/// How often the daemon looks whether a program still blocks shutdowns.
const INHIBITOR_POLL_INTERVAL: Duration = Duration::from_secs(5);

/// How often an update that waits for such a program is prepared afresh. A new disruption policy
/// may spare it the reboot.
const INHIBITED_PREPARE_INTERVAL: Duration = Duration::from_secs(60);

/// What has become of an attempt to start an update.
pub(super) enum Start {
    /// The update has begun, or waits for something. The next reconcile is due after `wait`.
    Continuing { wait: Duration },
    /// The node gives its turn back, because of what has drifted.
    StoppedByDrift,
}

/// Runs updates. Where a method returns a duration, that is the time until the next reconcile.
pub(super) struct Updater {
    host: HostWorker,
    reporter: Arc<Reporter>,
    undo_after: Duration,
    last_reboot_request: Option<Instant>,
    /// The config whose download is complete, until its update begins.
    downloaded_config: Option<String>,
    inhibited: Option<InhibitedUpdate>,
    key_exchange: KeyExchange,
    hooks: HookRunner,
    /// The addresses of the API server that answered before the update's restarts. After a reboot
    /// this is empty, but the kubelet has then reached the API server in order to start the daemon.
    reachable_before: Vec<String>,
}

/// An update that was ready to begin, but found a program that blocks shutdowns.
struct InhibitedUpdate {
    config: String,
    prepared_at: Instant,
}

impl Updater {
    pub(super) fn new(host: HostWorker, reporter: Arc<Reporter>, undo_after: Duration) -> Self {
        Self {
            hooks: HookRunner::new(host.clone(), reporter.clone()),
            host,
            reporter,
            undo_after,
            last_reboot_request: None,
            downloaded_config: None,
            inhibited: None,
            key_exchange: KeyExchange::default(),
            reachable_before: Vec::new(),
        }
    }

    /// Starts an update to the node's desired config.
    pub(super) async fn start(
        &mut self,
        node: &Stored<AnnotatedNode>,
        status: &HostStatus,
        mode: UpdateMode,
    ) -> Result<Start, ReconcileError> {
        // Preparing is too much work to repeat at each look at an inhibitor.
        if self.was_just_inhibited(node) && self.find_and_report_inhibitor(status, None).await {
            let wait = INHIBITOR_POLL_INTERVAL;
            return Ok(Start::Continuing { wait });
        }
        if let Some(wait) = self.hooks.remaining_hold(node) {
            return Ok(Start::Continuing { wait });
        }
        let prepared = match self.prepare(node, status, mode).await {
            Err(ReconcileError::Prepare(PrepareError::NeedsKeys)) => {
                self.request_keys(node, status, mode).await?;
                return Ok(Start::Continuing {
                    wait: RESYNC_INTERVAL,
                });
            }
            Err(ReconcileError::Prepare(error)) if status.installed_for.is_some() => {
                let wait = self.give_up_installation(status, error.to_string()).await?;
                return Ok(Start::Continuing { wait });
            }
            prepared => prepared?,
        };
        if prepared.is_stopped_by_drift {
            return Ok(Start::StoppedByDrift);
        }
        let wait = self.begin(node, status, mode, prepared).await?;
        Ok(Start::Continuing { wait })
    }

    async fn request_keys(
        &mut self,
        node: &Stored<AnnotatedNode>,
        status: &HostStatus,
        mode: UpdateMode,
    ) -> Result<(), ReconcileError> {
        let mut asking = annotate_as_updating(node, status, mode);
        // A node that has failed stays so until its next try has got somewhere.
        if node.state == Some(DaemonState::Degraded) && !node.has_drifted {
            asking = node.value().clone();
        }
        asking.key_request = Some(self.key_exchange.request_for(node)?);
        Ok(self
            .reporter
            .report(node, &asking, Phase::Unchanged)
            .await?)
    }

    /// If the update must first wait for a download, a hook, a drain or a program that blocks
    /// shutdowns, this only sees to that. A later reconcile then prepares the update afresh.
    async fn begin(
        &mut self,
        node: &Stored<AnnotatedNode>,
        status: &HostStatus,
        mode: UpdateMode,
        prepared: PreparedUpdate,
    ) -> Result<Duration, ReconcileError> {
        let updating = annotate_as_updating(node, status, mode);
        if prepared.needs_drain() && !node.is_drained() {
            if prepared.needs_download() && self.downloaded_config.as_ref() != Some(&node.desired) {
                return self.download(node, prepared).await;
            }
            return self.request_drain(node, status, updating, prepared).await;
        }
        // This comes after the drain, because one of the node's pods may be the inhibitor.
        if prepared.needs_reboot() && self.find_and_report_inhibitor(status, None).await {
            self.inhibited = Some(InhibitedUpdate {
                config: node.desired.clone(),
                prepared_at: Instant::now(),
            });
            return Ok(INHIBITOR_POLL_INTERVAL);
        }
        self.reporter
            .report(node, &updating, Phase::Applying)
            .await?;

        // The first try has published the warnings, so a retry does not repeat them.
        let failed_config = status.failure.as_ref().map(|failure| &failure.config);
        if failed_config != Some(&node.desired) {
            self.reporter
                .publish_config_warnings(node, &prepared.warnings)
                .await;
        }
        tracing::info!(
            from = status.current_config,
            to = node.desired,
            actions = prepared.describe_actions(),
            "updating"
        );
        self.downloaded_config = None;
        // The second part of the update needs the same keys.
        if !prepared.is_first_part() {
            self.key_exchange = KeyExchange::NotBegun;
        }
        let restarts_services = prepared.restarts_services();
        self.host.run(|host| host.begin(prepared)).await?;

        // The journal is stored, and nothing has been written yet.
        self.reachable_before.clear();
        if restarts_services {
            self.reachable_before = self.reporter.cluster().reachable_addresses().await;
        }
        self.resume(status).await
    }

    /// `updating` is the node as it is to be while it waits for the drain.
    async fn request_drain(
        &mut self,
        node: &Stored<AnnotatedNode>,
        status: &HostStatus,
        updating: AnnotatedNode,
        prepared: PreparedUpdate,
    ) -> Result<Duration, ReconcileError> {
        if prepared.has_hooks_before_drain_or_reboot() && !node.drain.wants_drain() {
            let clearance = self.hooks.run_before_drain(node, status, prepared).await?;
            if let Clearance::Withheld(wait) = clearance {
                return Ok(wait);
            }
        }
        // If the Node has changed during the hooks, this is refused, and the next reconcile decides anew.
        let draining = updating.requesting_drain();
        self.reporter
            .report(node, &draining, Phase::Draining)
            .await?;
        Ok(RESYNC_INTERVAL)
    }

    pub(super) async fn run_owed_hooks(&mut self, node: &AnnotatedNode) -> anyhow::Result<()> {
        self.hooks.run_owed(node).await
    }

    /// Takes back the packages of a turn that the node no longer has. That is no failure of the node.
    pub(super) async fn withdraw_installation(&mut self) -> Result<Duration, ReconcileError> {
        let undo = |host: &Host| host.give_up_installation("the node's turn has changed");
        if let UpdateOutcome::Undone(_) = self.host.run(undo).await? {
            self.host.run(Host::clear_failure).await?;
        }
        Ok(Duration::ZERO)
    }

    /// Takes back the packages of an update whose second part cannot be made.
    async fn give_up_installation(
        &mut self,
        status: &HostStatus,
        cause: String,
    ) -> Result<Duration, ReconcileError> {
        let undo = move |host: &Host| host.give_up_installation(&cause);
        let outcome = self.host.run(undo).await?;
        self.follow_up(status, outcome).await
    }

    /// Takes the update that is under way on the host as far as it can go.
    pub(super) async fn resume(&mut self, status: &HostStatus) -> Result<Duration, ReconcileError> {
        let outcome = self.host.run(Host::advance).await?;
        self.follow_up(status, outcome).await
    }

    /// Does the daemon's part at the point where the host's transaction has stopped.
    async fn follow_up(
        &mut self,
        status: &HostStatus,
        outcome: UpdateOutcome,
    ) -> Result<Duration, ReconcileError> {
        match outcome {
            UpdateOutcome::Idle | UpdateOutcome::AwaitingPlan => {}
            UpdateOutcome::Installed => {
                self.prove_contact().await?;
                self.host.run(Host::confirm_installation).await?;
            }
            UpdateOutcome::Undone(failure) => self.handle_undone(failure)?,
            UpdateOutcome::AwaitingConfirmation(post_action) => self.confirm(&post_action).await?,
            UpdateOutcome::AwaitingReboot { undoing } => {
                return Ok(self.reboot(status, undoing.as_ref()).await);
            }
        }
        // The next reconcile decides what follows.
        Ok(Duration::ZERO)
    }

    async fn prepare(
        &mut self,
        node: &AnnotatedNode,
        status: &HostStatus,
        mode: UpdateMode,
    ) -> Result<PreparedUpdate, ReconcileError> {
        let cluster = self.reporter.cluster();
        let spec = fetch::config_spec(cluster, &node.desired).await?;
        let settings = fetch::settings(cluster).await?;

        let request = UpdateRequest {
            name: node.desired.clone(),
            spec,
            settings,
            mode,
            turn: node.turn,
            tasks_granted: node.turn_id().tasks_granted,
            tasks: node.open_tasks(status),
            has_asked_for_drain: node.drain.wants_drain(),
            node_values: node.values.clone(),
            data_keys: self.key_exchange.keys_for(node)?,
            undo_after: self.undo_after,
        };
        Ok(self.host.run(move |host| host.prepare(&request)).await?)
    }

    /// A download may take long, so the next reconcile looks at the Node again before the drain.
    async fn download(
        &mut self,
        node: &AnnotatedNode,
        prepared: PreparedUpdate,
    ) -> Result<Duration, ReconcileError> {
        let message = format!("Downloading the OS content of {}", node.desired);
        self.reporter
            .publish_normal(node, "Download", message)
            .await;

        let warning = self.host.run(move |host| host.download(&prepared)).await?;
        self.reporter
            .publish_config_warnings(node, warning.as_slice())
            .await;
        self.downloaded_config = Some(node.desired.clone());
        Ok(Duration::ZERO)
    }

    fn was_just_inhibited(&self, node: &AnnotatedNode) -> bool {
        let Some(inhibited) = &self.inhibited else {
            return false;
        };
        inhibited.config == node.desired
            && node.is_drained()
            && inhibited.prepared_at.elapsed() < INHIBITED_PREPARE_INTERVAL
    }

    /// Whether a program blocks shutdowns. If one does, the Node's reason names it.
    async fn find_and_report_inhibitor(
        &self,
        status: &HostStatus,
        undoing: Option<&Failure>,
    ) -> bool {
        let Some(inhibitor) = self.host.run(Host::describe_reboot_inhibitor).await else {
            return false;
        };
        let Some(node) = self.reporter.node() else {
            return true;
        };

        let current = &status.current_config;
        let reason = format!("the reboot waits, because {inhibitor}");
        let waiting = match undoing {
            Some(failure) if failure.config == node.desired => {
                node.degraded(current, &format!("{}; {reason}", failure.reason))
            }
            _ => node.with_state(current, DaemonState::Working, &reason),
        };
        // The reboot has to wait whether or not this gets through, and the next poll tries again.
        let _ = self
            .reporter
            .report(&node, &waiting, Phase::Unchanged)
            .await;
        true
    }

    /// An undone update degrades the node, unless the node has been given another config since.
    fn handle_undone(&self, failure: Failure) -> Result<(), ReconcileError> {
        self.reporter.metrics().count_undone_update();
        if let Some(node) = self.reporter.node()
            && node.desired != failure.config
        {
            tracing::warn!("{}", failure.reason);
            return Ok(());
        }
        Err(ReconcileError::Undone(failure))
    }

    /// Confirming stops the undo timer, so the daemon first proves with a new connection that each
    /// address of the API server which answered before still does.
    async fn prove_contact(&self) -> Result<(), ReconcileError> {
        let cluster = self.reporter.cluster();
        Ok(cluster.probe_each(&self.reachable_before).await?)
    }

    async fn confirm(&self, post_action: &PostAction) -> Result<(), ReconcileError> {
        if post_action.needs_undo_timer() {
            self.prove_contact().await?;
        }
        self.host.run(Host::confirm).await?;

        let phase = match post_action {
            PostAction::Reboot => Phase::AppliedWithReboot,
            PostAction::Nothing | PostAction::Services(_) => Phase::AppliedWithoutReboot,
        };
        if let Some(node) = self.reporter.node() {
            // The annotations stay as they are, and only the MachineConfigNode's phase moves on.
            self.reporter.report(&node, &node, phase).await?;
        }
        Ok(())
    }

    /// Asks the host to reboot unless it is probably shutting down. Returns when to ask again.
    async fn reboot(&mut self, status: &HostStatus, undoing: Option<&Failure>) -> Duration {
        if let Some(requested) = self.last_reboot_request
            && let Some(remaining) = SHUTDOWN_TIME.checked_sub(requested.elapsed())
        {
            return remaining;
        }

        if self.find_and_report_inhibitor(status, undoing).await {
            return INHIBITOR_POLL_INTERVAL;
        }

        self.announce_reboot(status, undoing).await;
        self.last_reboot_request = Some(Instant::now());
        // The shutdown itself may cut the call short, so an error does not fail the update. If the
        // host never reboots, the undo timer ends the wait.
        let reboot = |host: &Host| host.reboot(OnInhibitor::Refuse);
        if let Err(error) = self.host.run(reboot).await {
            tracing::warn!("{error:#}");
            self.reporter.metrics().count_failed_reboot();
        }
        SHUTDOWN_TIME
    }

    /// Tells the cluster of the reboot, which goes ahead whether or not this gets through.
    async fn announce_reboot(&self, status: &HostStatus, undoing: Option<&Failure>) {
        let Some(node) = self.reporter.node() else {
            return;
        };

        let annotated = match undoing {
            Some(failure) if failure.config == node.desired => {
                node.degraded(&status.current_config, &failure.reason)
            }
            // The reason may still name an inhibitor that has gone.
            _ if node.state == Some(DaemonState::Working) => {
                node.with_state(&status.current_config, DaemonState::Working, "")
            }
            _ => node.value().clone(),
        };
        let _ = self
            .reporter
            .report(&node, &annotated, Phase::Rebooting)
            .await;

        let next_config = match undoing {
            Some(_) => &status.current_config,
            None => status.updating_to.as_ref().unwrap_or(&node.desired),
        };
        self.reporter
            .publish_normal(&node, "Reboot", format!("Rebooting into {next_config}"))
            .await;
    }
}

/// The annotations of a node whose update is starting.
fn annotate_as_updating(
    node: &AnnotatedNode,
    status: &HostStatus,
    mode: UpdateMode,
) -> AnnotatedNode {
    // The node stays degraded during an automatic retry. Otherwise the pool's Degraded condition
    // would flap with each try.
    if let Some(failure) = &status.failure
        && failure.turn_id() == node.turn_id()
        && mode == UpdateMode::Normal
    {
        return node.degraded(&status.current_config, &failure.reason);
    }
    node.with_state(&status.current_config, DaemonState::Working, "")
}
