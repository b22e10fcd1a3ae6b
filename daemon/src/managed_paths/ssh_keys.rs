//! A user's authorized SSH keys.
//!
//! The keys go in `~/.ssh/authorized_keys.d/ignition`. With a file of their own, they leave the
//! keys in `~/.ssh/authorized_keys` working.

use mco_render::User;

use super::accounts::{Accounts, UserAccount};
use super::overlay::Overlay;
use crate::rootfs::{FinalLink, FsObject, ObjectKind, path};

const KEY_DIRECTORY: &str = "authorized_keys.d";
const KEY_FILE: &str = "ignition";

/// An `AuthorizedKeysCommand` with which Fedora CoreOS reads the files in the key directory.
const KEY_DIRECTORY_READER: &str = "ssh-key-dir";

pub(super) fn add(
    overlay: &mut Overlay,
    accounts: &Accounts,
    name: &str,
    user: &User,
    warnings: &mut Vec<String>,
) -> anyhow::Result<()> {
    if user.ssh_keys.is_empty() {
        return Ok(());
    }

    let account = accounts.user(name)?;
    let directory = add_key_directory(overlay, &account)?;
    let path = overlay.canonical(&path::join(&directory, KEY_FILE), FinalLink::Keep)?;

    let mut text = String::new();
    for key in &user.ssh_keys {
        text.push_str(key);
        text.push('\n');
    }
    let file = ObjectKind::File {
        mode: 0o600,
        sha256: overlay.store_contents(&path, text.as_bytes())?,
    };
    overlay.add(&path, FsObject::new(file, account.owner))?;

    // This is only advice, so an sshd configuration that cannot be read does not stop the update.
    if sshd_ignores_key_directory(overlay).unwrap_or(false) {
        warnings.push(format!(
            "sshd on this host does not read {path:?}; add .ssh/{KEY_DIRECTORY}/{KEY_FILE} to its \
             AuthorizedKeysFile"
        ));
    }
    Ok(())
}

/// Adds whichever is missing of the home directory, `.ssh` and the key directory. Returns the
/// canonical path of the key directory.
fn add_key_directory(overlay: &mut Overlay, account: &UserAccount) -> anyhow::Result<String> {
    let mut directory = account.home.clone();
    // Each name goes one level down, and "." stands for the home directory itself.
    for name in [".", ".ssh", KEY_DIRECTORY] {
        directory = overlay.canonical(&path::join(&directory, name), FinalLink::Follow)?;
        let private = FsObject::new(ObjectKind::Directory { mode: 0o700 }, account.owner);
        overlay.add_parent_if_missing(&directory, private)?;
    }
    Ok(directory)
}

/// Whether the host has an sshd whose configuration does not mention the key directory.
fn sshd_ignores_key_directory(overlay: &Overlay) -> anyhow::Result<bool> {
    let main_file = overlay.canonical("/etc/ssh/sshd_config", FinalLink::Follow)?;
    let Some(mut settings) = overlay.read(&main_file)? else {
        return Ok(false);
    };
    for dropin in overlay.children("/etc/ssh/sshd_config.d")?.keys() {
        if let Some(text) = overlay.read(dropin)? {
            settings.push_str(&text);
        }
    }
    Ok(!settings.contains(KEY_DIRECTORY) && !settings.contains(KEY_DIRECTORY_READER))
}
