//! Chooses the numbers of new users and of their groups.

use std::collections::BTreeSet;

use anyhow::{Context, bail};
use mco_render::node_config::Account;

use super::database::Database;
use crate::programs;
use crate::rootfs::Root;

/// The numbers of ordinary users on all common distributions.
const ORDINARY_IDS: std::ops::Range<u32> = 1000..60000;

/// The field of the uid in `passwd`, and of the gid in `group`.
pub(super) const ID_FIELD: usize = 2;

/// The numbers that are taken on the host, or by the users that have been planned so far.
pub(super) struct Ids {
    uids: BTreeSet<u32>,
    gids: BTreeSet<u32>,
    /// The uids that the config asks for, which no other user may get.
    requested: BTreeSet<u32>,
}

impl Ids {
    pub(super) fn read<'a>(
        root: &Root,
        accounts: impl Iterator<Item = &'a Account>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            uids: ids_in(root, Database::Passwd)?,
            gids: ids_in(root, Database::Group)?,
            requested: accounts.filter_map(|account| account.uid).collect(),
        })
    }

    pub(super) fn take_uid(
        &mut self,
        root: &Root,
        name: &str,
        requested: Option<u32>,
    ) -> anyhow::Result<u32> {
        let uid = match requested {
            Some(uid) => uid,
            None => self.first_free(root)?,
        };
        if !self.uids.insert(uid) {
            bail!(
                "user {name} is to have uid {uid}, which another user has on this host; choose another"
            );
        }
        Ok(uid)
    }

    pub(super) fn take_gid(&mut self, root: &Root, uid: u32) -> anyhow::Result<u32> {
        let gid = if self.gids.contains(&uid) {
            self.first_free(root)?
        } else {
            uid
        };
        self.gids.insert(gid);
        Ok(gid)
    }

    /// A number that is free both for a user and for a group.
    fn first_free(&self, root: &Root) -> anyhow::Result<u32> {
        let is_free = |id: &u32| {
            let is_taken = [&self.uids, &self.gids, &self.requested]
                .iter()
                .any(|ids| ids.contains(id));
            let text = id.to_string();
            !is_taken
                && !is_known_elsewhere(root, "passwd", &text)
                && !is_known_elsewhere(root, "group", &text)
        };
        ORDINARY_IDS
            .into_iter()
            .find(is_free)
            .context("this host has no free number for a user")
    }
}

pub(super) fn ids_in(root: &Root, database: Database) -> anyhow::Result<BTreeSet<u32>> {
    let entries = database.entries(root)?;
    Ok(entries
        .iter()
        .filter_map(|entry| entry.number(ID_FIELD).ok())
        .collect())
}

/// Whether the host's name service knows a name or a number that its files do not have.
pub(super) fn is_known_elsewhere(root: &Root, database: &str, key: &str) -> bool {
    programs::is_installed(root, "getent")
        && programs::run(root, &["getent", database, key]).is_ok()
}
