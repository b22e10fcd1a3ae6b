//! One unit's file or mask, and its drop-ins.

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

    for (dropin, text) in &unit.dropins {
        let dropin_path = path_in_unit_directory(overlay, &format!("{name}.d/{dropin}"))?;
        if text.is_empty() {
            overlay.remove(&dropin_path)?;
        } else {
            overlay.add_text_file(&dropin_path, text)?;
        }
    }
    Ok(())
}

/// Keeps a mask away from the path. Anything else that the host has there is left alone.
fn unmask(overlay: &mut Overlay, unit_path: &str) -> anyhow::Result<()> {
    if let Some(existing) = overlay.get(unit_path)?
        && existing.symlink_target() != Some(MASK_TARGET)
    {
        return Ok(());
    }
    overlay.remove(unit_path)
}
