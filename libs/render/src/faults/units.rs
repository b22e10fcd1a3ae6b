//! Units whose files and links collide with each other, or with the config's own entries.

use std::collections::BTreeMap;

use mco_crds::diagnostic::abridged;

use crate::check::NAME_MAX;
use crate::host::{EntryKind, HostConfig, Unit};
use crate::ignition::{Config, text};
use crate::item::{Item, ItemError};
use crate::paths::link_destination;
use crate::systemd::{InstallSection, UNIT_DIRECTORY, template_of};

pub(super) fn check(config: &Config, host: &HostConfig, faults: &mut Vec<ItemError>) {
    check_dropins_have_contents(config, faults);

    let enablement = enablement(host);
    let hard_links = hard_links_by_target(host);
    let mut alias_owners = BTreeMap::new();
    for (name, unit) in &host.units {
        let install = install_section(host, name);
        let enabled = enablement.get(name).copied();
        for path in paths_of(name, unit, enabled, &install) {
            check_path(host, name, &path, faults);
            if let Some(&link) = hard_links.get(&path.absolute()) {
                faults.push(ItemError::new(
                    Item::Path(link.into()),
                    format!(
                        "a hard link cannot point to a file of unit {}",
                        abridged(name)
                    ),
                    "make it a symbolic link by removing hard: true",
                ));
            }
        }

        if enabled != Some(true) {
            continue;
        }
        for alias in install.aliases(name) {
            let has_own_file = host.units.get(&alias).is_some_and(has_file);
            let earlier_owner = alias_owners.insert(alias.clone(), name);
            if has_own_file || earlier_owner.is_some_and(|owner| owner != name) {
                faults.push(ItemError::new(
                    Item::Unit(name.clone()),
                    format!("another unit has its alias {}", abridged(&alias)),
                    "remove that Alias=",
                ));
            }
        }
    }
}

/// An empty drop-in switches off the host's own, so it must be asked for. Otherwise a misspelled
/// key or a template without a value would change hosts.
fn check_dropins_have_contents(config: &Config, faults: &mut Vec<ItemError>) {
    for unit in config.systemd.units.iter() {
        for dropin in unit.dropins.iter() {
            if dropin.contents.is_none() {
                faults.push(ItemError::new(
                    Item::Dropin(text(&unit.name).into(), text(&dropin.name).into()),
                    "no MachineConfig of this pool gives the drop-in's contents",
                    "add them; a mere comment switches off the host's drop-in of this name",
                ));
            }
        }
    }
}

fn hard_links_by_target(host: &HostConfig) -> BTreeMap<String, &str> {
    let mut links = BTreeMap::new();
    for (path, entry) in &host.entries {
        if let EntryKind::Link { target, hard: true } = &entry.kind {
            links.insert(link_destination(path, target), path.as_str());
        }
    }
    links
}

fn has_file(unit: &Unit) -> bool {
    unit.mask == Some(true) || !unit.contents.is_empty()
}

/// Whether each unit is enabled or disabled, be it by its own `enabled` or by another's `Also=`.
fn enablement(host: &HostConfig) -> BTreeMap<String, bool> {
    let mut enablement = BTreeMap::new();
    for (name, unit) in &host.units {
        if let Some(enabled) = unit.enabled {
            enablement.insert(name.clone(), enabled);
        }
    }

    // As on a node, disabling comes first, and nothing overrides what a unit has been given.
    for enabled in [false, true] {
        let mut queue: Vec<String> = enablement.keys().cloned().collect();
        queue.retain(|name| enablement[name] == enabled);
        while let Some(name) = queue.pop() {
            for other in install_section(host, &name).also(&name) {
                if host.units.contains_key(&other) && !enablement.contains_key(&other) {
                    enablement.insert(other.clone(), enabled);
                    queue.push(other);
                }
            }
        }
    }
    enablement
}

/// The `[Install]` section of a unit, as far as the config shows it.
fn install_section(host: &HostConfig, name: &str) -> InstallSection {
    let own = host.units.get(name);
    let template = template_of(name).and_then(|template| host.units.get(&template));
    let units: Vec<&Unit> = [own, template].into_iter().flatten().collect();

    let mut install = InstallSection::default();
    match units.iter().find(|unit| has_file(unit)) {
        Some(unit) if unit.mask == Some(true) => return install,
        Some(unit) => install.merge(&unit.contents),
        None => {}
    }
    for unit in units {
        for dropin in unit.dropins.values() {
            install.merge(dropin);
        }
    }
    install
}

/// A path that the daemon writes or removes for a unit.
struct UnitPath {
    /// The path, relative to the unit directory.
    relative: String,
    /// Whether the daemon puts a link there. A link of the config's own may then stand in for it.
    is_link: bool,
}

impl UnitPath {
    fn absolute(&self) -> String {
        format!("{UNIT_DIRECTORY}/{}", self.relative)
    }
}

fn paths_of(
    name: &str,
    unit: &Unit,
    enabled: Option<bool>,
    install: &InstallSection,
) -> Vec<UnitPath> {
    let mut paths = Vec::new();
    let mut add = |relative, is_link| paths.push(UnitPath { relative, is_link });

    if has_file(unit) {
        add(name.to_owned(), unit.mask == Some(true));
    }
    for dropin in unit.dropins.keys() {
        add(format!("{name}.d/{dropin}"), false);
    }
    if let Some(enabled) = enabled {
        for link in install.dependency_links(name) {
            add(link, enabled);
        }
    }
    if enabled == Some(true) {
        for alias in install.aliases(name) {
            add(alias, false);
        }
    }
    paths
}

fn check_path(host: &HostConfig, unit: &str, path: &UnitPath, faults: &mut Vec<ItemError>) {
    if path.relative.split('/').any(|name| name.len() > NAME_MAX) {
        let problem = "a name in its [Install] section is too long for Linux";
        let item = Item::Unit(unit.into());
        faults.push(ItemError::new(item, problem, "shorten it"));
        return;
    }

    let absolute = path.absolute();
    let in_the_way = match host.entries.get(&absolute).map(|entry| &entry.kind) {
        Some(EntryKind::Link { hard: false, .. }) if path.is_link => None,
        Some(_) => Some(absolute.as_str()),
        None => host
            .non_directory_above(&absolute)
            .or(host.entry_below(&absolute)),
    };
    if let Some(entry) = in_the_way {
        faults.push(ItemError::new(
            Item::Path(entry.into()),
            format!("unit {} needs {}", abridged(unit), abridged(&absolute)),
            "keep it under systemd.units only",
        ));
    }
}
