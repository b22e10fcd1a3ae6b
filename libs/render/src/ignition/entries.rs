//! Files, directories and links, which together are called entries. A path holds only one entry.

use serde::{Deserialize, Serialize};

use super::json::is_default;
use super::list::{List, identified_by, text};
use super::resource::Resource;

/// The fields that every entry has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CommonFields {
    pub(crate) path: Option<String>,
    pub(crate) overwrite: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) user: Option<Owner>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) group: Option<Owner>,
}

/// The user or the group that owns an entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Owner {
    pub(crate) id: Option<i64>,
    pub(crate) name: Option<String>,
}

impl Owner {
    /// Whether no field is set.
    pub(crate) fn is_blank(&self) -> bool {
        self.id.is_none() && self.name.is_none()
    }

    /// Whether the owner is given in both ways, which Ignition forbids.
    pub(crate) fn has_id_and_name(&self) -> bool {
        self.id.is_some() && !text(&self.name).is_empty()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct File {
    #[serde(flatten)]
    pub(crate) common: CommonFields,
    pub(crate) mode: Option<i64>,
    pub(crate) contents: Resource,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) append: List<Resource>,
}

identified_by!(File, common.path);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Directory {
    #[serde(flatten)]
    pub(crate) common: CommonFields,
    pub(crate) mode: Option<i64>,
}

identified_by!(Directory, common.path);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Link {
    #[serde(flatten)]
    pub(crate) common: CommonFields,
    pub(crate) target: Option<String>,
    pub(crate) hard: Option<bool>,
}

identified_by!(Link, common.path);

impl Link {
    pub(crate) fn is_hard(&self) -> bool {
        self.hard == Some(true)
    }
}

/// An entry of any type.
#[derive(Clone, Copy)]
pub(crate) enum Entry<'a> {
    File(&'a File),
    Directory(&'a Directory),
    Link(&'a Link),
}

/// Which of the three types an entry has. It displays as the word that messages use.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum EntryType {
    File,
    Directory,
    Link,
}

impl<'a> Entry<'a> {
    pub(crate) fn entry_type(self) -> EntryType {
        match self {
            Self::File(_) => EntryType::File,
            Self::Directory(_) => EntryType::Directory,
            Self::Link(_) => EntryType::Link,
        }
    }

    pub(crate) fn path(self) -> &'a str {
        text(&self.common().path)
    }

    pub(crate) fn user(self) -> Option<&'a Owner> {
        self.common().user.as_ref()
    }

    pub(crate) fn group(self) -> Option<&'a Owner> {
        self.common().group.as_ref()
    }

    /// The mode, if the config sets one. A link never has a mode.
    pub(crate) fn mode(self) -> Option<i64> {
        match self {
            Self::File(file) => file.mode,
            Self::Directory(directory) => directory.mode,
            Self::Link(_) => None,
        }
    }

    fn common(self) -> &'a CommonFields {
        match self {
            Self::File(file) => &file.common,
            Self::Directory(directory) => &directory.common,
            Self::Link(link) => &link.common,
        }
    }
}
