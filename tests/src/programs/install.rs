//! Installs a bundle of programs into a cache, from the first source that works.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use super::bundle::Bundle;
use super::conda;
use super::download::ReleaseSites;

#[derive(Clone, Copy)]
enum Source {
    CondaForge,
    ReleaseDownloads,
}

impl Source {
    fn description(self) -> &'static str {
        match self {
            Self::CondaForge => "conda-forge",
            Self::ReleaseDownloads => "the projects' release downloads",
        }
    }
}

/// Our folder in the user's cache. It is outside `target`, so that `cargo clean` keeps it.
pub(super) fn user_cache() -> anyhow::Result<PathBuf> {
    let cache_home = match env::var_os("XDG_CACHE_HOME") {
        Some(folder) if !folder.is_empty() => PathBuf::from(folder),
        _ => env::home_dir()
            .context("set XDG_CACHE_HOME to a folder for downloads")?
            .join(".cache"),
    };
    Ok(cache_home.join("mco-rs"))
}

/// Installs the bundle into `cache`, unless an earlier call has done so. `find` looks for its
/// programs in a list of folders.
///
/// Where `search_path` has one of the programs too, the result names that copy.
pub(super) fn install<T>(
    bundle: Bundle,
    cache: &Path,
    search_path: &[PathBuf],
    sites: &ReleaseSites,
    find: impl Fn(&[PathBuf]) -> Option<T>,
) -> anyhow::Result<T> {
    let _lock = lock_cache(cache)?;
    let prefix = cache.join(bundle.folder_name());
    let mut folders = search_path.to_vec();
    folders.push(prefix.join("bin"));

    // The marker is written last, so an installation that was interrupted is never used.
    let completion_marker = prefix.join("complete");
    if completion_marker.exists()
        && let Some(programs) = find(&folders)
    {
        return Ok(programs);
    }

    let mut failures = vec!["KUBEBUILDER_ASSETS and PATH: not all are there".to_owned()];
    for source in [Source::CondaForge, Source::ReleaseDownloads] {
        if let Err(error) = install_from(source, bundle, &prefix, search_path, sites) {
            failures.push(format!("{}: {error:#}", source.description()));
        } else if let Some(programs) = find(&folders) {
            fs::write(completion_marker, "")?;
            return Ok(programs);
        } else {
            failures.push(format!(
                "{}: a program is still missing",
                source.description()
            ));
        }
    }
    bail!(
        "cannot get {}. Tried:\n  {}\n\
         Install micromamba and run this again, or put the programs in a folder and name it in \
         KUBEBUILDER_ASSETS.",
        bundle.description(),
        failures.join("\n  ")
    )
}

/// Keeps other processes from installing until the returned file is dropped.
fn lock_cache(cache: &Path) -> anyhow::Result<File> {
    fs::create_dir_all(cache).with_context(|| {
        format!("cannot create {cache:?}; set XDG_CACHE_HOME to another folder")
    })?;
    let lock = File::create(cache.join("lock"))?;
    lock.lock()?;
    Ok(lock)
}

fn install_from(
    source: Source,
    bundle: Bundle,
    prefix: &Path,
    search_path: &[PathBuf],
    sites: &ReleaseSites,
) -> anyhow::Result<()> {
    // Remove whatever an earlier attempt has left. Usually there is nothing.
    let _ = fs::remove_dir_all(prefix);
    eprintln!(
        "Installing {} from {} into {}",
        bundle.description(),
        source.description(),
        prefix.display()
    );
    match source {
        Source::CondaForge => conda::create_environment(bundle, prefix, search_path),
        Source::ReleaseDownloads => sites.download_into(bundle, &prefix.join("bin")),
    }
}
