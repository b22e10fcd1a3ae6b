//! Shows the package manager its settings as they will be after the update.
//!
//! A config may add a repository and install from it, and the packages are downloaded before any file
//! of that config is written. So the package manager is pointed at a copy of its settings, with the
//! config's files laid over them.

use std::collections::BTreeMap;
use std::io::Read;

use anyhow::Context;
use rustix::fs::OFlags;

use super::workspace::Workspace;
use crate::rootfs::{FinalLink, Root};

/// The files that an update writes, or removes if they are `None`, by canonical path.
pub(crate) type FutureFiles = BTreeMap<String, Option<Vec<u8>>>;

type Files = BTreeMap<String, Vec<u8>>;

const COPY: &str = "settings";

/// Makes the copy of these directories, and returns what goes before a path to lead into it. Returns
/// `None` if the update changes nothing that matters, so that the host's own settings will do.
pub(super) fn stage(
    workspace: &Workspace,
    directories: &[&str],
    future_files: &FutureFiles,
) -> anyhow::Result<Option<String>> {
    let root = workspace.root;
    workspace.remove_directory(COPY)?;
    if future_files.is_empty() {
        return Ok(None);
    }

    let mut settings = Files::new();
    for directory in directories {
        read_tree(root, directory, &mut settings)?;
    }
    let prefix = workspace.path(COPY);
    let copy = lay_over(settings, directories, future_files, &prefix);

    let is_in_use = |path: &str| copy.contains_key(path) || is_below_any(path, directories);
    let changes_anything = future_files
        .iter()
        .any(|(path, contents)| is_in_use(path) && read_file(root, path) != *contents);
    if !changes_anything {
        return Ok(None);
    }

    workspace.create_directory(COPY)?;
    for (path, contents) in &copy {
        root.write_file(&format!("{prefix}{path}"), 0o600, contents)?;
    }
    Ok(Some(prefix))
}

/// The files of the copy. A setting may name a future file elsewhere, such as a repository's key. That
/// file is then copied too, and the setting names the copy.
fn lay_over(
    mut settings: Files,
    directories: &[&str],
    future_files: &FutureFiles,
    prefix: &str,
) -> Files {
    for (path, contents) in future_files {
        match contents {
            Some(contents) if is_below_any(path, directories) => {
                settings.insert(path.clone(), contents.clone());
            }
            _ => {
                settings.remove(path);
            }
        }
    }

    let mut named_files = Files::new();
    for setting in settings.values_mut() {
        let Ok(mut text) = String::from_utf8(setting.clone()) else {
            continue;
        };
        for (path, contents) in future_files {
            if let Some(contents) = contents
                && let Some(redirected) = put_prefix_before(&text, path, prefix)
            {
                text = redirected;
                named_files.insert(path.clone(), contents.clone());
            }
        }
        *setting = text.into_bytes();
    }
    named_files.extend(settings);
    named_files
}

/// Returns `None` if the text does not name the path. A longer path that contains it does not count.
fn put_prefix_before(text: &str, path: &str, prefix: &str) -> Option<String> {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "._-".contains(letter);
    let mut result = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(path) {
        let before = &text[..start];
        let after = &text[start + path.len()..];
        if before.ends_with(is_in_name) || after.starts_with(is_in_name) || after.starts_with('/') {
            continue;
        }
        result += &text[copied..start];
        result += prefix;
        copied = start;
    }
    (!result.is_empty()).then(|| result + &text[copied..])
}

fn is_below_any(path: &str, directories: &[&str]) -> bool {
    let is_below = |directory: &&str| {
        let rest = path.strip_prefix(directory);
        rest.is_some_and(|rest| rest.starts_with('/'))
    };
    directories.iter().any(is_below)
}

fn read_tree(root: &Root, directory: &str, files: &mut Files) -> anyhow::Result<()> {
    let canonical = root.canonical(directory, FinalLink::Follow)?;
    for child in root.children(&canonical)? {
        let name = child.strip_prefix(&canonical).context("a child strays")?;
        let path = format!("{directory}{name}");
        match read_file(root, &child) {
            Some(contents) => {
                files.insert(path, contents);
            }
            // This does not follow a link to a directory, which might lead in a circle.
            None if !root.children(&child)?.is_empty() => read_tree(root, &path, files)?,
            None => {}
        }
    }
    Ok(())
}

/// Returns `None` for anything but a file, or a link to one.
fn read_file(root: &Root, path: &str) -> Option<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK;
    let mut file = root.open_following_links(path, flags).ok()?;
    if !file.metadata().ok()?.is_file() {
        return None;
    }
    let mut contents = Vec::new();
    file.read_to_end(&mut contents).ok()?;
    Some(contents)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copy_has_the_new_repository_with_its_key_and_lacks_the_dropped_one() {
        let file = |path: &str, text: &str| (path.to_owned(), text.as_bytes().to_vec());
        let future = |path: &str, text: &str| (path.to_owned(), Some(text.as_bytes().to_vec()));
        let settings = Files::from([file("/etc/apt/own", "a"), file("/etc/apt/dropped", "b")]);
        let future_files = FutureFiles::from([
            ("/etc/apt/dropped".to_owned(), None),
            future("/etc/apt/new", "deb [signed-by=/opt/key.asc] /x/opt/key"),
            future("/opt/key.asc", "the key"),
            future("/opt/key", "named by nothing"),
            future("/etc/aptitude", "no setting"),
        ]);

        let copy = lay_over(settings, &["/etc/apt"], &future_files, "/copy");

        let expected = Files::from([
            file(
                "/etc/apt/new",
                "deb [signed-by=/copy/opt/key.asc] /x/opt/key",
            ),
            file("/etc/apt/own", "a"),
            file("/opt/key.asc", "the key"),
        ]);
        assert_eq!(copy, expected);
    }
}
