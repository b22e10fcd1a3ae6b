//! A planned change to the OS: applying it, rolling it back and checking that it took effect.
//!
//! The JSON of [`OsChange`] is part of the stored state.

use std::collections::BTreeSet;
use std::slice;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::command::{Command, run_and_sync};
use super::deployments::{self, Deployments, Reordering};
use super::expected::ExpectedOs;
use super::pull_access::with_pull_access;
use super::{bootc, kernel_arguments, rpm_ostree};
use crate::programs::Environment;
use crate::rootfs::Root;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OsChange {
    /// The commands that make the change. After a crash they run again from the first.
    #[serde(rename = "forward")]
    pub(super) commands: Vec<Command>,
    /// `None` if there are no commands to roll back.
    #[serde(rename = "backward")]
    pub(super) rollback: Option<OsRollback>,
    /// The kernel arguments that must be gone after the reboot.
    pub(super) dropped_arguments: Vec<String>,
    /// The layered packages that must be gone after the reboot.
    pub(super) dropped_packages: BTreeSet<String>,
}

/// How to make the host boot as it did before the change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum OsRollback {
    /// Run this boot loader command.
    Run(Command),
    /// Return to the rpm-ostree deployment with this id.
    RpmOstree(String),
    /// Return to the bootc deployment with this id.
    Bootc(String),
}

/// Why a change is rolled back, which decides whether the rollback may fail.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RollbackOccasion {
    /// The update failed before any restart or reboot.
    FailureBeforeEffect,
    /// The update may have reached a reboot. The undo reboots too, and then checks what booted.
    UndoWithReboot,
    /// The host is being released, so nothing will check the rollback later.
    Release,
}

/// The deployment from which an update started, and the host's deployments as they are now.
struct WayBack<'a> {
    old_id: &'a str,
    deployments: Deployments,
    reordering: Reordering,
}

impl OsChange {
    /// Whether the change is made in a new OSTree deployment.
    pub(crate) fn makes_deployment(&self) -> bool {
        matches!(
            self.rollback,
            Some(OsRollback::RpmOstree(_) | OsRollback::Bootc(_))
        )
    }

    /// Whether the host has booted another deployment than the one from which the update started.
    pub(crate) fn has_left_old_deployment(&self, root: &Root) -> anyhow::Result<bool> {
        let way_back = self.read_way_back(root)?;
        Ok(way_back.is_some_and(|way| way.deployments.booted != way.old_id))
    }

    pub(crate) fn apply(&self, root: &Root) -> anyhow::Result<()> {
        // OSTree keeps only the booted deployment beside a new one. So a deployment that is staged
        // from any other than the old one would delete the one that an undo returns to. If the
        // booted one is wrong, the check after the reboot undoes the update.
        if self.has_left_old_deployment(root)? {
            return Ok(());
        }

        match self.rollback {
            None | Some(OsRollback::Run(_)) => {
                return run_and_sync(root, &self.commands, &Environment::new());
            }
            Some(OsRollback::RpmOstree(_)) => {
                rpm_ostree::wait_until_idle(root)?;
                // A crash during a download may have left the lock.
                deployments::unlock_finalization(root)?;
            }
            Some(OsRollback::Bootc(_)) => bootc::drop_staged(root)?,
        }
        // The first command may reload systemd, and so change the proxy for those that follow.
        for command in &self.commands {
            with_pull_access(root, |environment| {
                run_and_sync(root, slice::from_ref(command), environment)
            })?;
        }
        Ok(())
    }

