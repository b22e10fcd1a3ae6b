//! The cluster's side of the hooks that run outside the host's transaction: holding a node whose
//! `beforeDrain` hook fails, and the `afterUpdate` hooks of a turn that ends without an update.

use std::sync::Arc;
use std::time::{Duration, Instant};

use mco_crds::DaemonState;

use super::annotations::AnnotatedNode;
use super::conditions::Phase;
use super::error::ReconcileError;
use super::host_worker::HostWorker;
use super::reporter::Reporter;
use super::timing::next_retry_delay;
use crate::host::{Host, HostStatus, PreparedUpdate, TurnId};

/// What the `beforeDrain` hooks have decided.
pub(super) enum Clearance {
    /// The node may ask for its drain.
    Given,
    /// The node keeps its pods, and the hooks run again after this time.
    Withheld(Duration),
}

pub(super) struct HookRunner {
    host: HostWorker,
    reporter: Arc<Reporter>,
    hold: Option<Hold>,
}

/// A turn that a failing hook holds.
struct Hold {
    turn: TurnId,
    delay: Duration,
    next_try: Instant,
}

impl HookRunner {
    pub(super) fn new(host: HostWorker, reporter: Arc<Reporter>) -> Self {
        Self {
            host,
            reporter,
            hold: None,
        }
    }

    /// The time until the next try, if a hook holds the node's turn and that try is not due yet.
    pub(super) fn remaining_hold(&self, node: &AnnotatedNode) -> Option<Duration> {
        self.hold_of(node)?
            .next_try
            .checked_duration_since(Instant::now())
    }

    pub(super) async fn run_before_drain(
        &mut self,
        node: &AnnotatedNode,
        status: &HostStatus,
        update: PreparedUpdate,
    ) -> Result<Clearance, ReconcileError> {
        let run = move |host: &Host| host.run_hooks_before_drain(&update);
        let Err(error) = self.host.run(run).await else {
            self.hold = None;
            return Ok(Clearance::Given);
        };

        // The update may be what mends the node, and the hook may fail only because it is not mended.
        if node.turn.was_unhealthy || status.has_force_file {
            let message = format!("{error:#}. The node is unhealthy or forced, so it goes on");
            self.reporter
                .publish_warning(node, "HookFailed", message)
                .await;
            return Ok(Clearance::Given);
        }

        let delay = next_retry_delay(self.hold_of(node).map(|hold| hold.delay));
        self.hold = Some(Hold {
            turn: node.turn_id(),
            delay,
            next_try: Instant::now() + delay,
        });
        // The hook may have taken long, so the Node is read afresh.
        if let Some(latest) = self.reporter.node()
            && latest.turn_id() == node.turn_id()
        {
            let reason = format!("the drain waits, because {error:#}");
            let held = latest.with_state(&status.current_config, DaemonState::Working, &reason);
            self.reporter
                .report(&latest, &held, Phase::HeldByHook)
                .await?;
        }
        Ok(Clearance::Withheld(delay))
    }

    /// There is no update to undo, so a hook that fails gives only a warning.
    pub(super) async fn run_owed(&mut self, node: &AnnotatedNode) -> anyhow::Result<()> {
        self.hold = None;
        for failure in self.host.run(Host::run_owed_hooks).await? {
            self.reporter
                .publish_warning(node, "HookFailed", failure)
                .await;
        }
        Ok(())
    }

    fn hold_of(&self, node: &AnnotatedNode) -> Option<&Hold> {
        self.hold
            .as_ref()
            .filter(|hold| hold.turn == node.turn_id())
    }
}
