//! Decides whether a running node can get from one config to another. Upstream calls a change
//! *irreconcilable* when only a new installation could make it.

use std::collections::BTreeMap;

use mco_crds::ValidationOverrides;
use serde_json::Value;

use crate::faults::check_user;
use crate::host::{HostConfig, User};
use crate::ignition::FirstBootSection;
use crate::item::{Item, ItemError};

/// Whether a host's running kernel is in FIPS mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FipsMode {
    /// The kernel was booted in FIPS mode.
    Enabled,
    /// The kernel was not booted in FIPS mode.
    Disabled,
}

impl HostConfig {
    /// The reasons why a running host that has the config `old` cannot take this one. The result
    /// is empty if it can.
    ///
    /// A host whose kernel is already in FIPS mode may take a config that asks for that mode, even
    /// if `old` did not.
    pub fn irreconcilable_changes(
        &self,
        old: &Self,
        overrides: &ValidationOverrides,
        host_fips_mode: FipsMode,
    ) -> Vec<ItemError> {
        let mut baseline = Baseline::new(old);
        if self.fips && host_fips_mode == FipsMode::Enabled {
            baseline.fips = true;
        }
        baseline.irreconcilable_changes(self, overrides)
    }
}

/// The parts of the old config that the check for irreconcilable changes compares with the new one.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Baseline {
    fips: bool,
    users: BTreeMap<String, User>,
    first_boot: BTreeMap<FirstBootSection, Value>,
}

/// The first-boot sections of `new` that a node cannot take if it starts from the empty config.
pub(crate) fn first_boot_errors(
    new: &HostConfig,
    overrides: &ValidationOverrides,
) -> Vec<ItemError> {
    let mut errors = Vec::new();
    for &section in new.first_boot.keys() {
        if !may_change(section, overrides) {
            errors.push(ItemError::new(
                Item::FirstBoot(section.to_string()),
                format!(
                    "{section} only applies when a node is installed, so running nodes refuse it"
                ),
                first_boot_remedy(section),
            ));
        }
    }
    errors
}

impl Baseline {
    pub(crate) fn new(host: &HostConfig) -> Self {
        Self {
            fips: host.fips,
            users: host.users.clone(),
            first_boot: host.first_boot.clone(),
        }
    }

    pub(crate) fn irreconcilable_changes(
        &self,
        new: &HostConfig,
        overrides: &ValidationOverrides,
    ) -> Vec<ItemError> {
        let mut errors = Vec::new();
        if self.fips != new.fips {
            errors.push(fips_error(new));
        }

        for &section in FirstBootSection::ALL {
            let has_changed = self.first_boot.get(&section) != new.first_boot.get(&section);
            if has_changed && !may_change(section, overrides) {
                errors.push(first_boot_error(section));
            }
        }

        // The installation may have created users that a running node cannot manage. They pass
        // while all users stay as they are. A change to any one user has every user checked.
        if self.users != new.users {
            for (name, user) in &new.users {
                if let Err(error) = check_user(name, user) {
                    errors.push(error);
                }
            }
        }
        errors
    }
}

fn fips_error(new: &HostConfig) -> ItemError {
    let fips = new.fips;
    ItemError::new(
        Item::Fips,
        format!("fips would change to {fips}, which a running node cannot do"),
        "undo the change; FIPS mode is chosen when a node is installed",
    )
}

fn may_change(section: FirstBootSection, overrides: &ValidationOverrides) -> bool {
    let override_name = match section {
        // Ignition's own settings describe how to fetch a config, and leave no trace on the node.
        FirstBootSection::ConfigReferences
        | FirstBootSection::Proxy
        | FirstBootSection::Security
        | FirstBootSection::Timeouts => return true,
        FirstBootSection::PresentKernelArguments
        | FirstBootSection::AbsentKernelArguments
        | FirstBootSection::Groups
        | FirstBootSection::Luks => return false,
        FirstBootSection::Disks => "Disks",
        FirstBootSection::Filesystems => "FileSystems",
        FirstBootSection::Raid => "Raid",
    };
    overrides.storage.iter().any(|name| name == override_name)
}

fn first_boot_error(section: FirstBootSection) -> ItemError {
    ItemError::new(
        Item::FirstBoot(section.to_string()),
        format!("{section} would change, but it only applies when a node is installed"),
        &format!("undo the change; {}", first_boot_remedy(section)),
    )
}

fn first_boot_remedy(section: FirstBootSection) -> &'static str {
    match section {
        FirstBootSection::PresentKernelArguments | FirstBootSection::AbsentKernelArguments => {
            "use spec.kernelArguments"
        }
        _ => "a systemd unit can do this work on a running node",
    }
}
