//! The meaning of a user.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use crate::ignition::{self, ssh_keys_in};

/// A user's account.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// The authorized SSH keys, each as one line.
    pub ssh_keys: BTreeSet<String>,
    /// The password hash, as `/etc/shadow` holds it.
    pub password_hash: Option<String>,
    /// The fields that only a first boot applies, such as `uid`. They are JSON because running
    /// nodes never act on them: they are only compared, hashed and shown.
    #[serde(rename = "other")]
    pub(crate) first_boot_fields: BTreeMap<String, Value>,
}

impl User {
    pub(super) fn from_ignition(user: &ignition::User) -> Self {
        let mut ssh_keys = BTreeSet::new();
        for keys in user.ssh_authorized_keys.iter() {
            ssh_keys.extend(ssh_keys_in(keys).map(str::to_owned));
        }
        Self {
            ssh_keys,
            password_hash: user.password_hash.clone().filter(|hash| !hash.is_empty()),
            first_boot_fields: user.first_boot.by_name(),
        }
    }

    pub(crate) fn equals_apart_from_ssh_keys(&self, other: &Self) -> bool {
        self.password_hash == other.password_hash
            && self.first_boot_fields == other.first_boot_fields
    }

    /// Whether the config lists the user only for the sake of the SSH keys.
    pub(crate) fn only_holds_ssh_keys(&self) -> bool {
        !self.ssh_keys.is_empty() && self.equals_apart_from_ssh_keys(&Self::default())
    }
}
