//! A copy of the source with one guard taken out.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

/// A guard, and the text that stands in its place once it is out.
pub(crate) struct Mutation {
    pub(crate) file: &'static str,
    pub(crate) guard: &'static str,
    pub(crate) without: &'static str,
}

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

impl Mutation {
    /// Runs cargo in the mutated copy. It must fail and say `expected`; that line is returned.
    pub(crate) fn must_fail(&self, cargo_words: &[&str], expected: &str) -> anyhow::Result<String> {
        // It has a build folder of its own, so that no mutant can be taken for the product.
        let copy = workspace().join("target/mutants");
        write_copy(&copy, self)?;
        let output = Command::new(env!("CARGO"))
            .args(cargo_words)
            .current_dir(&copy)
            .env("CARGO_TARGET_DIR", "target")
            .env_remove("MCO_BINARIES")
            .output()?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let line = said
            .lines()
            .find(|line| line.contains(expected) && !output.status.success());
        let line = line.with_context(|| {
            format!(
                "cargo {} missed the mutant of {}:\n{said}",
                cargo_words[0], self.file
            )
        })?;
        Ok(line.trim_end_matches(", after [").to_owned())
    }

    /// The file's text with the guard out.
    pub(crate) fn mutated(&self) -> anyhow::Result<String> {
        let Self {
            file,
            guard,
            without,
        } = self;
        let source = std::fs::read_to_string(workspace().join(file))?;
        ensure!(
            source.matches(guard).count() == 1,
            "{file} no longer has {guard:?} once; bring its mutant up to date"
        );
        Ok(source.replace(guard, without))
    }
}

/// Files that are the same keep their times, so that little is built again.
fn write_copy(copy: &Path, mutation: &Mutation) -> anyhow::Result<()> {
    let (root, is_source) = (workspace(), |entry: &walkdir::DirEntry| {
        !["target", "dist", ".git"]
            .iter()
            .any(|name| entry.file_name() == *name)
    });
    for entry in walkdir::WalkDir::new(&root)
        .into_iter()
        .filter_entry(is_source)
    {
        let entry = entry?;
        let name = entry.path().strip_prefix(&root)?;
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(copy.join(name))?;
            continue;
        }
        let bytes = if name == Path::new(mutation.file) {
            mutation.mutated()?.into()
        } else {
            std::fs::read(entry.path())?
        };
        if std::fs::read(copy.join(name)).ok().as_ref() != Some(&bytes) {
            std::fs::write(copy.join(name), bytes)?;
        }
    }
    Ok(())
}
