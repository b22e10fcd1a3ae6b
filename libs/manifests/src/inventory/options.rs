//! What to read, and how strictly.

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
    pub(super) fn excludes(&self, path: &Path) -> bool {
        self.exclusions
            .iter()
            .any(|exclusion| exclusion.matches(path))
    }
}

/// A pattern for files and folders to leave out, such as `docs`, `*.j2.yaml` or `charts/*/templates`.
/// It matches consecutive names anywhere in a path, and all that is below them.
#[derive(Clone, Debug)]
pub struct Exclusion(Pattern);

impl FromStr for Exclusion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pattern = text.trim_start_matches("./").trim_matches('/');
        match Pattern::new(&format!("**/{pattern}")) {
            Ok(pattern) => Ok(Self(pattern)),
            Err(error) => Err(format!(
                "{}; write a pattern such as docs or *.j2.yaml",
                error.msg
            )),
        }
    }
}

impl Exclusion {
    fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let mut leading_names = PathBuf::new();
        for component in path.components() {
            if let Component::Normal(name) = component {
                leading_names.push(name);
                if self.0.matches_path_with(&leading_names, options) {
                    return true;
                }
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excludes(pattern: &str, path: &str) -> bool {
        pattern
            .parse::<Exclusion>()
            .unwrap()
            .matches(Path::new(path))
    }

    #[test]
    fn a_pattern_matches_whole_names_anywhere_in_a_path() {
        assert!(excludes("docs", "./site/docs/a/b.yaml"));
        assert!(excludes("./docs/", "docs/b.yaml"));
        assert!(excludes("*.j2.yaml", "roles/a.j2.yaml"));
        assert!(excludes(
            "charts/*/templates",
            "/x/charts/a/templates/b.yaml"
        ));
        assert!(!excludes("docs", "mydocs/b.yaml"));
        assert!(!excludes(
            "charts/*/templates",
            "charts/a/b/templates/c.yaml"
        ));
    }
}
