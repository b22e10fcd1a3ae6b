//! Password hashes in `/etc/shadow`.
//!
//! Other programs change that file too, so a config manages one field of a user's line and never
//! the whole file.

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::Range;

use anyhow::{Context, anyhow};
use mco_render::HostConfig;
use rustix::fs::FlockOperation;
use serde::{Deserialize, Serialize};

use crate::rootfs::{FinalLink, Root, path};

const SHADOW_FILE: &str = "/etc/shadow";

/// The file that `passwd` and `usermod` lock while they edit the shadow file.
const LOCK_FILE: &str = "/etc/.pwd.lock";

/// A hash that no password matches. The usual `!` would also make sshd refuse the user's keys.
const LOCKED_HASH: &str = "*";

/// One user's hash before and after an update. Its JSON is part of the stored state.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PasswordChange {
    pub(crate) before: String,
    pub(crate) after: String,
}

/// The changes, by user name, for every user to whom either config gives a password.
///
/// A password that only the old config sets is locked.
pub(crate) fn plan_changes(
    root: &Root,
    old: &HostConfig,
    new: &HostConfig,
) -> anyhow::Result<BTreeMap<String, PasswordChange>> {
    let mut changes = BTreeMap::new();
    for user in old.users().keys().chain(new.users().keys()) {
        let new_hash = configured_hash(new, user);
        if configured_hash(old, user).is_none() && new_hash.is_none() {
            continue;
        }
        // A config that brings the whole file says itself what becomes of the old password.
        if new_hash.is_none() && new.entries().contains_key(SHADOW_FILE) {
            continue;
        }

        let shadow = root.read(SHADOW_FILE)?.unwrap_or_default();
        let Some(field) = find_hash_field(&shadow, user) else {
            if new_hash.is_some() {
                return Err(no_such_user(user));
            }
            // The user has been removed from the host, so there is no password to lock.
            continue;
        };

        let change = PasswordChange {
            before: shadow[field].to_owned(),
            after: new_hash.unwrap_or(LOCKED_HASH).to_owned(),
        };
        changes.insert(user.clone(), change);
    }
    Ok(changes)
}

/// Whether the user has this hash on the host.
pub(crate) fn has_hash(root: &Root, user: &str, hash: &str) -> anyhow::Result<bool> {
    let shadow = root.read(SHADOW_FILE)?.unwrap_or_default();
    Ok(find_hash_field(&shadow, user).is_some_and(|field| shadow[field] == *hash))
}

/// Replaces one user's hash. The shadow file keeps its mode, owner and extended attributes.
pub(crate) fn set_hash(root: &Root, user: &str, hash: &str) -> anyhow::Result<()> {
    let lock = root.open_lock_file(&root.canonical(LOCK_FILE, FinalLink::Keep)?)?;
    rustix::fs::fcntl_lock(&lock, FlockOperation::LockExclusive)
        .with_context(|| format!("cannot lock {LOCK_FILE}"))?;

    let shadow_path = root.canonical(SHADOW_FILE, FinalLink::Follow)?;
    root.remove_temporary_file(path::parent(&shadow_path))?;
    let Some(shadow_file) = root.inspect(&shadow_path)? else {
        return Err(no_such_user(user));
    };
    let Some(mut shadow) = root.read(&shadow_path)? else {
        return Err(no_such_user(user));
    };
    let Some(field) = find_hash_field(&shadow, user) else {
        return Err(no_such_user(user));
    };

    if shadow[field.clone()] == *hash {
        return Ok(());
    }
    shadow.replace_range(field, hash);
    root.write_with(&shadow_path, &shadow_file, |file| {
        file.write_all(shadow.as_bytes())
    })
}

fn configured_hash<'a>(config: &'a HostConfig, user: &str) -> Option<&'a str> {
    config.users().get(user)?.password_hash.as_deref()
}

/// The byte range of a user's hash, which is the second field of the line `user:hash:...`.
fn find_hash_field(shadow: &str, user: &str) -> Option<Range<usize>> {
    // With a newline in front of the text, the first line is found like any other. That
    // newline also shifts the text by one, so the index found is where the line starts in `shadow`.
    let line_start = format!("\n{shadow}").find(&format!("\n{user}:"))?;
    let start = line_start + user.len() + ":".len();
    let rest = &shadow[start..];
    let length = rest.find([':', '\n']).unwrap_or(rest.len());
    Some(start..start + length)
}

fn no_such_user(user: &str) -> anyhow::Error {
    anyhow!(
        "this host has no user {user:?} in {SHADOW_FILE}; create it first, with a file in \
         /etc/sysusers.d, say"
    )
}
