//! What the daemon records about each path that a config manages. This is part of the stored state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::rootfs::FsObject;

/// All the paths that one config manages.
///
/// The keys are canonical paths, so that two spellings of one file cannot have two backups.
pub(crate) type ManagedPaths = BTreeMap<String, ManagedPath>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ManagedPath {
    /// What the config wants at the path. `None` means that the path must be absent.
    #[serde(rename = "object")]
    pub(crate) desired: Option<FsObject>,
    /// What was there before any config. It is restored when no config manages the path any more.
    pub(crate) original: Option<FsObject>,
    /// Whether this is a directory that the config does not name, and that was created or mended
    /// only to hold another path. A change to its mode is not drift.
    #[serde(rename = "implied")]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_implied_parent: bool,
    /// Whether the path may hold the value of a Secret, which nothing may quote whatever its mode.
    #[serde(rename = "secret")]
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_secret: bool,
}
