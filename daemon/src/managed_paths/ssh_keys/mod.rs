//! A user's authorized SSH keys.
//!
//! The keys go in `~/.ssh/authorized_keys.d/ignition`. With a file of their own, they leave the
//! keys in `~/.ssh/authorized_keys` working.
//!
//! [`directories`] makes a way to that file which sshd accepts, [`key_file`] works out what the
//! file holds, and [`login`] warns of whatever else would keep the keys from working.

mod directories;
mod key_file;
mod login;

use std::collections::BTreeSet;

use mco_render::HostConfig;

use super::accounts::{Accounts, UserAccount};
use super::overlay::Overlay;
use crate::rootfs::{FinalLink, FsObject, ObjectKind, path};

const KEY_DIRECTORY: &str = "authorized_keys.d";
const KEY_FILE: &str = "ignition";

pub(super) fn add(
    overlay: &mut Overlay,
    accounts: &Accounts,
    old: &HostConfig,
    new: &HostConfig,
    warnings: &mut Vec<String>,
) -> anyhow::Result<()> {
    let no_keys = BTreeSet::new();
    for (name, user) in new.users() {
        if user.ssh_keys.is_empty() {
            continue;
        }
        let old_keys = old.users().get(name).map_or(&no_keys, |old| &old.ssh_keys);
        let account = accounts.user(name)?;
        add_key_file(overlay, &account, old_keys, &user.ssh_keys, warnings)?;
    }

    for (name, user) in old.users() {
        let new_keys = new.users().get(name).map_or(&no_keys, |new| &new.ssh_keys);
        // This is only advice, so an account or a file that cannot be read does not stop the update.
        let Ok(account) = accounts.user(name) else {
            continue;
        };
        let unrevoked = key_file::find_unrevoked(overlay, &account, &user.ssh_keys, new_keys);
        warnings.extend(unrevoked.unwrap_or_default());
        if new_keys.is_empty() && !user.ssh_keys.is_empty() {
            let returning = key_file::describe_returning_key(overlay, &account);
            warnings.extend(returning.unwrap_or_default());
        }
    }
    Ok(())
}

fn add_key_file(
    overlay: &mut Overlay,
    account: &UserAccount,
    old_keys: &BTreeSet<String>,
    new_keys: &BTreeSet<String>,
    warnings: &mut Vec<String>,
) -> anyhow::Result<()> {
    let directory = directories::add(overlay, account)?;
    let path = overlay.canonical(&path::join(&directory, KEY_FILE), FinalLink::Keep)?;

    let hosts_keys = key_file::hosts_own_keys(overlay, &path, old_keys, new_keys)?;
    if !hosts_keys.is_empty() && !overlay.is_current(&path) && !overlay.is_set_explicitly(&path) {
        warnings.push(format!(
            "{path:?} already holds keys that the config does not name, and they stay; to remove \
             them, list that path as an empty file"
        ));
    }

    let mut text = String::new();
    for key in hosts_keys.iter().chain(new_keys) {
        text.push_str(key);
        text.push('\n');
    }
    let file = ObjectKind::File {
        mode: 0o600,
        sha256: overlay.store_contents(&path, text.as_bytes())?,
    };
    overlay.add(&path, FsObject::new(file, account.owner))?;

    warnings.extend(login::find_obstacles(overlay, account, &path)?);
    Ok(())
}
