//! A planned change to the OS: applying it, rolling it back and checking that it took effect.
//!
//! The JSON of [`OsChange`] is part of the stored state.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::command::{Command, run_and_sync};
use super::expected::ExpectedOs;
use super::{bootc, kernel_arguments, rpm_ostree};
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

/// Whether the host has booted with a change that is being rolled back.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BootedWithChange {
    /// The update failed before any restart or reboot.
    No,
    /// The update may have reached a reboot.
    Possibly,
}

impl OsChange {
    pub(crate) fn apply(&self, root: &Root) -> anyhow::Result<()> {
        for command in &self.commands {
            run_and_sync(root, command)?;
        }
        Ok(())
    }

    pub(crate) fn roll_back(&self, root: &Root, booted: BootedWithChange) -> anyhow::Result<()> {
        let command = match &self.rollback {
            None => None,
            Some(OsRollback::Run(command)) if booted == BootedWithChange::No => {
                // The boot loader's tool may be what made the update fail, in which case it has
                // changed nothing. Insisting that it succeed would keep the node from recovering.
                if let Err(error) = run_and_sync(root, command) {
                    tracing::warn!("{error:#}");
                }
                return Ok(());
            }
            Some(OsRollback::Run(command)) => Some(command.clone()),
            Some(OsRollback::RpmOstree(id)) => {
                rpm_ostree::Status::read(root)?.rollback_command(id)?
            }
            Some(OsRollback::Bootc(id)) => bootc::Status::read(root)?.rollback_command(id),
        };

        match command {
            Some(command) => run_and_sync(root, &command),
            None => Ok(()),
        }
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