    pub(crate) fn roll_back(&self, root: &Root, occasion: RollbackOccasion) -> anyhow::Result<()> {
        let (result, may_fail) = match &self.rollback {
            None => return Ok(()),
            // The boot loader's tool may be what made the update fail, in which case it has changed
            // nothing. Insisting that it succeed would keep the node from recovering.
            Some(OsRollback::Run(command)) => (
                run_and_sync(root, slice::from_ref(command), &Environment::new()),
                occasion == RollbackOccasion::FailureBeforeEffect,
            ),
            // The bad config may have broken the backend, which needs D-Bus. A reboot with the
            // restored files mends that, and the check after it has the undo made again.
            Some(OsRollback::RpmOstree(_) | OsRollback::Bootc(_)) => (
                self.return_to_old_deployment(root),
                occasion == RollbackOccasion::UndoWithReboot,
            ),
        };

        match result {
            Err(error) if may_fail => {
                tracing::warn!("{error:#}");
                Ok(())
            }
            result => result,
        }
    }

    /// Describes how the host is not back at its old deployment, if it is not.
    pub(crate) fn describe_unfinished_rollback(
        &self,
        root: &Root,
    ) -> anyhow::Result<Option<String>> {
        let Some(way) = self.read_way_back(root)? else {
            return Ok(None);
        };
        let WayBack {
            old_id,
            deployments,
            ..
        } = &way;

        if deployments.booted != *old_id {
            let booted = &deployments.booted;
            return Ok(Some(format!("it has booted {booted}, and not {old_id}")));
        }
        let stays_there = way.commands()?.is_empty();
        Ok((!stays_there).then(|| format!("its next boot would leave {old_id} again")))
    }

    fn return_to_old_deployment(&self, root: &Root) -> anyhow::Result<()> {
        if let Some(OsRollback::RpmOstree(_)) = self.rollback {
            // An update that changes the service's settings begins with these commands. The service
            // may be unable to start with those settings, so it must read the restored ones.
            let reread_settings = rpm_ostree::reread_settings();
            if self.commands.starts_with(&reread_settings) {
                run_and_sync(root, &reread_settings, &Environment::new())?;
            }
            rpm_ostree::cancel_transaction(root)?;
        }
        match self.read_way_back(root)? {
            Some(way) => run_and_sync(root, &way.commands()?, &Environment::new()),
            None => Ok(()),
        }
    }

    /// Returns `None` unless the change makes a deployment.
    fn read_way_back(&self, root: &Root) -> anyhow::Result<Option<WayBack<'_>>> {
        Ok(match &self.rollback {
            None | Some(OsRollback::Run(_)) => None,
            Some(OsRollback::RpmOstree(old_id)) => Some(WayBack {
                old_id,
                deployments: rpm_ostree::Status::read(root)?.deployments()?,
                reordering: rpm_ostree::REORDERING,
            }),
            Some(OsRollback::Bootc(old_id)) => Some(WayBack {
                old_id,
                deployments: bootc::Status::read(root)?.deployments(),
                reordering: bootc::REORDERING,
            }),
        })
    }

    /// Describes how the running system shows that the change did not take effect, if it does:
    /// either something that was dropped is still there, or something `expected` is missing.
    pub(crate) fn describe_mismatch(
        &self,
        root: &Root,
        expected: &ExpectedOs,
    ) -> anyhow::Result<Option<String>> {
        if !self.dropped_arguments.is_empty() {
            let running = kernel_arguments::read_running(root)?;
            let remaining = kernel_arguments::present(&running, &self.dropped_arguments);
            if !remaining.is_empty() {
                return Ok(Some(format!("unexpected kernel arguments: {remaining:?}")));
            }
        }

        if !self.dropped_packages.is_empty() {
            let status = rpm_ostree::Status::read(root)?;
            let remaining = &self.dropped_packages & &status.booted()?.layered_packages;
            if !remaining.is_empty() {
                return Ok(Some(format!("unexpected layered packages: {remaining:?}")));
            }
        }

        expected.describe_mismatch(root)
    }
}

impl WayBack<'_> {
    fn commands(&self) -> anyhow::Result<Vec<Command>> {
        let old_id = self.old_id;
        self.deployments
            .way_back(old_id, &self.reordering)
            .with_context(|| format!("the deployment {old_id} is not there to go back to"))
    }
}
