//! The repository's examples as one text, which the tests save in other forms.

use std::fs;

use crate::support::examples;

/// Renders the pool `infra`, which takes every example's MachineConfig. A path must follow.
pub(super) const RENDER_INFRA: &str = "render --pool infra -o json -f";

/// The files directly in the examples folder, as one stream of YAML documents.
pub(super) fn examples_as_yaml() -> String {
    let mut paths = Vec::new();
    for entry in fs::read_dir(examples()).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            paths.push(path);
        }
    }
    paths.sort();

    let mut texts = Vec::new();
    for path in paths {
        texts.push(fs::read_to_string(path).unwrap());
    }
    texts.join("---\n")
}

/// Encodes text as UTF-16. `to_bytes` chooses the byte order, and no byte order mark is added.
pub(super) fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(to_bytes).collect()
}
