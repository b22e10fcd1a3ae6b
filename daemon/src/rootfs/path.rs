//! Taking absolute paths apart and putting them together, as text. Nothing here reads the disk.

const SHA256_DIGITS: usize = 64;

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

/// A path in quotes, for a message or a log. The content store names a file by the hash of its bytes,
/// which may be a secret, so such a name is left out.
pub(super) fn quoted(path: &str) -> String {
    let name = file_name(path);
    if name.len() == SHA256_DIGITS && name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return format!("a file in {:?}", parent(path));
    }
    format!("{path:?}")
}
