//! What an update does to the packages. The JSON of these types is part of the stored state.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::inventory::{Inventory, has_version, is_node_software};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PackageChange {
    pub(super) moves: Vec<Move>,
    /// How many of the moves are there for a patch, and not for the config.
    pub(super) patched_count: usize,
    /// A file for each version that a move names.
    pub(super) files: Vec<PackageFile>,
    /// The marks of each package that moves, or that changes nothing but its marks.
    pub(super) marks: BTreeMap<String, MarkChange>,
}

/// One package's way from one version to another. `None` means that it is not installed.
///
/// A kernel that dnf installs beside the others comes from `None`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Move {
    pub(super) name: String,
    pub(super) from: Option<String>,
    pub(super) to: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct PackageFile {
    pub(super) name: String,
    pub(super) version: String,
    pub(super) path: String,
}

/// What a package manager notes about a package.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Marks {
    pub(super) is_held: bool,
    /// The package came as a dependency, so `autoremove` may take it once nothing needs it.
    pub(super) is_automatic: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct MarkChange {
    pub(super) before: Marks,
    pub(super) after: Marks,
}

impl PackageChange {
    pub(crate) fn is_empty(&self) -> bool {
        self.moves.is_empty() && self.marks.is_empty()
    }

    pub(crate) fn patched_count(&self) -> usize {
        self.patched_count
    }

    /// Patches restart whatever they upgrade, and the node's pods depend on its kubelet and its runtime.
    pub(crate) fn needs_drain(&self) -> bool {
        self.patched_count > 0 || self.moves.iter().any(|one| is_node_software(&one.name))
    }

    /// Describes the first move that may disturb the node's pods: one that changes or removes an
    /// installed package, or installs the kubelet or a runtime.
    pub(crate) fn find_disturbing_move(&self) -> Option<String> {
        let mut moves = self.moves.iter();
        let found = moves.find(|one| one.from.is_some() || is_node_software(&one.name))?;
        Some(found.to_string())
    }

    pub(crate) fn installs(&self, name: &str) -> bool {
        let mut moves = self.moves.iter();
        moves.any(|one| one.name == name && !one.is_removal())
    }

    /// Whether this installs one of Debian's or Ubuntu's kernels.
    pub(crate) fn installs_debian_kernel(&self) -> bool {
        let mut moves = self.moves.iter();
        moves.any(|one| one.name.starts_with("linux-image-") && !one.is_removal())
    }

    /// One phrase for each package, such as `install a 1.0` or `hold b`.
    pub(crate) fn describe(&self) -> Vec<String> {
        let mut phrases = Vec::from_iter(self.moves.iter().map(Move::to_string));
        for (name, marks) in &self.marks {
            match (marks.before.is_held, marks.after.is_held) {
                (false, true) => phrases.push(format!("hold {name}")),
                (true, false) => phrases.push(format!("stop holding {name}")),
                _ => {}
            }
        }
        phrases
    }

    /// The change that takes this one back.
    pub(super) fn reversed(&self) -> Self {
        let mut reversed = self.clone();
        for one_move in &mut reversed.moves {
            std::mem::swap(&mut one_move.from, &mut one_move.to);
        }
        for marks in reversed.marks.values_mut() {
            std::mem::swap(&mut marks.before, &mut marks.after);
        }
        reversed
    }

    /// The path of the file that a move installs, or `None` for a removal.
    pub(super) fn file_for(&self, one_move: &Move) -> anyhow::Result<Option<&str>> {
        let Some(version) = &one_move.to else {
            return Ok(None);
        };
        let file = find_file(&self.files, &one_move.name, version)
            .with_context(|| format!("there is no file to {one_move}"))?;
        Ok(Some(&file.path))
    }
}

pub(super) fn find_file<'a>(
    files: &'a [PackageFile],
    name: &str,
    version: &str,
) -> Option<&'a PackageFile> {
    let mut files = files.iter();
    files.find(|file| file.name == name && file.version == version)
}

impl Move {
    pub(super) fn is_removal(&self) -> bool {
        self.to.is_none()
    }

    pub(super) fn is_made(&self, inventory: &Inventory) -> bool {
        let is_installed = |version: &String| has_version(inventory, &self.name, version);
        self.to.as_ref().is_none_or(is_installed) && !self.from.as_ref().is_some_and(is_installed)
    }
}

impl fmt::Display for Move {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.name;
        match (&self.from, &self.to) {
            (Some(from), Some(to)) => write!(formatter, "change {name} from {from} to {to}"),
            (None, Some(to)) => write!(formatter, "install {name} {to}"),
            (_, None) => write!(formatter, "remove {name}"),
        }
    }
}
