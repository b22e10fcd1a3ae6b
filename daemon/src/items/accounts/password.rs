//! The password hash that a MachineConfig gives a user, which is one field of `/etc/shadow`.

use anyhow::{anyhow, ensure};
use itertools::Itertools;
use mco_render::HostConfig;
use serde::{Deserialize, Serialize};

use super::database::{Database, Editor};
use crate::items::item::Item;
use crate::items::kind::{Kind, Moment, Planning};
use crate::rootfs::Root;

pub(super) const HASH_FIELD: usize = 1;
/// A hash that no password matches. The usual `!` would also make sshd refuse the user's keys.
pub(super) const NO_PASSWORD: &str = "*";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Password {
    pub(crate) user: String,
    pub(crate) hash: String,
}

impl Kind for Password {
    /// There is one for every user to whom either config gives a password. A password that only the
    /// old config sets is locked.
    fn plan(planning: &mut Planning) -> anyhow::Result<Vec<Item>> {
        let (old, new) = (planning.old, planning.new);
        let mut items = Vec::new();
        for user in old.users().keys().chain(new.users().keys()).unique() {
            let new_hash = configured_hash(new, user);
            if configured_hash(old, user).is_none() && new_hash.is_none() {
                continue;
            }
            // A config that brings the whole file says itself what becomes of the old password.
            if new_hash.is_none() && new.entries().contains_key(&Database::Shadow.path()) {
                continue;
            }
            if Database::Shadow.find(planning.root, user)?.is_none() {
                ensure!(new_hash.is_none(), no_such_user(user));
                // The user has been removed from the host, so there is no password to lock.
                continue;
            }
            items.push(Item::Password(Self {
                user: user.clone(),
                hash: new_hash.unwrap_or(NO_PASSWORD).to_owned(),
            }));
        }
        Ok(items)
    }

    fn name(&self) -> String {
        format!("the password of {}", self.user)
    }

    fn is_due(&self, moment: Moment) -> bool {
        moment == Moment::AfterFiles
    }

    fn apply(&self, root: &Root) -> anyhow::Result<()> {
        let editor = Editor::lock(root)?;
        let has_user = editor.change(Database::Shadow, &self.user, |entry| {
            entry.set(HASH_FIELD, &self.hash)
        })?;
        ensure!(has_user, no_such_user(&self.user));
        Ok(())
    }

    fn check(&self, root: &Root) -> anyhow::Result<Option<String>> {
        let entry = Database::Shadow.find(root, &self.user)?;
        let has_hash = entry.is_some_and(|entry| entry.field(HASH_FIELD) == self.hash);
        Ok((!has_hash).then(|| format!("{} has another password", self.user)))
    }

    fn plan_undo(&self, root: &Root) -> anyhow::Result<Item> {
        let entry = Database::Shadow.find(root, &self.user)?;
        let entry = entry.ok_or_else(|| no_such_user(&self.user))?;
        Ok(Item::Password(Self {
            user: self.user.clone(),
            hash: entry.field(HASH_FIELD).to_owned(),
        }))
    }

    fn files(&self) -> Vec<String> {
        vec![Database::Shadow.path()]
    }
}

fn configured_hash<'a>(config: &'a HostConfig, user: &str) -> Option<&'a str> {
    config.users().get(user)?.password_hash.as_deref()
}

fn no_such_user(user: &str) -> anyhow::Error {
    anyhow!(
        "this host has no user {user:?} in /etc/shadow; create it first, with a file in \
         /etc/sysusers.d, say"
    )
}
