//! Which keys the key file holds beside the config's.
//!
//! Ignition puts the keys of a machine's installation in the same file. They stay, so that the
//! first key of a config locks nobody out. Once a config has named a key, the key is the config's,
//! and goes when the config drops it.

use std::collections::BTreeSet;

use super::{KEY_DIRECTORY, KEY_FILE};
use crate::managed_paths::accounts::UserAccount;
use crate::managed_paths::overlay::Overlay;
use crate::rootfs::FinalLink;

/// The keys in the file at `path` that stay although the new config does not name them.
pub(super) fn hosts_own_keys(
    overlay: &Overlay,
    path: &str,
    old_keys: &BTreeSet<String>,
    new_keys: &BTreeSet<String>,
) -> anyhow::Result<Vec<String>> {
    let text = overlay.read(path)?.unwrap_or_default();
    let mut keys: Vec<&str> = keys_in(&text).collect();
    keys.retain(|key| !is_among(key, new_keys));

    // If the new config lists the file itself, its keys are wanted whatever came before.
    if !overlay.is_set_explicitly(path) {
        keys.retain(|key| !is_among(key, old_keys));
        // Once a config manages the file, `text` is its original. A key that an earlier update has
        // taken out must not come back from there.
        if let Some(present) = overlay.read_current(path)? {
            keys.retain(|key| keys_in(&present).any(|other| other == *key));
        }
    }
    Ok(keys.into_iter().map(String::from).collect())
}

/// Warns of each file through which a key that the new config drops goes on working.
pub(super) fn find_unrevoked(
    overlay: &Overlay,
    account: &UserAccount,
    old_keys: &BTreeSet<String>,
    new_keys: &BTreeSet<String>,
) -> anyhow::Result<Vec<String>> {
    let mut warnings = Vec::new();
    for name in ["authorized_keys", &format!("{KEY_DIRECTORY}/{KEY_FILE}")] {
        let path =
            overlay.canonical(&format!("{}/.ssh/{name}", account.home), FinalLink::Follow)?;
        let text = overlay.read(&path)?.unwrap_or_default();
        if keys_in(&text).any(|key| is_among(key, old_keys) && !is_among(key, new_keys)) {
            warnings.push(format!(
                "an SSH key that the config drops is also in the host's own {path:?}, so it still \
                 works; list that path as a file without the key"
            ));
        }
    }
    Ok(warnings)
}

/// Warns if a key that an earlier update took out comes back with the host's own key file.
pub(super) fn describe_returning_key(
    overlay: &Overlay,
    account: &UserAccount,
) -> anyhow::Result<Option<String>> {
    let path = format!("{}/.ssh/{KEY_DIRECTORY}/{KEY_FILE}", account.home);
    let path = overlay.canonical(&path, FinalLink::Follow)?;
    let Some(present) = overlay.read_current(&path)? else {
        return Ok(None);
    };
    let restored = overlay.read(&path)?.unwrap_or_default();

    let present_keys = keys_in(&present).map(String::from).collect();
    if keys_in(&restored).all(|key| is_among(key, &present_keys)) {
        return Ok(None);
    }
    Ok(Some(format!(
        "{path:?} comes back as the host had it, with a key that a config had removed; to keep \
         that key out, list the path as an empty file"
    )))
}

fn keys_in(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn is_among(key: &str, keys: &BTreeSet<String>) -> bool {
    keys.iter()
        .any(|other| key_material(other) == key_material(key))
}

/// The key itself, without the options before it and the comment after it. Every type of key starts
/// with a length that is small, and so with these letters in base64.
fn key_material(line: &str) -> &str {
    let material = line
        .split_whitespace()
        .find(|word| word.starts_with("AAAA"));
    material.unwrap_or(line)
}
