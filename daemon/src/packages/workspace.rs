//! The directory in which the daemon keeps lists and downloads, and the running of the commands that
//! change no package.

use std::io::ErrorKind;
use std::process::Output;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Context;

use crate::programs::{self, Environment};
use crate::rootfs::{FsObject, Root, path};

const DOWNLOADS: &str = "downloads";
const KEPT: &str = "kept";

/// A command of the package manager has failed.
///
/// Its output may quote a private file, such as one with a repository's password. So the output is
/// no part of the message, and whoever knows what is private adds it.
#[derive(Debug, thiserror::Error)]
#[error("{summary}")]
pub(crate) struct ToolFailure {
    pub(super) summary: String,
    pub(crate) output: String,
}

impl ToolFailure {
    /// Whether the solver has found no way, as opposed to the tool having failed.
    pub(super) fn is_about_dependencies(&self) -> bool {
        let signs = ["unmet dependencies", "Unable to satisfy", "Problem"];
        signs.iter().any(|sign| self.output.contains(sign))
    }
}

#[derive(Clone)]
pub(super) struct Workspace<'a> {
    pub(super) root: &'a Root,
    /// A canonical path, which need not exist yet.
    directory: String,
    lists: &'a Mutex<()>,
}

impl<'a> Workspace<'a> {
    pub(super) fn new(root: &'a Root, directory: String, lists: &'a Mutex<()>) -> Self {
        Self {
            root,
            directory,
            lists,
        }
    }

    /// A look for updates runs beside the updates themselves, and uses the same lists of repositories.
    pub(super) fn lock_lists(&self) -> MutexGuard<'_, ()> {
        self.lists.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn path(&self, name: &str) -> String {
        path::join(&self.directory, name)
    }

    /// Returns the directory's path.
    pub(super) fn create_directory(&self, name: &str) -> anyhow::Result<String> {
        let path = self.path(name);
        if !self.root.exists(&path) {
            let directory = FsObject::directory(0o700);
            self.root.write_without_contents(&path, &directory)?;
        }
        Ok(path)
    }

    pub(super) fn remove_directory(&self, name: &str) -> anyhow::Result<()> {
        let path = self.path(name);
        let Some(pinned) = self.root.pin(&path)? else {
            return Ok(());
        };
        match std::fs::remove_dir_all(pinned.path()) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            result => result.with_context(|| format!("cannot remove {path:?}")),
        }
    }

    /// Writes a file that only root may read, and returns its path.
    pub(super) fn write(&self, name: &str, bytes: &[u8]) -> anyhow::Result<String> {
        let path = self.path(name);
        self.root.write_file(&path, 0o600, bytes)?;
        Ok(path)
    }

    /// The directory for all that belongs to one change, which is created if need be.
    pub(super) fn downloads(&self) -> anyhow::Result<String> {
        self.create_directory(DOWNLOADS)
    }

    /// The path of a file in [`Self::downloads`].
    pub(super) fn download_path(&self, name: &str) -> String {
        path::join(&self.path(DOWNLOADS), name)
    }

    pub(super) fn remove_downloads(&self) -> anyhow::Result<()> {
        self.remove_directory(DOWNLOADS)
    }

    /// Links the downloaded packages into a place that no clean-up removes, and returns that place.
    pub(super) fn keep_downloads(&self) -> anyhow::Result<String> {
        self.remove_directory(KEPT)?;
        let kept = self.path(KEPT);
        let words = ["cp", "--recursive", "--link", &self.downloads()?, &kept];
        self.run("keep the downloads", &words)?;
        Ok(kept)
    }

    /// The paths of the packages among the downloads.
    pub(super) fn downloaded_packages(&self) -> anyhow::Result<Vec<String>> {
        let mut paths = self.root.children(&self.path(DOWNLOADS))?;
        paths.retain(|path| path.ends_with(".deb") || path.ends_with(".rpm"));
        paths.sort();
        Ok(paths)
    }

    /// An undo after a power cut needs the downloads too, and the package managers do not sync them.
    pub(super) fn sync_downloads(&self) -> anyhow::Result<()> {
        let mut paths = self.downloaded_packages()?;
        paths.push(self.downloads()?);
        for path in paths {
            self.root
                .open_following_links(&path, rustix::fs::OFlags::RDONLY)
                .and_then(|file| file.sync_all())
                .with_context(|| format!("cannot sync {path:?}"))?;
        }
        Ok(())
    }

    /// Runs a command and returns its standard output. `purpose` completes the words "cannot".
    pub(super) fn run(&self, purpose: &str, words: &[impl AsRef<str>]) -> anyhow::Result<String> {
        let output = self.try_run(words)?;
        if !output.status.success() {
            return Err(failure(purpose, &output));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Runs a command whose exit status needs a closer look.
    pub(super) fn try_run(&self, words: &[impl AsRef<str>]) -> anyhow::Result<Output> {
        programs::output_of(self.root, words, &Environment::new())
    }
}

/// The error for a command that has failed. `purpose` completes the words "cannot".
pub(super) fn failure(purpose: &str, output: &Output) -> anyhow::Error {
    // apt explains a conflict on its standard output, and sums it up on its standard error.
    let stdout = String::from_utf8_lossy(&output.stdout);
    let explanation = stdout.find("The following packages have unmet dependencies");
    let explanation = explanation.map_or("", |start| &stdout[start..]);
    let stderr = String::from_utf8_lossy(&output.stderr);
    anyhow::Error::new(ToolFailure {
        summary: format!("cannot {purpose}"),
        output: format!("{explanation}{stderr}"),
    })
}

/// A command line, from its fixed words and further ones.
pub(super) fn command_line<T: ToString>(
    start: &[impl AsRef<str>],
    rest: impl IntoIterator<Item = T>,
) -> Vec<String> {
    let start = start.iter().map(|word| word.as_ref().to_owned());
    let rest = rest.into_iter().map(|word| word.to_string());
    start.chain(rest).collect()
}
