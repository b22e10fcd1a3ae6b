//! The host's users and groups, and their SSH keys.

use anyhow::Context;
use itertools::Itertools;
use mco_render::{Entry, Owner, User};

use super::view::View;
use crate::disk::path::{self, Last};
use crate::disk::{Kind, Object, Root};

const KEY_DIRECTORY: &str = "authorized_keys.d";

pub(super) struct Accounts {
    users: String,
    groups: String,
}

fn record<'a>(table: &'a str, noun: &str, name: &str) -> anyhow::Result<Vec<&'a str>> {
    let mut records = table
        .lines()
        .map(|line| line.split(':').collect::<Vec<_>>());
    records.find(|fields| fields[0] == name).with_context(|| {
        format!(
            "this host has no {noun} {name:?}; create it first, with a file in /etc/sysusers.d, say"
        )
    })
}

fn number(record: &[&str], field: usize) -> anyhow::Result<u32> {
    let number = record.get(field).and_then(|field| field.parse().ok());
    number.with_context(|| format!("the host's entry for {:?} is damaged; mend it", record[0]))
}

impl Accounts {
    pub(super) fn read(root: &Root) -> anyhow::Result<Self> {
        // Image-based hosts keep their system accounts in /usr/lib.
        let table = |name| {
            let parts =
                ["/etc", "/usr/lib"].map(|directory| root.read(&path::join(directory, name)));
            parts
                .into_iter()
                .flatten_ok()
                .process_results(|mut parts| parts.join("\n"))
        };
        Ok(Self {
            users: table("passwd")?,
            groups: table("group")?,
        })
    }

    pub(super) fn owner(&self, entry: &Entry) -> anyhow::Result<(u32, u32)> {
        let id = |owner: &Owner, table, noun| match owner {
            // To chown, the highest number means "leave it".
            Owner::Id(id) => u32::try_from(*id)
                .ok()
                .filter(|id| *id < u32::MAX)
                .with_context(|| format!("{id} is no {noun}'s id")),
            Owner::Name(name) => number(&record(table, noun, name)?, 2),
        };
        Ok((
            id(&entry.user, &self.users, "user")?,
            id(&entry.group, &self.groups, "group")?,
        ))
    }

    /// The keys get a file of their own, so that those in `authorized_keys` go on working.
    pub(super) fn add_keys(
        &self,
        view: &mut View,
        name: &str,
        user: &User,
        warnings: &mut Vec<String>,
    ) -> anyhow::Result<()> {
        if user.ssh_keys.is_empty() {
            return Ok(());
        }
        let record = record(&self.users, "user", name)?;
        let (uid, gid) = (number(&record, 2)?, number(&record, 3)?);
        let owned = |kind| Object {
            uid,
            gid,
            ..Object::new(kind)
        };
        let mut directory = record.get(5).copied().unwrap_or_default().to_owned();
        for below in [".", ".ssh", KEY_DIRECTORY] {
            directory = view.resolve(&path::join(&directory, below), Last::Follow)?;
            view.imply(&directory, owned(Kind::Directory { mode: 0o700 }))?;
        }
        let path = view.resolve(&path::join(&directory, "ignition"), Last::Keep)?;
        let sha256 = view.store(
            &path,
            user.ssh_keys
                .iter()
                .map(|key| format!("{key}\n"))
                .join("")
                .as_bytes(),
        )?;
        view.claim(
            &path,
            Some(owned(Kind::File {
                mode: 0o600,
                sha256,
            })),
        )?;
        if sshd_ignores_keys(view).unwrap_or(false) {
            warnings.push(format!(
                "sshd on this host does not read {path:?}; add .ssh/{KEY_DIRECTORY}/ignition to its AuthorizedKeysFile"
            ));
        }
        Ok(())
    }
}

fn sshd_ignores_keys(view: &View) -> anyhow::Result<bool> {
    let Some(mut settings) = view.text(&view.resolve("/etc/ssh/sshd_config", Last::Follow)?)?
    else {
        return Ok(false);
    };
    for (path, _) in view.children("/etc/ssh/sshd_config.d")? {
        settings.extend(view.text(&path)?);
    }
    Ok(!settings.contains(KEY_DIRECTORY) && !settings.contains("ssh-key-dir"))
}
