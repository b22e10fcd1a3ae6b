//! Taking absolute paths apart and putting them together, as text. Nothing here reads the disk.

/// The directory that holds a path. The root is its own parent.
pub(crate) fn parent(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some(("", _)) | None => "/",
        Some((directory, _)) => directory,
    }
}

/// The name of a path within its [`parent`]. For the root, that is `.`.
pub(crate) fn file_name(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some(("", "")) | None => ".",
        Some((_, name)) => name,
    }
}

pub(crate) fn join(directory: &str, name: &str) -> String {
    format!("{}/{name}", directory.trim_end_matches('/'))
}

/// The directories above a path, from the top down and without the root.
pub(crate) fn ancestors(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    path.match_indices('/')
        .map(|(slash, _)| &path[..slash])
        .filter(|ancestor| !ancestor.is_empty())
}
