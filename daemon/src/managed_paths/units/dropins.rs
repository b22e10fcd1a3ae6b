//! One unit's drop-ins.
//!
//! An empty drop-in switches off any other of its name. It is *dormant* if the host's config has it
//! already, but no file hides the other yet. That is so if a package has added the other since, or
//! if an earlier version of the daemon applied the config.

use std::collections::BTreeSet;

use mco_render::Unit;

use super::lookup::{has_dropin_elsewhere, path_in_unit_directory};
use crate::managed_paths::overlay::Overlay;

/// The units for which an update takes the action that a change to them calls for.
///
/// Only their dormant drop-ins are switched on. Any other would first take effect at some later
/// restart, when neither a canary nor the undo timer is there to catch a failure.
pub(crate) enum DisturbedUnits {
    All,
    Only(BTreeSet<String>),
}

impl DisturbedUnits {
    pub(crate) const NONE: Self = Self::Only(BTreeSet::new());

    fn contains(&self, unit: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(units) => units.contains(unit),
        }
    }
}

pub(super) fn add(
    overlay: &mut Overlay,
    name: &str,
    unit: &Unit,
    disturbed: &DisturbedUnits,
    warnings: &mut Vec<String>,
) -> anyhow::Result<()> {
    for (dropin, text) in &unit.dropins {
        let path = path_in_unit_directory(overlay, &format!("{name}.d/{dropin}"))?;
        if !text.is_empty() {
            overlay.add_text_file(&path, text)?;
            continue;
        }
        if !has_dropin_elsewhere(overlay, name, dropin)? {
            overlay.remove(&path)?;
            continue;
        }

        // Only a file can hide a drop-in in another directory.
        let is_dormant = overlay.is_currently_removed(&path);
        if is_dormant && !disturbed.contains(name) {
            overlay.remove(&path)?;
            warnings.push(format!(
                "the empty drop-in {path:?} does not hide the host's own yet; it is written by the \
                 next update that changes {name} or reboots this node"
            ));
        } else {
            overlay.add_text_file(&path, "")?;
        }
    }
    Ok(())
}
