//! Reads the local files that go into a MachineConfig.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, ensure};
use mco_manifests::decode_text;

const MAX_FILE_BYTES: u64 = 64 << 20;
const OWNER_MAY_EXECUTE: u32 = 0o100;
const OTHERS_MAY_READ: u32 = 0o004;

pub(super) fn read_bytes(path: &Path) -> anyhow::Result<Vec<u8>> {
    // One byte more than the limit is enough to show that a file is too large.
    let bytes = read_at_most(path, MAX_FILE_BYTES + 1)
        .with_context(|| format!("check the path {path:?}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "{path:?} is larger than 64 MiB; ship it in the OS image or a container image"
    );
    Ok(bytes)
}

fn read_at_most(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Reads a file that must be text, such as a unit. A Windows editor's byte order mark and line ends
/// are removed, because they would break the file on a node.
pub(super) fn read_text(path: &Path) -> anyhow::Result<String> {
    let text = decode_text(&read_bytes(path)?).with_context(|| format!("{path:?}"))?;
    Ok(text.replace("\r\n", "\n"))
}

/// The mode that a local file gets on a node. Only two facts are taken from the local mode, because
/// its other bits depend on who checked the file out.
pub(super) fn mode_on_node(path: &Path) -> io::Result<u32> {
    let metadata = path.metadata()?;
    let local_mode = local_mode(&metadata);

    // The mode of a pipe, as from <(command), does not show whether its contents are a program.
    let is_executable = local_mode & OWNER_MAY_EXECUTE != 0 && metadata.is_file();
    let is_private = local_mode & OTHERS_MAY_READ == 0;

    let mode = if is_executable { 0o755 } else { 0o644 };
    if is_private {
        Ok(mode & 0o700)
    } else {
        Ok(mode)
    }
}

#[cfg(unix)]
fn local_mode(metadata: &Metadata) -> u32 {
    use std::os::unix::fs::PermissionsExt;

    metadata.permissions().mode()
}

#[cfg(not(unix))]
fn local_mode(_metadata: &Metadata) -> u32 {
    0o644
}

pub(super) fn file_name(path: &Path) -> anyhow::Result<&str> {
    let name = path.file_name().unwrap_or_default();
    path_as_str(Path::new(name))
}

pub(super) fn path_as_str(path: &Path) -> anyhow::Result<&str> {
    path.to_str()
        .with_context(|| format!("{path:?} is not UTF-8; rename it"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_not_text_is_refused_with_the_cause_and_the_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let utf16_without_mark = b"[\0U\0n\0i\0t\0]\0";
        std::fs::write(&file, utf16_without_mark).unwrap();

        let error = read_text(file.path()).unwrap_err();

        let expected = format!("{:?}: line 1 has a NUL character", file.path());
        assert!(format!("{error:#}").starts_with(&expected), "{error:#}");
    }
}
