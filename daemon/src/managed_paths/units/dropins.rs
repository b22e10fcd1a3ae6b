//! One unit's drop-ins.
//!
//! An empty drop-in is written as an empty file, which hides any other drop-in of its name. An
//! earlier version of the daemon removed the path instead, which hides nothing. On a host that it
//! has left like that, the drop-in is *dormant*.

use std::collections::BTreeSet;

use mco_render::Unit;

use super::lookup::path_in_unit_directory;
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
        let is_dormant = text.is_empty() && overlay.is_currently_removed(&path);
        if is_dormant && !changed_units.contains(name) {
            overlay.remove(&path)?;
            warnings.push(format!(
                "the empty drop-in {path:?} does not hide any other of its name yet; it is written \
                 by the next update that changes {name} or reboots this node"
            ));
        } else {
            overlay.add_text_file(&path, text)?;
        }
    }
    Ok(())
}
