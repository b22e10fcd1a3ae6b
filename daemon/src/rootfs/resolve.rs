//! Makes a path canonical. Links are followed as in a chroot, so none can lead out of the root.

use anyhow::ensure;

use super::object::FsObject;
use super::path;

/// How many links one path may pass through. Linux has the same limit.
const MAX_LINKS: usize = 40;

/// What to do if the last component of a path is a symbolic link.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FinalLink {
    /// The result is the path that the link leads to.
    Follow,
    /// The result is the path of the link itself.
    Keep,
}

/// Returns the canonical form of `path`. A component that is missing counts as a directory.
///
/// `inspect` says what is at a canonical path, which lets a caller resolve against a planned file
/// system as well as against the real one.
pub(crate) fn resolve(
    path: &str,
    final_link: FinalLink,
    mut inspect: impl FnMut(&str) -> anyhow::Result<Option<FsObject>>,
) -> anyhow::Result<String> {
    let mut resolved = String::from("/");
    let mut remaining = Vec::new();
    push_components(&mut remaining, path);
    let mut links_followed = 0;

    while let Some(component) = remaining.pop() {
        let next = if component == ".." {
            path::parent(&resolved).to_owned()
        } else {
            path::join(&resolved, &component)
        };
        let is_last = remaining.is_empty();
        if is_last && final_link == FinalLink::Keep {
            return Ok(next);
        }

        let Some(found) = inspect(&next)? else {
            resolved = next;
            continue;
        };
        let Some(target) = found.symlink_target() else {
            ensure!(
                is_last || found.is_directory(),
                "{path:?} lies below {next:?}, which is a {}; choose another path",
                found.kind.noun()
            );
            resolved = next;
            continue;
        };

        // Without this check, a user could point ~/.ssh at one of root's directories and have the
        // daemon write there.
        ensure!(
            found.uid == 0,
            "{path:?} leads through the link {next:?}, which root does not own; remove that link"
        );
        links_followed += 1;
        ensure!(
            links_followed <= MAX_LINKS,
            "{path:?} leads into a loop of links at {next:?}; mend those links"
        );
        if target.starts_with('/') {
            resolved = String::from("/");
        }
        push_components(&mut remaining, target);
    }
    Ok(resolved)
}

/// Pushes the components of a path so that the first one is on top of the stack.
fn push_components(stack: &mut Vec<String>, path: &str) {
    for component in path.rsplit('/') {
        if !component.is_empty() && component != "." {
            stack.push(component.to_owned());
        }
    }
}
