//! What to read, and how strictly.

use std::env;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use glob::{MatchOptions, Pattern};

/// Whether to read the folders inside a folder too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Subfolders {
    /// Read only the files directly in the folder.
    #[default]
    Skip,
    /// Read the files at any depth, as `kubectl -R` does.
    Include,
}

/// Why files are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// To use them as they are. Only what kubectl takes is read.
    #[default]
    Use,
    /// To show what they would do. Butane configs and ACM policies are read too.
    Preview,
    /// To find mistakes in a repository. This reads what `Preview` does. A file that does not parse
    /// is passed over unless it holds one of our kinds, and a template of ours is only a warning.
    /// An object may lack its `apiVersion`, as a patch may.
    Review,
}

/// What an [`Inventory`](super::Inventory) reads.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Whether to read the folders inside a folder too.
    pub subfolders: Subfolders,
    /// Why the files are read.
    pub purpose: Purpose,
    /// The folder that holds the local files of Butane configs.
    pub files_dir: Option<PathBuf>,
    /// The files and folders to leave out.
    pub exclusions: Vec<Exclusion>,
}

impl ReadOptions {
    /// Whether a pattern matches the last names of the path.
    pub(super) fn excludes(&self, path: &Path) -> bool {
        self.exclusions
            .iter()
            .any(|exclusion| exclusion.matches(path))
    }

    /// Like [`Self::excludes`], for a path that the user has named. A pre-commit hook names every
    /// changed file, also those in an excluded folder. The folders above the working directory
    /// never count, or the place of a checkout could turn every check off.
    pub(super) fn excludes_named(&self, path: &Path) -> bool {
        let working_directory = env::current_dir().unwrap_or_default();
        let path = path.strip_prefix(working_directory).unwrap_or(path);
        if path.is_absolute() || path.is_dir() {
            return self.excludes(path);
        }
        path.ancestors().any(|ancestor| self.excludes(ancestor))
    }
}

/// A pattern for files and folders to leave out, such as `docs`, `*.j2.yaml` or `charts/*/templates`.
/// It matches whole names at any depth.
#[derive(Clone, Debug)]
pub struct Exclusion(Pattern);

/// The text is not a pattern.
#[derive(Debug, thiserror::Error)]
#[error("{reason}; write a pattern such as docs or *.j2.yaml")]
pub struct InvalidExclusion {
    reason: &'static str,
}

impl FromStr for Exclusion {
    type Err = InvalidExclusion;

    fn from_str(text: &str) -> Result<Self, InvalidExclusion> {
        let pattern = text.trim_start_matches("./").trim_matches('/');
        match Pattern::new(&format!("**/{pattern}")) {
            Ok(pattern) => Ok(Self(pattern)),
            Err(error) => Err(InvalidExclusion { reason: error.msg }),
        }
    }
}

impl Exclusion {
    fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let is_name = |component: &Component| matches!(component, Component::Normal(_));
        let names: PathBuf = path.components().filter(is_name).collect();
        self.0.matches_path_with(&names, options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excludes(pattern: &str, path: &str) -> bool {
        let options = ReadOptions {
            exclusions: vec![pattern.parse().unwrap()],
            ..ReadOptions::default()
        };
        options.excludes_named(Path::new(path))
    }

    #[test]
    fn a_pattern_matches_whole_names_below_the_working_directory() {
        assert!(excludes("docs", "./site/docs/a/b.yaml"));
        assert!(excludes("./docs/", "docs/b.yaml"));
        assert!(excludes("*.j2.yaml", "/roles/a.j2.yaml"));
        assert!(excludes("charts/*/files", "x/charts/a/files/b.yaml"));
        assert!(!excludes("docs", "mydocs/b.yaml"));
        assert!(!excludes("docs", "/docs/checkout/b.yaml"));
        assert!(!excludes("charts/*/files", "charts/a/b/files/c.yaml"));
    }
}
