//! Paths on the host. A canonical one is absolute, and has no link, `.` or `..` above its last part.

use anyhow::{bail, ensure};

use super::{Kind, Object};

/// As in Linux.
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Last {
    Follow,
    Keep,
}

/// The directory and the name.
pub(crate) fn split(path: &str) -> (&str, &str) {
    match path.rsplit_once('/') {
        Some(("", "")) | None => ("/", "."),
        Some(("", name)) => ("/", name),
        Some(parts) => parts,
    }
}

pub(crate) fn join(directory: &str, name: &str) -> String {
    format!("{}/{name}", directory.trim_end_matches('/'))
}

/// The directories above a path, from the top and without the root.
pub(crate) fn ancestors(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/')
        .map(|(end, _)| &path[..end])
        .filter(|above| !above.is_empty())
}

/// Makes a path canonical as a chroot would, so that no link leads out of the root. What is missing counts as a directory.
pub(crate) fn resolve(
    path: &str,
    last: Last,
    mut look: impl FnMut(&str) -> anyhow::Result<Option<Object>>,
) -> anyhow::Result<String> {
    let reversed = |path: &str| {
        path.rsplit('/')
            .filter(|part| !["", "."].contains(part))
            .map(str::to_owned)
            .collect()
    };
    let (mut rest, mut here, mut links): (Vec<_>, _, _) = (reversed(path), "/".to_owned(), 0);
    while let Some(part) = rest.pop() {
        let next = if part == ".." {
            split(&here).0.to_owned()
        } else {
            join(&here, &part)
        };
        match if rest.is_empty() && last == Last::Keep {
            None
        } else {
            look(&next)?
        } {
            Some(Object {
                kind: Kind::Symlink { target },
                uid,
                ..
            }) => {
                // Otherwise a user could aim ~/.ssh at a directory of root's, and have us write there.
                ensure!(
                    uid == 0,
                    "{path:?} leads through the link {next:?}, which root does not own; remove that link"
                );
                links += 1;
                ensure!(
                    links <= MOST_LINKS,
                    "{path:?} leads into a loop of links at {next:?}; mend those links"
                );
                here.truncate(if target.starts_with('/') {
                    1
                } else {
                    here.len()
                });
                rest.extend::<Vec<_>>(reversed(&target));
            }
            Some(found) if !found.is_directory() && !rest.is_empty() => {
                bail!(
                    "{path:?} lies below {next:?}, which is a {}; choose another path",
                    found.kind.noun()
                )
            }
            _ => here = next,
        }
    }
    Ok(here)
}
