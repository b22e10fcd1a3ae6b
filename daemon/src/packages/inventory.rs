//! The packages that a host has.

use std::collections::BTreeMap;

use serde::Serialize;

/// The ending of a name with which dnf installs a package beside that of the host's own architecture.
pub(super) const SECOND_ARCHITECTURE: &str = ".i686";

/// The installed packages, by name. The name of a package for another architecture than the host's
/// ends with that, as in apt's `libc6:i386` and dnf's `glibc.i686`.
pub(super) type Inventory = BTreeMap<String, Installed>;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(super) struct Installed {
    /// The newest version.
    pub(super) version: String,
    /// dnf keeps several kernels side by side, and an interrupted upgrade leaves two versions too.
    pub(super) older_versions: Vec<String>,
    pub(super) architecture: String,
    pub(super) is_held: bool,
    pub(super) progress: Progress,
}

/// How far dpkg has come with a package. rpm keeps no such record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub(super) enum Progress {
    /// Only some of its files are there.
    HalfInstalled,
    /// Its files are there, and its scripts have not all succeeded.
    Unconfigured,
    #[default]
    Complete,
}

impl Installed {
    fn versions(&self) -> impl Iterator<Item = &String> {
        self.older_versions.iter().chain([&self.version])
    }

    /// Whether the host has the version that a config gives.
    pub(super) fn satisfies(&self, wanted: &str) -> bool {
        self.versions()
            .any(|version| is_same_version(wanted, version))
    }
}

pub(super) fn has_version(inventory: &Inventory, name: &str, version: &str) -> bool {
    let installed = inventory.get(name);
    installed.is_some_and(|installed| installed.versions().any(|one| one == version))
}

pub(super) fn without_architecture(name: &str) -> &str {
    match name.split_once(':') {
        Some((name, _)) => name,
        None => name.strip_suffix(SECOND_ARCHITECTURE).unwrap_or(name),
    }
}

pub(super) fn is_node_software(name: &str) -> bool {
    mco_render::node_config::is_node_software(without_architecture(name))
}

pub(super) fn is_held(inventory: &Inventory, name: &str) -> bool {
    let installed = inventory.get(name);
    installed.is_some_and(|installed| installed.is_held)
}

/// Whether a config that asks for `wanted` means `version`. It may leave out the epoch, which is the
/// `1:` of `1:2.0-3`.
pub(super) fn is_same_version(wanted: &str, version: &str) -> bool {
    let without_epoch = version.split_once(':').map(|(_, rest)| rest);
    let without_zero_epoch = wanted.strip_prefix("0:").unwrap_or(wanted);
    without_zero_epoch == version || Some(wanted) == without_epoch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_may_leave_out_the_epoch_and_nothing_else() {
        assert!(is_same_version("1:2.0-3", "1:2.0-3"));
        assert!(is_same_version("2.0-3", "1:2.0-3"));
        assert!(is_same_version("0:2.0-3", "2.0-3"));
        assert!(!is_same_version("2:2.0-3", "1:2.0-3"));
        assert!(!is_same_version("1:2.0-3", "2.0-3"));
        assert!(!is_same_version("2.0", "2.0-3"));
    }
}
