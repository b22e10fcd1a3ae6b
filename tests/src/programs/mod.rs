//! Provides the programs of the control plane (etcd, kube-apiserver and a client), and helm.
//!
//! `search` looks for the programs on this machine. If one is missing, `install` puts its `bundle`
//! in a cache, either from conda-forge (`conda`) or from the projects' own releases (`download`).

mod bundle;
mod conda;
mod download;
mod install;
mod search;
#[cfg(test)]
mod tests;
mod versions;

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, bail};

use self::bundle::Bundle;
use self::download::ReleaseSites;
pub(crate) use self::search::Programs;

impl Programs {
    /// Finds or installs the programs. A process does this only once, even if it fails.
    pub(crate) fn get() -> anyhow::Result<Self> {
        static PROGRAMS: OnceLock<anyhow::Result<Programs>> = OnceLock::new();
        match PROGRAMS.get_or_init(find_or_install) {
            Ok(programs) => Ok(programs.clone()),
            Err(error) => bail!("{error:#}"),
        }
    }

    /// The path of kube-controller-manager.
    ///
    /// Few tests need this program, so its absence causes an installation only on this call.
    pub(crate) fn controller_manager(&self) -> anyhow::Result<PathBuf> {
        if let Some(path) = &self.controller_manager {
            return Ok(path.clone());
        }
        let installed = install_into_user_cache(Bundle::ControlPlane, Self::find_all)?;
        installed.controller_manager.context("it was not installed")
    }
}

fn find_or_install() -> anyhow::Result<Programs> {
    match Programs::find(&search::search_path()) {
        Some(programs) => Ok(programs),
        None => install_into_user_cache(Bundle::ControlPlane, Programs::find_all),
    }
}

/// The path of helm, which is installed first if this machine lacks it.
pub fn helm_program() -> anyhow::Result<PathBuf> {
    match search::find_helm(&search::search_path()) {
        Some(path) => Ok(path),
        None => install_into_user_cache(Bundle::Helm, search::find_helm),
    }
}

fn install_into_user_cache<T>(
    bundle: Bundle,
    find: impl Fn(&[PathBuf]) -> Option<T>,
) -> anyhow::Result<T> {
    let cache = install::user_cache()?;
    let sites = ReleaseSites::official();
    install::install(bundle, &cache, &search::search_path(), &sites, find)
}
