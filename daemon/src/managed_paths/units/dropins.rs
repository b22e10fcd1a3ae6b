//! One unit's drop-ins.
//!
//! An empty drop-in switches off any other of its name. It is *dormant* if the host's config has it
//! already, but no file hides the other yet. That is so if a package has added the other since, or
//! if an earlier version of the daemon applied the config.

use std::collections::BTreeSet;

use mco_render::Unit;

use super::lookup::{find_dropin_elsewhere, path_in_unit_directory};
use crate::managed_paths::overlay::Overlay;

/// The units that an update changes. Only their dormant drop-ins are switched on.
///
/// The drop-in then gets the action that the disruption policy gives its unit. In any other update
/// it would first take effect at some later restart, with no undo timer to catch a failure.
pub(crate) enum ChangedUnits {
    /// The update reboots the host, which is enough of an action for any unit.
    All,
    Only(BTreeSet<String>),
}

impl ChangedUnits {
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
    changed_units: &ChangedUnits,
    warnings: &mut Vec<String>,
) -> anyhow::Result<()> {
    for (dropin, text) in &unit.dropins {
        let path = path_in_unit_directory(overlay, &format!("{name}.d/{dropin}"))?;
        if !text.is_empty() {
            overlay.add_text_file(&path, text)?;
            continue;
        }
        let Some(other) = find_dropin_elsewhere(overlay, name, dropin)? else {
            overlay.remove(&path)?;
            continue;
        };

        // Only a file can hide a drop-in in another directory.
        let update_adds_other = overlay.is_set_explicitly(&other) && !overlay.is_current(&other);
        let is_dormant = overlay.is_currently_removed(&path) && !update_adds_other;
        if is_dormant && !changed_units.contains(name) {
            overlay.remove(&path)?;
            warnings.push(format!(
                "the empty drop-in {path:?} does not hide {other:?} yet; it is written by the \
                 next update that changes {name} or reboots this node"
            ));
        } else {
            overlay.add_text_file(&path, "")?;
        }
    }
    Ok(())
}
