//! Warns if a configuration file of the container runtime does not parse. The runtime would not
//! start with it.
//!
//! The messages give a line, and never the parser's words, which could quote a secret.

use serde::de::IgnoredAny;

use crate::ignition::contents::{self, Compression};
use crate::ignition::{Entry, File, Storage, text};
use crate::report::Report;

const TOML_FILES: [&str; 4] = [
    "/etc/containerd/config.toml",
    "/etc/containers/registries.conf",
    "/etc/containers/storage.conf",
    "/etc/crio/crio.conf",
];
const JSON_FILES: [&str; 1] = ["/etc/containers/policy.json"];

/// A larger file is not parsed. No such file needs to be, and parsing would take long.
const MAX_CHECKED_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
enum Syntax {
    Toml,
    Json,
}

pub(super) fn check(storage: &Storage, report: &mut Report) {
    for entry in storage.located_entries() {
        if let Entry::File(file) = entry.item
            && let Some(syntax) = Syntax::of(entry.path())
            && let Some(bytes) = contents_of(file)
            && let Some(line) = syntax.line_of_first_mistake(&bytes)
        {
            report.warn(
                &entry.field("contents"),
                format!(
                    "the file is not valid {syntax}, so the container runtime would fail on it"
                ),
                format!("correct line {line} of the file's contents"),
            );
        }
    }
}

impl Syntax {
    fn of(path: &str) -> Option<Self> {
        let is_toml_dropin = path.starts_with("/etc/crio/crio.conf.d/")
            || (path.starts_with("/etc/containers/registries.conf.d/") && path.ends_with(".conf"))
            || (path.starts_with("/etc/containerd/") && path.ends_with("/hosts.toml"));
        if is_toml_dropin || TOML_FILES.contains(&path) {
            Some(Self::Toml)
        } else if JSON_FILES.contains(&path) {
            Some(Self::Json)
        } else {
            None
        }
    }

    fn line_of_first_mistake(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Json => Some(
                serde_json::from_slice::<IgnoredAny>(bytes)
                    .err()?
                    .line()
                    .max(1),
            ),
            Self::Toml => {
                let error = toml::from_slice::<IgnoredAny>(bytes).err()?;
                let offset = error.span().unwrap_or_default().start;
                let before = bytes.iter().take(offset);
                Some(before.filter(|byte| **byte == b'\n').count() + 1)
            }
        }
    }
}

/// Returns `None` if the file has no contents, faulty ones or very large ones.
fn contents_of(file: &File) -> Option<Vec<u8>> {
    file.contents.source.as_ref()?;
    let compression = Compression::of(&file.contents).ok()?;

    // Writing fails once the buffer is full.
    let mut buffer = vec![0; MAX_CHECKED_BYTES];
    let source = text(&file.contents.source);
    let size = contents::copy(source, compression, &mut buffer.as_mut_slice()).ok()?;
    buffer.truncate(size as usize);
    Some(buffer)
}
