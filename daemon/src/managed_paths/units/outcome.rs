//! Warns of each unit that, because of the host's own files, will not be as its config says.

use mco_render::Unit;
use mco_render::systemd::is_dependency_directory;

use super::enablement::find_dependency_links;
use super::lookup::{MASK_TARGET, VENDOR_DIRECTORIES, find_unit, find_unit_file};
use crate::managed_paths::overlay::Overlay;
use crate::rootfs::path;

/// Where units are that last only until the next boot. Generators make them anew at each boot.
const RUNTIME_DIRECTORIES: [&str; 4] = [
    "/run/systemd/system",
    "/run/systemd/generator",
    "/run/systemd/generator.early",
    "/run/systemd/generator.late",
];

/// Must run after the files and links of all units have been added.
pub(super) fn describe_defeats(
    overlay: &Overlay,
    name: &str,
    unit: &Unit,
) -> anyhow::Result<Vec<String>> {
    let mut warnings = Vec::new();
    if unit.mask == Some(true) {
        return Ok(warnings);
    }

    if unit.mask == Some(false) {
        warnings.extend(describe_remaining_mask(overlay, name)?);
    }
    match unit.enabled {
        Some(true) => warnings.extend(describe_unenabled(overlay, name)?),
        Some(false) => warnings.extend(describe_vendor_link(overlay, name)?),
        None => {}
    }
    if !unit.dropins.is_empty() && lacks_service(overlay, name)? {
        warnings.push(format!(
            "the drop-ins of {name} do nothing, since this host lacks that unit; check its name"
        ));
    }
    Ok(warnings)
}

fn describe_remaining_mask(overlay: &Overlay, name: &str) -> anyhow::Result<Option<String>> {
    let runtime_file = overlay.get(&path::join(RUNTIME_DIRECTORIES[0], name))?;
    if runtime_file.is_some_and(|file| file.symlink_target() == Some(MASK_TARGET)) {
        return Ok(Some(format!(
            "unit {name} stays masked until the next boot; run systemctl unmask --runtime on it"
        )));
    }

    let is_masked = find_unit_file(overlay, name)?.is_some() && find_unit(overlay, name)?.is_none();
    Ok(is_masked
        .then(|| format!("unit {name} stays masked, since the OS masks it; give it contents")))
}

fn describe_unenabled(overlay: &Overlay, name: &str) -> anyhow::Result<Option<String>> {
    // Enabling has already warned of a unit that is missing.
    let Some(unit) = find_unit(overlay, name)? else {
        return Ok(None);
    };
    if unit.install.makes_links(&unit.name) || find_vendor_link(overlay, &unit.name)?.is_some() {
        return Ok(None);
    }
    Ok(Some(format!(
        "enabling unit {name} does nothing, since its [Install] section names no target; add a \
         drop-in with WantedBy=, and for a template enable an instance"
    )))
}

fn describe_vendor_link(overlay: &Overlay, name: &str) -> anyhow::Result<Option<String>> {
    let link = find_vendor_link(overlay, name)?;
    Ok(link.map(|link| {
        format!("unit {name} still starts, since the OS enables it with {link:?}; mask it")
    }))
}

/// A link with which a package or the OS image enables the unit. `systemctl disable` leaves it too.
fn find_vendor_link(overlay: &Overlay, name: &str) -> anyhow::Result<Option<String>> {
    for directory in VENDOR_DIRECTORIES {
        for child in overlay.child_paths(directory)? {
            if is_dependency_directory(&child)
                && let Some(link) = find_dependency_links(overlay, &child, name)?.pop()
            {
                return Ok(Some(link));
            }
        }
    }
    Ok(None)
}

/// Whether the name is that of a service which the host does not have. Other types of unit often
/// have no file, and a name with a final dash stands for all units that begin with it.
fn lacks_service(overlay: &Overlay, name: &str) -> anyhow::Result<bool> {
    if !name.ends_with(".service") || name.ends_with("-.service") {
        return Ok(false);
    }
    let is_made_at_boot = RUNTIME_DIRECTORIES
        .iter()
        .any(|directory| overlay.root().exists(&path::join(directory, name)));
    Ok(!is_made_at_boot && find_unit_file(overlay, name)?.is_none())
}
