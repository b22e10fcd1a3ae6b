//! What keeps a key from working although it is in the key file.

use super::directories::suits_sshd;
use super::{KEY_DIRECTORY, KEY_FILE};
use crate::managed_paths::accounts::UserAccount;
use crate::managed_paths::overlay::Overlay;
use crate::rootfs::{FinalLink, path};

/// An `AuthorizedKeysCommand` with which Fedora CoreOS reads the files in the key directory.
const KEY_DIRECTORY_READER: &str = "ssh-key-dir";

/// The programs that stand in for the shell of an account that may not log in.
const REFUSING_SHELLS: [&str; 2] = ["nologin", "false"];

/// Returns a warning for each obstacle. `key_file` is a canonical path.
pub(super) fn find_obstacles(
    overlay: &Overlay,
    account: &UserAccount,
    key_file: &str,
) -> anyhow::Result<Vec<String>> {
    let mut warnings = Vec::new();
    if let Some(directory) = find_unsuitable_directory(overlay, account, key_file)? {
        warnings.push(format!(
            "sshd will not read {key_file:?}, because of the owner or the mode of {directory:?}; \
             the user must be able to enter it, and only the user and root may write to it"
        ));
    }
    if REFUSING_SHELLS.contains(&path::file_name(&account.shell)) {
        warnings.push(format!(
            "the keys in {key_file:?} let nobody in, because the user's shell is {:?}; give the \
             user a real shell",
            account.shell
        ));
    }
    // This is only advice, so an sshd configuration that cannot be read does not stop the update.
    if sshd_ignores_key_directory(overlay).unwrap_or(false) {
        warnings.push(format!(
            "sshd on this host does not read {key_file:?}; add .ssh/{KEY_DIRECTORY}/{KEY_FILE} to \
             its AuthorizedKeysFile"
        ));
    }
    Ok(warnings)
}

fn find_unsuitable_directory<'a>(
    overlay: &Overlay,
    account: &UserAccount,
    key_file: &'a str,
) -> anyhow::Result<Option<&'a str>> {
    // sshd looks at the directories from the file up to the home directory.
    let home = overlay.canonical(&account.home, FinalLink::Follow)?;
    for directory in path::ancestors(key_file).rev() {
        if !suits_sshd(overlay, account, directory)? {
            return Ok(Some(directory));
        }
        if directory == home {
            break;
        }
    }
    account.find_closed_directory(overlay, key_file)
}

/// Whether the host has an sshd whose settings do not mention the key directory.
fn sshd_ignores_key_directory(overlay: &Overlay) -> anyhow::Result<bool> {
    let main_file = overlay.canonical("/etc/ssh/sshd_config", FinalLink::Follow)?;
    let Some(main_text) = overlay.read(&main_file)? else {
        return Ok(false);
    };
    // sshd reads drop-ins only if its main file has an Include line. Older hosts have none.
    let reads_dropins = main_text.lines().any(is_include);
    let mut texts = vec![main_text];
    for dropin in overlay.children("/etc/ssh/sshd_config.d")?.keys() {
        if reads_dropins && dropin.ends_with(".conf") {
            texts.extend(overlay.read(dropin)?);
        }
    }

    let mut lines = texts.iter().flat_map(|text| text.lines());
    Ok(!lines.any(is_setting_for_key_directory))
}

fn is_include(line: &str) -> bool {
    let keyword = line.split_whitespace().next().unwrap_or_default();
    keyword.eq_ignore_ascii_case("Include")
}

fn is_setting_for_key_directory(line: &str) -> bool {
    let is_comment = line.trim_start().starts_with('#');
    !is_comment && (line.contains(KEY_DIRECTORY) || line.contains(KEY_DIRECTORY_READER))
}
