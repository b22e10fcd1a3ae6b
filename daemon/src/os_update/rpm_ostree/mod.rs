//! Changes kernel arguments, the OS image, the kernel type and extensions through rpm-ostree.
//!
//! [`status`] reads what the host has, and [`update`] works out the commands. The `rpm-ostree`
//! program is only a client. The work is done in a *transaction* of the service `rpm-ostreed`, which
//! runs one at a time, and goes on with it if the client is killed.

mod status;
mod update;

use std::time::{Duration, Instant};

use anyhow::ensure;

pub(super) use self::status::Status;
pub(super) use self::update::{ImageChange, Update};
use super::command::{Command, command, reload_systemd};
use super::deployments::Reordering;
use crate::programs;
use crate::rootfs::Root;

pub(super) const SERVICE: &str = "rpm-ostreed.service";

/// Drops every deployment that would boot before the booted one.
const DROP_PENDING: [&str; 3] = ["rpm-ostree", "cleanup", "--pending"];

pub(super) const REORDERING: Reordering = Reordering {
    prefer_booted: &DROP_PENDING,
    prefer_previous: &["rpm-ostree", "rollback"],
};

const POLL_INTERVAL: Duration = Duration::from_secs(2);

/// The commands after which the service starts afresh, with the settings that have been written.
pub(super) fn reread_settings() -> [Command; 2] {
    [reload_systemd(), command(&["systemctl", "stop", SERVICE])]
}

/// Waits until no transaction runs. It may be an administrator's, so only an undo cancels it.
pub(super) fn wait_until_idle(root: &Root) -> anyhow::Result<()> {
    let started = Instant::now();
    while Status::read(root)?.is_busy() {
        ensure!(
            started.elapsed() < programs::TIMEOUT,
            "rpm-ostree has been busy for an hour; see rpm-ostree status"
        );
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// Ends any transaction, which could otherwise stage a deployment after an undo has looked.
pub(super) fn cancel_transaction(root: &Root) -> anyhow::Result<()> {
    programs::run(root, &["rpm-ostree", "cancel"])?;
    Ok(())
}
