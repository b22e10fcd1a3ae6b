//! Rebooting the host, telling whether it has rebooted, and what a boot leaves to be done.

use super::handle::Host;
use super::state::Journal;
use crate::checkpoint::checkpoint;
use crate::items::Item;
use crate::programs;
use crate::rootfs::FinalLink;
use crate::systemd::{OnInhibitor, Systemd};

/// Holds a random id for this boot, and disappears with the rest of `/run` at the next one.
///
/// The kernel's own boot id would not do, because a host that is a container shares its kernel,
/// and keeps that id when it reboots.
const BOOT_ID_FILE: &str = "/run/machine-config-daemon-boot";

/// Exists once the units have been brought to their states in this boot.
const UNITS_SET_FILE: &str = "/run/machine-config-daemon-units";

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

    pub(super) fn has_rebooted_during(&self, journal: &Journal) -> anyhow::Result<bool> {
        match &journal.boot_id_at_start {
            Some(boot_id_at_start) => Ok(*boot_id_at_start != self.boot_id()?),
            None => Ok(false),
        }
    }

    /// Brings the units of the current config to their states, once in each boot. A unit that is to be
    /// started need not be enabled, and a boot would otherwise leave the host drifted.
    pub(crate) fn set_units_after_boot(&self) -> anyhow::Result<()> {
        let state = self.lock_state()?;
        let is_unit = |item: &&Item| matches!(item, Item::UnitState(_));
        let units = Vec::from_iter(state.current.desired_items().filter(is_unit));
        if units.is_empty() || self.root.exists(UNITS_SET_FILE) {
            return Ok(());
        }
        for unit in units {
            if let Err(error) = unit.apply(&self.root) {
                tracing::warn!("{error:#}");
            }
        }
        self.note_that_units_are_set()
    }

    pub(super) fn note_that_units_are_set(&self) -> anyhow::Result<()> {
        let path = self.root.canonical(UNITS_SET_FILE, FinalLink::Keep)?;
        self.root.write_file(&path, 0o644, b"")
    }

    pub(super) fn remove_marks_of_boot(&self) -> anyhow::Result<()> {
        for file in [BOOT_ID_FILE, UNITS_SET_FILE] {
            self.root
                .remove(&self.root.canonical(file, FinalLink::Keep)?)?;
        }
        Ok(())
    }
}
