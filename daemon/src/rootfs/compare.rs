//! Compares what is at a path with what should be there.

use std::io;
use std::os::unix::fs::MetadataExt;

use super::object::ObjectKind::{Directory, File, HardLink, Symlink};
use super::object::{FsObject, ObjectKind};
use super::root::Root;

/// Identifies a file, whichever of its hard links names it.
#[derive(PartialEq)]
struct Inode {
    device: u64,
    number: u64,
}

impl Root {
    /// Describes how a canonical path differs from `desired`, if it does.
    ///
    /// This is the test for drift, so it ignores the owner and the extended attributes.
    pub(crate) fn describe_mismatch(
        &self,
        path: &str,
        desired: Option<&FsObject>,
    ) -> anyhow::Result<Option<String>> {
        let found = self.inspect(path)?;
        let desired_kind = kind_of(desired);
        let found_kind = kind_of(found.as_ref());
        if self.kinds_match(path, desired_kind, found_kind)? {
            return Ok(None);
        }
        Ok(Some(describe_difference(path, desired_kind, found_kind)))
    }

    /// Whether a canonical path already is `desired`, its owner and extended attributes included.
    pub(crate) fn is_up_to_date(
        &self,
        path: &str,
        desired: Option<&FsObject>,
    ) -> anyhow::Result<bool> {
        let found = self.inspect(path)?;
        if !self.kinds_match(path, kind_of(desired), kind_of(found.as_ref()))? {
            return Ok(false);
        }
        match (desired, &found) {
            (Some(desired), Some(found)) => Ok(self.owner_and_attributes_match(desired, found)),
            _ => Ok(true),
        }
    }

    /// Compares the type, the mode, the contents and the link target.
    fn kinds_match(
        &self,
        path: &str,
        desired: Option<&ObjectKind>,
        found: Option<&ObjectKind>,
    ) -> io::Result<bool> {
        match (desired, found) {
            (Some(HardLink { target }), Some(File { .. })) => {
                Ok(self.inode(target)? == self.inode(path)?)
            }
            _ => Ok(desired == found),
        }
    }

    fn owner_and_attributes_match(&self, desired: &FsObject, found: &FsObject) -> bool {
        // A hard link shares both with its target, and has none of its own.
        if desired.is_hard_link() {
            return true;
        }
        if self.is_privileged() && desired.owner() != found.owner() {
            return false;
        }
        desired
            .attributes
            .iter()
            .all(|(name, value)| found.attributes.get(name) == Some(value))
    }

    fn inode(&self, path: &str) -> io::Result<Option<Inode>> {
        let Some(metadata) = self.metadata(path)? else {
            return Ok(None);
        };
        Ok(Some(Inode {
            device: metadata.dev(),
            number: metadata.ino(),
        }))
    }
}

fn kind_of(object: Option<&FsObject>) -> Option<&ObjectKind> {
    Some(&object?.kind)
}

/// Words the difference between two kinds that are known not to match.
fn describe_difference(
    path: &str,
    desired: Option<&ObjectKind>,
    found: Option<&ObjectKind>,
) -> String {
    match (desired, found) {
        (Some(File { sha256, .. }), Some(File { sha256: actual, .. })) if sha256 != actual => {
            format!("content mismatch for file {path:?}")
        }
        (Some(kind @ File { mode, .. }), Some(File { mode: actual, .. }))
        | (Some(kind @ Directory { mode }), Some(Directory { mode: actual })) => {
            let noun = kind.noun();
            format!("mode mismatch for {noun}: {path:?}; expected {mode:04o}, found {actual:04o}")
        }
        (Some(Symlink { target }), Some(Symlink { .. }))
        | (Some(HardLink { target }), Some(File { .. })) => {
            format!("link {path:?} does not lead to {target:?}")
        }
        _ => format!(
            "expected {} at {path:?}, found {}",
            describe_kind(desired),
            describe_kind(found)
        ),
    }
}

fn describe_kind(kind: Option<&ObjectKind>) -> String {
    match kind {
        Some(kind) => format!("a {}", kind.noun()),
        None => "nothing".to_owned(),
    }
}
