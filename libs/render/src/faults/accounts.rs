//! Users that a running node cannot manage, and accounts, keys and passwords that files defeat.

use crate::host::{EntryKind, HostConfig, User};
use crate::item::{Item, ItemError};

/// The one account whose SSH keys and password a running node manages.
const MANAGED_USER: &str = "core";

const SHADOW_FILE: &str = "/etc/shadow";
const ACCOUNT_FILES: [&str; 3] = ["/etc/group", "/etc/passwd", SHADOW_FILE];

/// The directories that hold the keys, if the user's home is in one of the usual places.
const KEY_DIRECTORIES: [&str; 2] = [
    "/home/core/.ssh/authorized_keys.d",
    "/var/home/core/.ssh/authorized_keys.d",
];

pub(super) fn check(host: &HostConfig, faults: &mut Vec<ItemError>) {
    check_account_files(host, faults);
    for (name, user) in &host.users {
        if let Err(fault) = check_user(name, user) {
            faults.push(fault);
        }

        if user.password_hash.is_some() && host.entries.contains_key(SHADOW_FILE) {
            faults.push(ItemError::new(
                Item::Path(SHADOW_FILE.into()),
                "a passwordHash is written into this file, which would then count as drifted",
                "keep either the file or the passwordHash",
            ));
        }
        if name == MANAGED_USER && !user.ssh_keys.is_empty() {
            check_key_paths(host, faults);
        }
    }
}

/// Checks that a running node can apply everything that the config says about a user.
pub(crate) fn check_user(name: &str, user: &User) -> Result<(), ItemError> {
    let item = Item::User(name.into());
    if name != MANAGED_USER {
        return Err(ItemError::new(
            item,
            format!("running nodes manage only the user {MANAGED_USER}"),
            "remove this user, or create it with a sysusers.d file",
        ));
    }
    if !user.first_boot_fields.is_empty() {
        let fields: Vec<_> = user.first_boot_fields.keys().map(String::as_str).collect();
        return Err(ItemError::new(
            item,
            format!("a running node cannot set {}", fields.join(", ")),
            "keep only sshAuthorizedKeys and passwordHash",
        ));
    }
    if user.ssh_keys.is_empty() && user.password_hash.is_none() {
        return Err(ItemError::new(
            item,
            "the user has neither an SSH key nor a password hash",
            "add one, or remove the user",
        ));
    }
    Ok(())
}

fn check_account_files(host: &HostConfig, faults: &mut Vec<ItemError>) {
    for file in ACCOUNT_FILES {
        let in_the_way = match host.entries.get(file).map(|entry| &entry.kind) {
            Some(EntryKind::File { .. }) => None,
            Some(_) => Some(file),
            None => host.entry_below(file),
        };
        if let Some(path) = in_the_way {
            faults.push(ItemError::new(
                Item::Path(path.into()),
                format!("every host needs {file} as a file"),
                "choose another path",
            ));
        }
    }
}

fn check_key_paths(host: &HostConfig, faults: &mut Vec<ItemError>) {
    for directory in KEY_DIRECTORIES {
        let key_file = format!("{directory}/ignition");
        let is_directory = host
            .entries
            .get(&key_file)
            .is_some_and(|entry| matches!(entry.kind, EntryKind::Directory { .. }));

        let in_the_way = if is_directory {
            Some(key_file.as_str())
        } else {
            host.non_directory_above(&key_file)
                .filter(|path| !is_link_to_own_directory(host, path))
                .or(host.entry_below(&key_file))
        };
        if let Some(path) = in_the_way {
            faults.push(ItemError::new(
                Item::Path(path.into()),
                format!("the SSH keys of {MANAGED_USER} are written to {key_file}"),
                "choose another path or, for a link, list its target as a directory",
            ));
        }
    }
}

/// The daemon follows a link on the way to the keys, but only the config can show where it leads.
fn is_link_to_own_directory(host: &HostConfig, path: &str) -> bool {
    let kind_at = |path: &str| host.entries.get(path).map(|entry| &entry.kind);
    match kind_at(path) {
        Some(EntryKind::Link {
            target,
            hard: false,
        }) => {
            matches!(kind_at(target), Some(EntryKind::Directory { .. }))
        }
        _ => false,
    }
}
