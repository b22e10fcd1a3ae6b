//! Finds what an undo has not taken back, after its reboot.
//!
//! On an OSTree host each deployment has its own `/etc`. An update writes to the old deployment's,
//! from where a reboot copies it to the new one. An undo then restores the files in the new
//! deployment and boots the old one, which still has everything that the update wrote.
//!
//! A boot may also write a path anew, as it does with `/etc/resolv.conf` on many hosts. A path that
//! is neither as before the update nor as the update wrote it is therefore not always a leftover.

use crate::host::drift::describe_path_drift;
use crate::host::handle::Host;
use crate::host::state::{InstalledConfig, Journal};
use crate::items::Moment;
use crate::rootfs::{FsObject, Root};

/// Whether another undo can follow the check for leftovers.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Check {
    /// On an OSTree host, a path that may be a leftover counts as one. That costs only a reboot.
    CanRepeatUndo,
    /// Whatever is found is reported as a failure, so only a certain leftover counts.
    Last,
}

/// Describes the first thing that is not as it was before the journal's update, if there is one.
pub(super) fn describe(
    host: &Host,
    old_config: &InstalledConfig,
    journal: &Journal,
    check: Check,
) -> anyhow::Result<Option<String>> {
    let root = &host.root;
    if let Some(drift) = describe_path_drift(root, &old_config.paths, &journal.spared_paths) {
        return Ok(Some(drift));
    }

    for (path, after) in journal.tree_after(old_config) {
        let before = journal.tree_before.get(&path).and_then(Option::as_ref);
        if is_restored(root, &path, before)? {
            continue;
        }

        // The old deployment still has the update's files when it is booted again, and that boot
        // may have changed them. A path that the update added is the update's at any time.
        let is_added = before.is_none();
        let any_difference_counts =
            journal.os_change.makes_deployment() && (check == Check::CanRepeatUndo || is_added);
        if any_difference_counts || root.is_up_to_date(&path, after.as_ref())? {
            return Ok(Some(format!("{path:?} is still as the update left it")));
        }
    }
    for step in &journal.steps {
        if step.before.is_due(Moment::AfterFiles) && step.before.check(root)?.is_some() {
            return Ok(Some(format!("{} is not as it was", step.before.name())));
        }
    }
    journal.os_change.describe_unfinished_rollback(root)
}

/// Whether an undo has nothing more to do at a path.
fn is_restored(root: &Root, path: &str, before: Option<&FsObject>) -> anyhow::Result<bool> {
    if root.is_up_to_date(path, before)? {
        return Ok(true);
    }
    // A directory that the update created has to stay if others have put files in it.
    Ok(before.is_none() && !root.children(path)?.is_empty())
}
