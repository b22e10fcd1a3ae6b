//! Finds what an undo has not taken back, after its reboot.
//!
//! On an OSTree host each deployment has its own `/etc`. An update writes to the old deployment's,
//! from where a reboot copies it to the new one. An undo then restores the files in the new
//! deployment and boots the old one, which still has everything that the update wrote.
//!
//! Elsewhere, a path that is neither as before nor as after is no leftover. The boot has written it
//! anew, as it does with `/etc/resolv.conf` on many hosts.

use super::drift::describe_path_drift;
use super::handle::Host;
use super::state::{InstalledConfig, Journal};
use crate::passwords;
use crate::rootfs::{FsObject, Root};

/// Describes the first thing that is not as it was before the journal's update, if there is one.
pub(super) fn describe(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &Journal,
) -> anyhow::Result<Option<String>> {
    let root = &host.root;
    if let Some(drift) = describe_path_drift(root, &old_config.paths) {
        return Ok(Some(drift));
    }

    let is_first_reboot = journal.undo.as_ref().is_some_and(|undo| undo.repeats == 0);
    for (path, after) in journal.tree_after(old_config) {
        let before = journal.tree_before.get(&path).and_then(Option::as_ref);
        // In the old deployment, a path that the boot has touched may still be the update's. That is
        // likely before any undo has run there, and certain if the update added the path.
        let doubts_any_change =
            journal.os_change.makes_deployment() && (is_first_reboot || before.is_none());
        let is_the_updates = doubts_any_change || root.is_up_to_date(&path, after.as_ref())?;
        if is_the_updates && is_left_over(root, &path, before)? {
            return Ok(Some(format!("{path:?} is still as the update left it")));
        }
    }
    for (user, password) in &journal.passwords {
        if !passwords::has_hash(root, user, &password.before)? {
            return Ok(Some(format!("{user} does not have the old password")));
        }
    }
    journal.os_change.describe_unfinished_rollback(root)
}

fn is_left_over(root: &Root, path: &str, before: Option<&FsObject>) -> anyhow::Result<bool> {
    if root.is_up_to_date(path, before)? {
        return Ok(false);
    }
    // A directory that the update created has to stay if others have put files in it.
    let must_stay = before.is_none() && !root.children(path)?.is_empty();
    Ok(!must_stay)
}
