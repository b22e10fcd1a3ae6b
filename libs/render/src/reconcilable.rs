//! Whether running nodes can get from one config to another.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::ValidationOverrides;
use serde_json::Value;

use crate::host::User;
use crate::provenance::Finding;
use crate::{HostConfig, Item};

/// The one account whose keys and password a running node manages.
const MANAGED_USER: &str = "core";

/// The parts of a config that later ones are held to.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Baseline {
    fips: bool,
    users: BTreeMap<String, User>,
    first_boot: BTreeMap<String, Value>,
}

impl Baseline {
    pub(crate) fn of(host: &HostConfig) -> Self {
        Self {
            fips: host.fips,
            users: host.users.clone(),
            first_boot: host.first_boot.clone(),
        }
    }
}

impl HostConfig {
    /// Why a running host that has `old` cannot take this config; nothing if it can.
    ///
    /// A host whose kernel is in FIPS mode may take a config that asks for that mode, although `old` did not.
    pub fn obstacles(
        &self,
        old: &Self,
        overrides: &ValidationOverrides,
        runs_fips: bool,
    ) -> Vec<String> {
        let baseline = Baseline {
            fips: old.fips || self.fips && runs_fips,
            ..Baseline::of(old)
        };
        check(&baseline, self, overrides)
            .iter()
            .map(ToString::to_string)
            .collect()
    }
}

pub(crate) fn check(
    old: &Baseline,
    new: &HostConfig,
    overrides: &ValidationOverrides,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    if old.fips != new.fips {
        let problem = format!(
            "fips would change to {}, which a running node cannot do",
            new.fips
        );
        findings.push(Finding::new(
            Item::Fips,
            problem,
            "undo the change; FIPS mode is chosen when a node is installed",
        ));
    }
    for section in old
        .first_boot
        .keys()
        .chain(new.first_boot.keys())
        .collect::<BTreeSet<_>>()
    {
        if old.first_boot.get(section) != new.first_boot.get(section)
            && !may_change(section, overrides)
        {
            let remedy = match section.starts_with("kernelArguments.") {
                true => "undo the change, and use spec.kernelArguments",
                false => "undo the change; a systemd unit can do this work on a running node",
            };
            let problem =
                format!("{section} would change, but it only applies when a node is installed");
            findings.push(Finding::new(
                Item::FirstBoot(section.clone()),
                problem,
                remedy,
            ));
        }
    }
    if old.users != new.users {
        findings.extend(new.users.iter().filter_map(|(name, user)| {
            let (problem, remedy) = user_problem(name, user)?;
            Some(Finding::new(Item::User(name.clone()), problem, remedy))
        }));
    }
    findings
}

fn may_change(section: &str, overrides: &ValidationOverrides) -> bool {
    let allows = |name: &str| overrides.storage.iter().any(|allowed| allowed == name);
    match section {
        "storage.disks" => allows("Disks"),
        "storage.filesystems" => allows("FileSystems"),
        "storage.raid" => allows("Raid"),
        // Ignition's own settings describe how to fetch a config, and leave no trace on the node.
        _ => section.starts_with("ignition."),
    }
}

fn user_problem(name: &str, user: &User) -> Option<(String, &'static str)> {
    if name != MANAGED_USER {
        Some((
            format!("running nodes manage only the user {MANAGED_USER}"),
            "remove this user, or create it with a sysusers.d file",
        ))
    } else if !user.other.is_empty() {
        let keys: Vec<_> = user.other.keys().map(String::as_str).collect();
        Some((
            format!("a running node cannot set {}", keys.join(", ")),
            "keep only sshAuthorizedKeys and passwordHash",
        ))
    } else if user.ssh_keys.is_empty() && user.password_hash.is_none() {
        Some((
            "the user has neither an SSH key nor a password hash".into(),
            "add one, or remove the user",
        ))
    } else {
        None
    }
}
