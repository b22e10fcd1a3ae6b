//! Reads kubeconfig files, and merges them.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Context;
use kube::config::Kubeconfig;

use crate::parse::parse;

/// Reads one kubeconfig, which must exist.
pub fn read_file(path: &Path) -> anyhow::Result<Kubeconfig> {
    let mut kubeconfig = parse(&fs::read(path)?).context("it is not a valid kubeconfig")?;
    resolve_paths(&mut kubeconfig, path.parent().unwrap_or(Path::new("")));
    Ok(kubeconfig)
}

/// Merges the files that `KUBECONFIG` lists. Returns `None` if the variable is unset or empty.
///
/// A file that does not exist is skipped. Of two entries with one name, the first counts.
pub fn read_from_env() -> Option<anyhow::Result<Kubeconfig>> {
    let list = env::var_os("KUBECONFIG").filter(|list| !list.is_empty())?;
    Some(merge_existing(env::split_paths(&list)))
}

/// Reads `~/.kube/config`. The result is empty if that file does not exist.
pub fn read_from_home() -> anyhow::Result<Kubeconfig> {
    merge_existing(env::home_dir().map(|home| home.join(".kube/config")))
}

fn merge_existing(paths: impl IntoIterator<Item = PathBuf>) -> anyhow::Result<Kubeconfig> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        if matches!(path.try_exists(), Ok(false)) {
            continue;
        }
        let kubeconfig = read_file(&path).with_context(|| format!("cannot read {path:?}"))?;
        merged = merged.merge(kubeconfig)?;
    }
    Ok(merged)
}

/// A relative path in a kubeconfig starts from the kubeconfig's own folder.
fn resolve_paths(kubeconfig: &mut Kubeconfig, folder: &Path) {
    let mut paths = Vec::new();
    for entry in &mut kubeconfig.clusters {
        if let Some(cluster) = &mut entry.cluster {
            paths.extend(&mut cluster.certificate_authority);
        }
    }
    for entry in &mut kubeconfig.auth_infos {
        let Some(user) = &mut entry.auth_info else {
            continue;
        };
        paths.extend(&mut user.token_file);
        paths.extend(&mut user.client_certificate);
        paths.extend(&mut user.client_key);
        if let Some(plugin) = &mut user.exec {
            // A command without a slash is looked up in `PATH`.
            paths.extend(plugin.command.as_mut().filter(|name| name.contains('/')));
        }
    }

    for path in paths {
        *path = folder.join(&*path).to_string_lossy().into_owned();
    }
}
