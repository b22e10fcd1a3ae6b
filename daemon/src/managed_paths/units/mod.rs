//! A config's systemd units, as the files and links that systemd reads.
//!
//! The daemon works out the links of `systemctl enable` and `disable` itself instead of running
//! those commands. That makes the links managed paths, which are backed up, undone and checked for
//! drift like any other.
//!
//! [`files`] adds unit files, masks and drop-ins, and [`enablement`] adds or removes the links. To
//! know which links, it uses [`lookup`] to find a unit's file and [`install`] to read the file's
//! `[Install]` section. [`name`] takes unit names apart.

mod enablement;
mod files;
mod install;
mod lookup;
mod name;

use std::collections::BTreeMap;

use mco_render::Unit;

pub(crate) use self::lookup::UNIT_DIRECTORY;
pub(crate) use self::name::template_of;
use super::overlay::Overlay;

pub(super) fn add(
    overlay: &mut Overlay,
    units: &BTreeMap<String, Unit>,
    warnings: &mut Vec<String>,
) -> anyhow::Result<()> {
    // All files come first, because enabling one unit may read the file of another.
    for (name, unit) in units {
        files::add(overlay, name, unit)?;
    }
    enablement::add_links(overlay, units, warnings)
}
