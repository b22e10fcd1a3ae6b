//! The steps from a config to the paths that it manages.

use mco_render::HostConfig;

use super::accounts::Accounts;
use super::managed_path::ManagedPaths;
use super::overlay::Overlay;
use super::units::ChangedUnits;
use super::{selinux, ssh_keys, storage, units};
use crate::rootfs::ContentStore;

/// What a config means for one host's file system.
pub(crate) struct Layout {
    pub(crate) paths: ManagedPaths,
    /// The parts of the config that will not have the effect that their author probably expects.
    pub(crate) warnings: Vec<String>,
}

/// A file that is managed with a config although the config does not list it, such as the GRUB
/// drop-in that holds its kernel arguments.
pub(crate) struct ExtraFile {
    pub(crate) path: &'static str,
    pub(crate) text: String,
}

/// Lays out `new` on a host that has the config `old`, which manages `current_paths`.
///
/// All the bytes that the result refers to, backups included, are added to `store`.
pub(crate) fn lay_out(
    store: &ContentStore,
    current_paths: &ManagedPaths,
    old: &HostConfig,
    new: &HostConfig,
    extra_files: &[ExtraFile],
    changed_units: &ChangedUnits,
) -> anyhow::Result<Layout> {
    let mut overlay = Overlay::new(store, current_paths);
    let accounts = Accounts::read(&overlay, new.entries())?;
    let mut warnings = Vec::new();

    storage::add(&mut overlay, &accounts, new.entries(), &mut warnings)?;
    for file in extra_files {
        overlay.add_text_file(file.path, &file.text)?;
    }
    units::add(&mut overlay, new.units(), changed_units, &mut warnings)?;
    ssh_keys::add(&mut overlay, &accounts, old, new, &mut warnings)?;

    let mut paths = overlay.finish()?;
    selinux::add_labels(store.root(), &mut paths)?;
    Ok(Layout { paths, warnings })
}
