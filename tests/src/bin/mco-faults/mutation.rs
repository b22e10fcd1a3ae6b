//! Makes a copy of the workspace with one guard removed, and runs cargo in that copy.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{bail, ensure};
use walkdir::{DirEntry, WalkDir};

/// An edit of the product's source that removes one protection.
pub(crate) struct Mutation {
    /// The path of the file to edit, from the root of the workspace.
    pub(crate) file: &'static str,
    /// The text to replace. It must occur in the file exactly once.
    pub(crate) guard: &'static str,
    /// The replacement, which must compile.
    pub(crate) without: &'static str,
}

impl Mutation {
    /// Runs cargo in a mutated copy of the workspace, where it must fail and print `expected`.
    ///
    /// Returns the line of the output that contains `expected`.
    pub(crate) fn expect_failure(
        &self,
        cargo_arguments: &[&str],
        expected: &str,
    ) -> anyhow::Result<String> {
        let copy = workspace_root().join("target/mutants");
        self.write_mutated_workspace(&copy)?;

        // The copy has a target folder of its own, so that no mutant can be taken for the product.
        let output = Command::new(env!("CARGO"))
            .args(cargo_arguments)
            .current_dir(&copy)
            .env("CARGO_TARGET_DIR", "target")
            .env_remove("MCO_BINARIES")
            .output()?;
        let printed = [output.stdout, output.stderr].concat();
        let printed = String::from_utf8_lossy(&printed);

        if !output.status.success()
            && let Some(line) = printed.lines().find(|line| line.contains(expected))
        {
            // The model checker's line ends with the start of its trace, which is not shown here.
            return Ok(line.trim_end_matches(", after [").to_owned());
        }
        bail!(
            "cargo {} missed the mutant of {}:\n{printed}",
            cargo_arguments[0],
            self.file
        )
    }

    /// Returns the text of the file with the guard replaced.
    pub(crate) fn mutated_source(&self) -> anyhow::Result<String> {
        let source = fs::read_to_string(workspace_root().join(self.file))?;
        ensure!(
            source.matches(self.guard).count() == 1,
            "{} no longer has {:?} once; bring its mutant up to date",
            self.file,
            self.guard
        );
        Ok(source.replace(self.guard, self.without))
    }

    fn write_mutated_workspace(&self, copy: &Path) -> anyhow::Result<()> {
        let root = workspace_root();
        for entry in WalkDir::new(&root).into_iter().filter_entry(is_source) {
            let entry = entry?;
            let relative_path = entry.path().strip_prefix(&root)?;
            let destination = copy.join(relative_path);

            if entry.file_type().is_dir() {
                fs::create_dir_all(destination)?;
            } else if relative_path == Path::new(self.file) {
                write_if_changed(&destination, self.mutated_source()?.as_bytes())?;
            } else {
                write_if_changed(&destination, &fs::read(entry.path())?)?;
            }
        }
        Ok(())
    }
}

fn workspace_root() -> PathBuf {
    mco_tests::repository_folder()
}

fn is_source(entry: &DirEntry) -> bool {
    !matches!(entry.file_name().to_str(), Some("target" | "dist" | ".git"))
}

/// An unchanged file keeps its modification time, so that cargo rebuilds as little as possible.
fn write_if_changed(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    match fs::read(path) {
        Ok(existing) if existing == contents => Ok(()),
        _ => fs::write(path, contents),
    }
}
