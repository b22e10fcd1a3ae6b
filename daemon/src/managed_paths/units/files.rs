//! One unit's file or mask.

use mco_render::Unit;

use super::lookup::{MASK_TARGET, path_in_unit_directory};
use crate::managed_paths::overlay::Overlay;
use crate::rootfs::FsObject;

pub(super) fn add(overlay: &mut Overlay, name: &str, unit: &Unit) -> anyhow::Result<()> {
    let unit_path = path_in_unit_directory(overlay, name)?;
    if unit.mask == Some(true) {
        overlay.add(&unit_path, FsObject::symlink(MASK_TARGET))?;
    } else if !unit.contents.is_empty() {
        overlay.add_text_file(&unit_path, &unit.contents)?;
    } else if unit.mask == Some(false) {
        unmask(overlay, &unit_path)?;
    }
    Ok(())
}

/// Removes the host's mask, if it has one. Otherwise the path is not managed, so that it stays free
/// for an administrator's own unit file.
fn unmask(overlay: &mut Overlay, unit_path: &str) -> anyhow::Result<()> {
    let Some(existing) = overlay.get(unit_path)? else {
        return Ok(());
    };
    // An empty file masks a unit, just as a link to /dev/null does.
    let is_empty_file = overlay.read(unit_path)?.is_some_and(|text| text.is_empty());
    if existing.symlink_target() == Some(MASK_TARGET) || is_empty_file {
        overlay.remove(unit_path)?;
    }
    Ok(())
}
