//! What can be at a path. The JSON of these types is part of the stored state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) const READABLE_BY_OTHERS: u32 = 0o004;

/// What is, or should be, at each of some canonical paths. `None` means that the path is absent.
///
/// A directory sorts before the paths inside it.
pub(crate) type Tree = BTreeMap<String, Option<FsObject>>;

/// A file, directory or link, with all that is needed to create it again except a file's bytes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FsObject {
    #[serde(flatten)]
    pub(crate) kind: ObjectKind,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    /// Extended attributes with their values in hex: the SELinux label, ACLs and capabilities.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) attributes: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(crate) enum ObjectKind {
    /// A regular file. The hash finds its bytes in the content store.
    File { mode: u32, sha256: String },
    /// A directory. What it holds is described by other objects.
    Directory { mode: u32 },
    /// A symbolic link, with its target as written.
    Symlink { target: String },
    /// The same inode as the canonical path `target`. Read from the disk, it is a `File`.
    HardLink { target: String },
    /// A device, a socket or a pipe. The daemon never replaces one, as it could not restore it.
    Special,
}

/// The user and the group that own an object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ownership {
    pub(crate) uid: u32,
    pub(crate) gid: u32,
}

impl Ownership {
    pub(crate) const ROOT: Self = Self { uid: 0, gid: 0 };
}

impl FsObject {
    /// An object with no extended attributes.
    pub(crate) fn new(kind: ObjectKind, owner: Ownership) -> Self {
        Self {
            kind,
            uid: owner.uid,
            gid: owner.gid,
            attributes: BTreeMap::new(),
        }
    }

    /// A file that root owns.
    pub(crate) fn file(mode: u32, sha256: String) -> Self {
        Self::new(ObjectKind::File { mode, sha256 }, Ownership::ROOT)
    }

    /// A directory that root owns.
    pub(crate) fn directory(mode: u32) -> Self {
        Self::new(ObjectKind::Directory { mode }, Ownership::ROOT)
    }

    /// A symbolic link that root owns.
    pub(crate) fn symlink(target: &str) -> Self {
        let target = target.to_owned();
        Self::new(ObjectKind::Symlink { target }, Ownership::ROOT)
    }

    pub(crate) fn owner(&self) -> Ownership {
        Ownership {
            uid: self.uid,
            gid: self.gid,
        }
    }

    pub(crate) fn is_directory(&self) -> bool {
        matches!(self.kind, ObjectKind::Directory { .. })
    }

    pub(crate) fn is_hard_link(&self) -> bool {
        matches!(self.kind, ObjectKind::HardLink { .. })
    }

    /// The mode of a file or a directory.
    pub(crate) fn mode(&self) -> Option<u32> {
        match self.kind {
            ObjectKind::File { mode, .. } | ObjectKind::Directory { mode } => Some(mode),
            _ => None,
        }
    }

    /// Whether the object has a mode, and that lets everyone read it.
    pub(crate) fn is_world_readable(&self) -> bool {
        self.mode()
            .is_some_and(|mode| mode & READABLE_BY_OTHERS != 0)
    }

    /// Where the object points, if it is a symbolic link.
    pub(crate) fn symlink_target(&self) -> Option<&str> {
        match &self.kind {
            ObjectKind::Symlink { target } => Some(target),
            _ => None,
        }
    }

    /// The hash of the object's bytes, if it is a file.
    pub(crate) fn sha256(&self) -> Option<&str> {
        match &self.kind {
            ObjectKind::File { sha256, .. } => Some(sha256),
            _ => None,
        }
    }

    pub(crate) fn set_selinux_label(&mut self, label: &str) {
        // The kernel reports a label with a closing NUL, and what is written must compare equal.
        let value = hex::encode(format!("{label}\0"));
        self.attributes.insert("security.selinux".into(), value);
    }
}

impl ObjectKind {
    /// What messages call this kind.
    pub(crate) fn noun(&self) -> &'static str {
        match self {
            Self::File { .. } => "file",
            Self::Directory { .. } => "directory",
            Self::Symlink { .. } => "symbolic link",
            Self::HardLink { .. } => "hard link",
            Self::Special => "device, socket or pipe",
        }
    }
}
