//! Rebooting the host, and telling whether it has rebooted.

use super::handle::Host;
use crate::checkpoint::checkpoint;
use crate::programs;
use crate::rootfs::FinalLink;
use crate::systemd::{OnInhibitor, Systemd};

/// Holds a random id for this boot, and disappears with the rest of `/run` at the next one.
///
/// The kernel's own boot id would not do, because a host that is a container shares its kernel,
/// and keeps that id when it reboots.
const BOOT_ID_FILE: &str = "/run/machine-config-daemon-boot";

impl Host {
    /// Describes a program that blocks shutdowns, if there is one.
    pub(crate) fn describe_reboot_inhibitor(&self) -> Option<String> {
        let systemd = Systemd::connect(&self.root).ok()?;
        systemd.describe_reboot_inhibitor()
    }

    /// Asks the host to reboot, and returns without waiting.
    pub(crate) fn reboot(&self, on_inhibitor: OnInhibitor) -> anyhow::Result<()> {
        if let Ok(systemd) = Systemd::connect(&self.root) {
            systemd.reboot(on_inhibitor)?;
        } else {
            // A bad config may have stopped D-Bus. systemctl can reach systemd without it, through
            // the host's /run.
            programs::run(&self.root, &["systemctl", "reboot"])?;
        }
        checkpoint("asked for a reboot");
        Ok(())
    }

    /// The id of the current boot. The first call in a boot creates it.
    pub(super) fn boot_id(&self) -> anyhow::Result<String> {
        if let Some(id) = self.root.read(BOOT_ID_FILE)? {
            return Ok(id);
        }

        let id = format!("{:032x}", fastrand::u128(..));
        let path = self.root.canonical(BOOT_ID_FILE, FinalLink::Keep)?;
        self.root.write_file(&path, 0o644, id.as_bytes())?;
        Ok(id)
    }

    pub(super) fn remove_boot_id(&self) -> anyhow::Result<()> {
        let path = self.root.canonical(BOOT_ID_FILE, FinalLink::Keep)?;
        self.root.remove(&path)
    }
}
