//! Paths on a node, handled as text because the renderer never looks at a filesystem.

/// `path` without `.`, `..`, repeated slashes or a trailing slash. A relative path is read from
/// the root.
pub(crate) fn shortest_path(path: &str) -> String {
    let mut components = Vec::new();
    for component in path.split('/') {
        match component {
            "" | "." => {}
            ".." => {
                components.pop();
            }
            _ => components.push(component),
        }
    }
    format!("/{}", components.join("/"))
}

/// Whether `path` is `directory`, or lies below it.
pub(crate) fn is_at_or_below(path: &str, directory: &str) -> bool {
    path.strip_prefix(directory)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Where a link at `path` points. A relative target is read from the directory that holds the link.
pub(crate) fn link_destination(path: &str, target: &str) -> String {
    if target.starts_with('/') {
        shortest_path(target)
    } else {
        shortest_path(&format!("{path}/../{target}"))
    }
}
