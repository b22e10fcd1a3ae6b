//! The steps from a config to the paths that it manages.

use anyhow::anyhow;
use mco_crds::HostFacts;
use mco_render::HostConfig;
use mco_render::node_config::host_files;

use super::accounts::Accounts;
use super::kubelet::{DormantConfigs, KubeletLayout};
use super::managed_path::ManagedPaths;
use super::new_user::NewUser;
use super::overlay::Overlay;
use super::units::ChangedUnits;
use super::{crio, kubelet, selinux, ssh_keys, storage, units};
use crate::rootfs::ContentStore;

/// What a config means for one host's file system.
pub(crate) struct Layout {
    pub(crate) paths: ManagedPaths,
    /// Set if the config has KubeletConfigs, and the host has a kubelet.
    pub(crate) kubelet: Option<KubeletLayout>,
    /// The parts of the config that will not have the effect that their author probably expects.
    pub(crate) warnings: Vec<String>,
}

/// Which dormant settings an update switches on. An earlier version of the daemon wrote these in a
/// way that had no effect.
pub(crate) struct Awakening {
    pub(crate) changed_units: ChangedUnits,
    pub(crate) kubelet_configs: DormantConfigs,
}

impl Awakening {
    /// For a layout that comes with no action. It switches no dormant setting on, and keeps the
    /// KubeletConfigs in effect if they are so now.
    pub(crate) fn unchanged(has_dormant_configs: bool) -> Self {
        Self {
            changed_units: ChangedUnits::NONE,
            kubelet_configs: if has_dormant_configs {
                DormantConfigs::Leave
            } else {
                DormantConfigs::Wake
            },
        }
    }
}

/// A file that is managed with a config although the config does not list it, such as the GRUB
/// drop-in that holds its kernel arguments.
pub(crate) struct ExtraFile {
    pub(crate) path: &'static str,
    pub(crate) text: String,
}

/// What a layout depends on beside the configs and the disk.
pub(crate) struct Additions<'a> {
    pub(crate) facts: &'a HostFacts,
    pub(crate) os_files: &'a [ExtraFile],
    pub(crate) new_users: &'a [NewUser],
}

/// Lays out `new` on a host that has the config `old`, which manages `current_paths`.
///
/// All the bytes that the result refers to, backups included, are added to `store`.
pub(crate) fn lay_out(
    store: &ContentStore,
    current_paths: &ManagedPaths,
    old: &HostConfig,
    new: &HostConfig,
    additions: &Additions,
    awakening: &Awakening,
) -> anyhow::Result<Layout> {
    let mut overlay = Overlay::new(store, current_paths);
    let mut accounts = Accounts::read(&overlay, new.entries())?;
    for user in additions.new_users {
        accounts.add(user);
        overlay.expect_home(user)?;
    }
    let mut warnings = Vec::new();

    storage::add(&mut overlay, &accounts, new.entries(), &mut warnings)?;
    for file in additions.os_files {
        overlay.add_text_file(file.path, &file.text)?;
    }
    add_files_of_node_configs(&mut overlay, new, additions.facts)?;
    let changed_units = &awakening.changed_units;
    units::add(&mut overlay, new.units(), changed_units, &mut warnings)?;
    let kubelet = kubelet::add(&mut overlay, old, new, awakening.kubelet_configs)?;
    crio::add(&mut overlay, changed_units, &mut warnings)?;
    ssh_keys::add(&mut overlay, &accounts, old, new, &mut warnings)?;

    let mut paths = overlay.finish()?;
    selinux::add_labels(store.root(), &mut paths)?;
    Ok(Layout {
        paths,
        kubelet,
        warnings,
    })
}

/// Adds the files behind sysctls, modules, authorities and mirrors, and marks the secrets.
fn add_files_of_node_configs(
    overlay: &mut Overlay,
    config: &HostConfig,
    facts: &HostFacts,
) -> anyhow::Result<()> {
    let files = host_files(config, facts, &|path| overlay.read_or_empty(path));
    for file in files.map_err(|refusal| anyhow!(refusal))? {
        overlay.add_file(&file.path, file.mode, &file.text)?;
    }
    for (path, _) in config.node_items().secrets() {
        overlay.mark_as_secret(path)?;
    }
    Ok(())
}
