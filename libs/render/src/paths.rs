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
