//! The directories on the way to a user's key file.

use super::KEY_DIRECTORY;
use crate::managed_paths::accounts::UserAccount;
use crate::managed_paths::overlay::Overlay;
use crate::rootfs::{FinalLink, FsObject, ObjectKind, path};

const WRITABLE_BY_GROUP_OR_OTHERS: u32 = 0o022;

/// Adds whichever is missing of the home directory, `.ssh` and the key directory, and mends the
/// last two if sshd would not use them. Returns the canonical path of the key directory.
pub(super) fn add(overlay: &mut Overlay, account: &UserAccount) -> anyhow::Result<String> {
    let private = FsObject::new(ObjectKind::Directory { mode: 0o700 }, account.owner);

    let mut directory = overlay.canonical(&account.home, FinalLink::Follow)?;
    overlay.add_parent_if_missing(&directory, private.clone())?;

    for name in [".ssh", KEY_DIRECTORY] {
        let named = path::join(&directory, name);
        directory = overlay.canonical(&named, FinalLink::Follow)?;
        overlay.add_parent_if_missing(&directory, private.clone())?;

        // A link may lead to a directory that others share, which must not be given to one user.
        let may_mend = directory == named && !overlay.is_set_explicitly(&directory);
        if may_mend && !suits_sshd(overlay, account, &directory)? {
            overlay.set_implied(&directory, private.clone())?;
        }
    }
    Ok(directory)
}

/// Whether sshd reads keys from below a directory.
///
/// It reads them as the user. By default it also distrusts a directory that anyone but the user
/// and root could write to.
pub(super) fn suits_sshd(
    overlay: &Overlay,
    account: &UserAccount,
    path: &str,
) -> anyhow::Result<bool> {
    let Some(directory) = overlay.get(path)?.filter(FsObject::is_directory) else {
        return Ok(true);
    };
    let mode = directory.mode().unwrap_or_default();
    if mode & WRITABLE_BY_GROUP_OR_OTHERS != 0 {
        return Ok(false);
    }

    // Without root the daemon does not know who owns anything.
    if !overlay.root().is_privileged() {
        return Ok(true);
    }
    let has_trusted_owner = directory.uid == 0 || directory.uid == account.owner.uid;
    Ok(has_trusted_owner && account.can_enter(&directory))
}
