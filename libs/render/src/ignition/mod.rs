//! Ignition 3.5 as Rust types, with its encodings and its merge rules.
//!
//! [`Config`] is the root. The types follow the specification field by field, and keep an absent
//! field apart from an empty one, because only an absent field inherits from an earlier config.
//! They guarantee a config's shape and not its sense: a path may still be relative, for example.

mod config;
pub(crate) mod contents;
pub(crate) mod data_url;
mod disks;
mod entries;
mod first_boot;
pub(crate) mod json;
mod list;
mod merge;
mod metadata;
mod passwd;
mod resource;
mod storage;
mod systemd;
pub(crate) mod unit_file;
mod version;

pub(crate) use config::Config;
pub(crate) use disks::{Clevis, Disk, Filesystem, Luks, Partition, Raid};
pub(crate) use entries::{Entry, EntryType, File, Link, Owner};
pub(crate) use first_boot::FirstBootSection;
pub(crate) use list::{List, ListItem, Located, section_location, text};
pub(crate) use merge::merge;
pub(crate) use metadata::Metadata;
pub(crate) use passwd::{Passwd, User, ssh_keys_in};
pub(crate) use resource::Resource;
pub(crate) use storage::Storage;
pub(crate) use systemd::{Systemd, Unit};
pub(crate) use version::{OUTPUT_VERSION, Version};
