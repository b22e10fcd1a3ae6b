//! The meaning of a file, a directory or a link, with all defaults filled in.

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::uncompared::Uncompared;
use crate::ignition::contents::{self, Compression};
use crate::ignition::{self, Resource, text};

const DEFAULT_FILE_MODE: u32 = 0o644;
const DEFAULT_DIRECTORY_MODE: u32 = 0o755;
const STICKY_BIT: i64 = 0o1000;

/// A file, directory or link.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Entry {
    /// Whether this is a file, a directory or a link, with the fields of that kind.
    pub kind: EntryKind,
    /// The user that owns the entry.
    pub user: Owner,
    /// The group that owns the entry.
    pub group: Owner,
    #[serde(skip)]
    is_sticky: Uncompared<bool>,
}

/// What an [`Entry`] is.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum EntryKind {
    /// A regular file.
    File {
        /// The permission bits.
        mode: u32,
        /// The file's bytes.
        contents: Contents,
    },
    /// A directory.
    Directory {
        /// The permission bits.
        mode: u32,
    },
    /// A symbolic link or a hard link.
    Link {
        /// The path that the link points to.
        target: String,
        /// Whether this is a hard link.
        hard: bool,
    },
}

impl Entry {
    /// Whether the config's mode has the sticky bit. That bit is no part of the entry's meaning, so
    /// setting or clearing it alone makes no new rendered config.
    pub fn is_sticky(&self) -> bool {
        self.is_sticky.0
    }

    pub(super) fn from_ignition(entry: ignition::Entry) -> Self {
        let kind = match entry {
            ignition::Entry::File(file) => EntryKind::File {
                mode: permission_bits(file.mode, DEFAULT_FILE_MODE),
                contents: Contents::from_ignition(&file.contents),
            },
            ignition::Entry::Directory(directory) => EntryKind::Directory {
                mode: permission_bits(directory.mode, DEFAULT_DIRECTORY_MODE),
            },
            ignition::Entry::Link(link) => EntryKind::Link {
                target: text(&link.target).into(),
                hard: link.is_hard(),
            },
        };
        let is_sticky = entry
            .mode()
            .is_some_and(|mode| mode > 0 && mode & STICKY_BIT != 0);
        Self {
            kind,
            is_sticky: Uncompared(is_sticky),
            user: Owner::from_ignition(entry.user()),
            group: Owner::from_ignition(entry.group()),
        }
    }
}

/// Drops the setuid, setgid and sticky bits, as Ignition 3.5 does. A negative mode, which only a
/// config from elsewhere can have, counts as absent.
fn permission_bits(mode: Option<i64>, default: u32) -> u32 {
    match mode {
        Some(mode @ 0..) => (mode & 0o777) as u32,
        _ => default,
    }
}

/// A user or a group. Root is always `Id(0)`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Owner {
    /// A numeric id.
    Id(i64),
    /// A name, which the host has to look up.
    Name(String),
}

impl Owner {
    const ROOT: Self = Self::Id(0);

    fn from_ignition(owner: Option<&ignition::Owner>) -> Self {
        let Some(owner) = owner else {
            return Self::ROOT;
        };
        if let Some(id) = owner.id {
            return Self::Id(id);
        }
        match text(&owner.name) {
            "" | "root" => Self::ROOT,
            name => Self::Name(name.into()),
        }
    }
}

/// A file's bytes. They stay encoded, which saves memory, and are compared by their hash.
#[derive(Clone, Debug, Serialize)]
pub struct Contents {
    sha256: String,
    #[serde(skip)]
    source: String,
    #[serde(skip)]
    compression: Compression,
}

impl Contents {
    fn from_ignition(resource: &Resource) -> Self {
        let source = text(&resource.source);
        let compression = Compression::of(resource).unwrap_or(Compression::None);

        let mut hasher = Sha256::new();
        let sha256 = match contents::copy(source, compression, &mut hasher) {
            Ok(_) => hex::encode(hasher.finalize()),
            // This renderer refuses such contents, so the config came from elsewhere. The prefix
            // keeps it from being equal to any config that is rendered here.
            Err(_) => format!("undecodable-{}", hex::encode(Sha256::digest(source))),
        };
        Self {
            sha256,
            source: source.into(),
            compression,
        }
    }

    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        Self {
            sha256: hex::encode(Sha256::digest(bytes)),
            source: ignition::data_url::encode_as_base64(bytes),
            compression: Compression::None,
        }
    }

    /// The decoded and inflated bytes, or `None` if they cannot be decoded.
    pub fn bytes(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        contents::copy(&self.source, self.compression, &mut bytes).ok()?;
        Some(bytes)
    }
}

impl PartialEq for Contents {
    fn eq(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
    }
}
