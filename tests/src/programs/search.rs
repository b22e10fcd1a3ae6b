//! Looks for the control plane's programs in a list of folders.

use std::env;
use std::path::PathBuf;

/// The absolute paths of the control plane's programs.
#[derive(Clone, Debug)]
pub(crate) struct Programs {
    pub(crate) etcd: PathBuf,
    pub(crate) api_server: PathBuf,
    /// `oc`, or `kubectl` where there is no `oc`.
    pub(crate) client: PathBuf,
    pub(super) controller_manager: Option<PathBuf>,
}

impl Programs {
    /// Finds the programs that every test needs, and kube-controller-manager if it is there.
    pub(super) fn find(folders: &[PathBuf]) -> Option<Self> {
        Some(Self {
            etcd: find_program("etcd", folders)?,
            api_server: find_program("kube-apiserver", folders)?,
            client: find_first_program(&["oc", "kubectl"], folders)?,
            controller_manager: find_program("kube-controller-manager", folders),
        })
    }

    /// Finds the programs only if kube-controller-manager is among them.
    pub(super) fn find_all(folders: &[PathBuf]) -> Option<Self> {
        Self::find(folders).filter(|programs| programs.controller_manager.is_some())
    }
}

pub(super) fn find_helm(folders: &[PathBuf]) -> Option<PathBuf> {
    find_program("helm", folders)
}

/// The folders in `KUBEBUILDER_ASSETS`, followed by those in `PATH`.
pub(super) fn search_path() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for variable in ["KUBEBUILDER_ASSETS", "PATH"] {
        let value = env::var_os(variable).unwrap_or_default();
        for folder in env::split_paths(&value) {
            if !folder.as_os_str().is_empty() {
                folders.push(folder);
            }
        }
    }
    folders
}

/// Finds the first of `names` that is in any of the folders.
pub(super) fn find_first_program(names: &[&str], folders: &[PathBuf]) -> Option<PathBuf> {
    names.iter().find_map(|name| find_program(name, folders))
}

fn find_program(name: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    for folder in folders {
        let path = folder.join(name);
        if path.is_file() {
            return std::path::absolute(path).ok();
        }
    }
    None
}
