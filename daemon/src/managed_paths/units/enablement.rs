//! Adds and removes the links that `systemctl enable` and `systemctl disable` would.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use mco_render::Unit;
use mco_render::systemd::{UNIT_DIRECTORY, is_dependency_directory, template_of};

use super::lookup::{InstalledUnit, MASK_TARGET, find_unit, path_in_unit_directory};
use crate::managed_paths::overlay::Overlay;
use crate::rootfs::{FsObject, path};

/// Disables and then enables the units that the config sets `enabled` for, and with each of them
/// the units that its `Also=` lists.
pub(super) fn add_links(
    overlay: &mut Overlay,
    units: &BTreeMap<String, Unit>,
    warnings: &mut Vec<String>,
) -> anyhow::Result<()> {
    let mut to_disable = Vec::new();
    let mut to_enable = Vec::new();
    for (name, unit) in units {
        match unit.enabled {
            Some(false) => to_disable.push(name.clone()),
            Some(true) => to_enable.push(name.clone()),
            None => {}
        }
    }

    // Each unit is handled once. Because the config's own units count as seen from the start, what
    // the config says of a unit wins over another unit's `Also=`.
    let mut seen: BTreeSet<String> = to_disable.iter().chain(&to_enable).cloned().collect();

    while let Some(name) = to_disable.pop() {
        let Some(unit) = find_unit(overlay, &name)? else {
            disable(overlay, &name, None)?;
            continue;
        };
        disable(overlay, &unit.name, Some(&unit))?;
        queue_also(&unit, &mut seen, &mut to_disable);
    }

    while let Some(name) = to_enable.pop() {
        let Some(unit) = find_unit(overlay, &name)? else {
            warnings.push(format!(
                "unit {name} is not enabled, since this host lacks it or it is masked"
            ));
            continue;
        };
        add_dependency_links(overlay, &unit)?;
        add_aliases(overlay, &unit)?;
        queue_also(&unit, &mut seen, &mut to_enable);
    }
    Ok(())
}

fn queue_also(unit: &InstalledUnit, seen: &mut BTreeSet<String>, queue: &mut Vec<String>) {
    for other in unit.install.also(&unit.name) {
        if seen.insert(other.clone()) {
            queue.push(other);
        }
    }
}

fn add_dependency_links(overlay: &mut Overlay, unit: &InstalledUnit) -> anyhow::Result<()> {
    for relative in unit.install.dependency_links(&unit.name) {
        let path = path_in_unit_directory(overlay, &relative)?;
        // systemd goes by the name of such a link and not by its target, so a link that is
        // already there is kept.
        let link = match overlay.get(&path)? {
            Some(existing) if is_link_but_not_mask(&existing) => existing,
            _ => FsObject::symlink(&unit.file),
        };
        overlay.add(&path, link)?;
    }
    Ok(())
}

fn add_aliases(overlay: &mut Overlay, unit: &InstalledUnit) -> anyhow::Result<()> {
    for alias in unit.install.aliases(&unit.name) {
        let path = path_in_unit_directory(overlay, &alias)?;
        let link = match overlay.get(&path)? {
            None => FsObject::symlink(&unit.file),
            Some(existing) if is_link_to(&existing, unit) => existing,
            Some(_) => bail!(
                "unit {} cannot be enabled, as its alias {path:?} is taken; disable the unit that \
                 has it",
                unit.name
            ),
        };
        overlay.add(&path, link)?;
    }
    Ok(())
}

/// Removes the links that enable the unit `name`. A unit that is masked or missing has no `unit`
/// to read, but may still have links.
fn disable(overlay: &mut Overlay, name: &str, unit: Option<&InstalledUnit>) -> anyhow::Result<()> {
    let mut links = Vec::new();

    // The links that enabling would create are managed even if they do not exist, so that enabling
    // the unit by hand shows as drift.
    if let Some(unit) = unit {
        for relative in unit.install.dependency_links(name) {
            links.push(path_in_unit_directory(overlay, &relative)?);
        }
    }

    for (path, object) in overlay.children(UNIT_DIRECTORY)? {
        if object.is_directory() && is_dependency_directory(&path) {
            links.extend(find_dependency_links(overlay, &path, name)?);
        } else if let Some(unit) = unit
            && is_alias_of(&path, &object, unit)
        {
            links.push(path);
        }
    }

    for link in links {
        overlay.remove(&link)?;
    }
    Ok(())
}

/// Finds the links in one directory that are named after `unit`, or after an instance of it.
pub(super) fn find_dependency_links(
    overlay: &Overlay,
    directory: &str,
    unit: &str,
) -> anyhow::Result<Vec<String>> {
    let mut links = Vec::new();
    for (path, object) in overlay.children(directory)? {
        let name = path::file_name(&path);
        let names_unit = name == unit || template_of(name).as_deref() == Some(unit);
        if names_unit && object.symlink_target().is_some() {
            links.push(path);
        }
    }
    Ok(links)
}

fn is_alias_of(path: &str, object: &FsObject, unit: &InstalledUnit) -> bool {
    let name = path::file_name(path).to_owned();
    is_link_to(object, unit) && unit.install.aliases(&unit.name).contains(&name)
}

/// Only file names are compared, because a link may reach the unit through another directory.
fn is_link_to(object: &FsObject, unit: &InstalledUnit) -> bool {
    let Some(target) = object.symlink_target() else {
        return false;
    };
    target.rsplit('/').next() == Some(path::file_name(&unit.file))
}

fn is_link_but_not_mask(object: &FsObject) -> bool {
    object
        .symlink_target()
        .is_some_and(|target| target != MASK_TARGET)
}
