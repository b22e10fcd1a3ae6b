//! Password hashes. Other programs change `/etc/shadow` too, so a config holds one field of it and never the file.

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Context;
use mco_render::HostConfig;
use rustix::fs::FlockOperation;
use serde::{Deserialize, Serialize};

use crate::disk::Root;
use crate::disk::path::Last;

const SHADOW: &str = "/etc/shadow";
/// What passwd and usermod lock.
const LOCK: &str = "/etc/.pwd.lock";
/// No password matches it. `!` would also make sshd refuse the user's keys.
const LOCKED: &str = "*";

/// One user's hash before and after an update. Its JSON is part of the stored state.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Password {
    pub(crate) before: String,
    pub(crate) after: String,
}

/// By user.
pub(crate) fn changes(
    root: &Root,
    old: &HostConfig,
    new: &HostConfig,
) -> anyhow::Result<BTreeMap<String, Password>> {
    let mut changes = BTreeMap::new();
    for name in old.users().keys().chain(new.users().keys()) {
        let [was, wanted] = [old, new].map(|config| {
            config
                .users()
                .get(name)
                .and_then(|user| user.password_hash.clone())
        });
        if was.is_none() && wanted.is_none() {
            continue;
        }
        let table = root.read(SHADOW)?.unwrap_or_default();
        let before = field(&table, name).map(|place| table[place].to_owned());
        // A user who has gone needs no lock.
        if before.is_some() || wanted.is_some() {
            let before = before.with_context(|| missing(name))?;
            changes.insert(
                name.clone(),
                Password {
                    before,
                    after: wanted.unwrap_or(LOCKED.into()),
                },
            );
        }
    }
    Ok(changes)
}

pub(crate) fn set(root: &Root, user: &str, hash: &str) -> anyhow::Result<()> {
    let lock = root.lock_file(&root.canonical(LOCK, Last::Keep)?)?;
    rustix::fs::fcntl_lock(&lock, FlockOperation::LockExclusive)
        .with_context(|| format!("cannot lock {LOCK}"))?;
    let path = root.canonical(SHADOW, Last::Follow)?;
    root.remove_temporary(crate::disk::path::split(&path).0)?;
    let (file, mut table) = root
        .inspect(&path)?
        .zip(root.read(&path)?)
        .with_context(|| missing(user))?;
    let place = field(&table, user).with_context(|| missing(user))?;
    if table[place.clone()] == *hash {
        return Ok(());
    }
    table.replace_range(place, hash);
    root.put(&path, &file, |file| file.write_all(table.as_bytes()))
}

fn missing(user: &str) -> String {
    format!(
        "this host has no user {user:?} in {SHADOW}; create it first, with a file in /etc/sysusers.d, say"
    )
}

/// Where the user's hash is.
fn field(table: &str, user: &str) -> Option<std::ops::Range<usize>> {
    let start = format!("\n{table}").find(&format!("\n{user}:"))? + user.len() + 1;
    Some(
        start
            ..table[start..]
                .find([':', '\n'])
                .map_or(table.len(), |length| start + length),
    )
}
