//! What can be at a path. Its JSON is part of the stored state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Object {
    #[serde(flatten)]
    pub(crate) kind: Kind,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
    /// Extended attributes, in hex: the SELinux label, ACLs and capabilities.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) attributes: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub(crate) enum Kind {
    File {
        mode: u32,
        sha256: String,
    },
    Directory {
        mode: u32,
    },
    Symlink {
        target: String,
    },
    /// The same inode as this canonical path. On disk it reads as a file.
    HardLink {
        target: String,
    },
    /// A device, a socket or a pipe. It is never replaced, since it could not be put back.
    Special,
}

impl Object {
    /// Owned by root.
    pub(crate) fn new(kind: Kind) -> Self {
        Self {
            kind,
            uid: 0,
            gid: 0,
            attributes: BTreeMap::new(),
        }
    }

    pub(crate) fn symlink(target: &str) -> Self {
        Self::new(Kind::Symlink {
            target: target.into(),
        })
    }

    pub(crate) fn is_directory(&self) -> bool {
        matches!(self.kind, Kind::Directory { .. })
    }

    pub(crate) fn link_target(&self) -> Option<&str> {
        if let Kind::Symlink { target } = &self.kind {
            Some(target)
        } else {
            None
        }
    }

    pub(crate) fn sha256(&self) -> Option<&str> {
        if let Kind::File { sha256, .. } = &self.kind {
            Some(sha256)
        } else {
            None
        }
    }

    pub(crate) fn set_label(&mut self, context: &str) {
        self.attributes.insert(
            "security.selinux".into(),
            hex::encode(format!("{context}\0")),
        );
    }
}

impl Kind {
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
