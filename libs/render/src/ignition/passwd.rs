//! The `passwd` section: users and groups.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::canonical_json;
use super::list::{List, Located, identified_by, section_location};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Passwd {
    pub(crate) users: List<User>,
    pub(crate) groups: List<Group>,
}

impl Passwd {
    pub(crate) fn located_users(&self) -> Vec<Located<&User>> {
        self.users.located(&section_location("passwd"), "users")
    }

    pub(crate) fn located_groups(&self) -> Vec<Located<&Group>> {
        self.groups.located(&section_location("passwd"), "groups")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct User {
    pub(crate) name: Option<String>,
    pub(crate) password_hash: Option<String>,
    /// One item may hold several keys; see [`ssh_keys_in`].
    pub(crate) ssh_authorized_keys: List<String>,
    #[serde(flatten)]
    pub(crate) first_boot: FirstBootUserFields,
}

identified_by!(User, name);

/// The fields of a user that apply only when Ignition creates the account.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct FirstBootUserFields {
    pub(crate) uid: Option<i64>,
    pub(crate) gecos: Option<String>,
    pub(crate) home_dir: Option<String>,
    pub(crate) no_create_home: Option<bool>,
    pub(crate) primary_group: Option<String>,
    pub(crate) groups: List<String>,
    pub(crate) no_user_group: Option<bool>,
    pub(crate) no_log_init: Option<bool>,
    pub(crate) shell: Option<String>,
    pub(crate) system: Option<bool>,
    pub(crate) should_exist: Option<bool>,
}

impl FirstBootUserFields {
    /// The fields that are set, by their names in Ignition.
    pub(crate) fn by_name(&self) -> BTreeMap<String, Value> {
        match canonical_json(self) {
            Some(Value::Object(fields)) => fields.into_iter().collect(),
            _ => BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Group {
    pub(crate) name: Option<String>,
    pub(crate) gid: Option<i64>,
    pub(crate) password_hash: Option<String>,
    pub(crate) system: Option<bool>,
    pub(crate) should_exist: Option<bool>,
}

identified_by!(Group, name);

/// The keys in one item of `sshAuthorizedKeys`, which has one key on each line that is not blank.
pub(crate) fn ssh_keys_in(item: &str) -> impl Iterator<Item = &str> {
    item.lines().map(str::trim).filter(|line| !line.is_empty())
}
