//! Applies one layer of an image to the files from the layers below it.
//!
//! Only the files of the release are kept, and the rest of the image is read and dropped. A layer
//! is untrusted input, so a path or a link that tries to lead elsewhere is refused.

mod quota;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use tar::{Archive, Entry, EntryType};

use self::quota::{MAX_HEADER_BYTES, QuotaReader};
use crate::contents::Contents;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

/// An entry named `.wh.NAME` is a whiteout: it deletes `NAME` from the lower layers.
const WHITEOUT_PREFIX: &str = ".wh.";
/// This whiteout deletes everything that the lower layers have in its folder.
const OPAQUE_WHITEOUT: &str = ".wh..wh..opq";

const MAX_LINKS: usize = 100_000;
const REMEDY: &str = "build the image again without it";

/// Unpacks a tar archive, plain or compressed with gzip, into `contents`.
pub(crate) fn unpack_layer(layer: impl Read, contents: &mut Contents) -> anyhow::Result<()> {
    let mut layer = BufReader::new(layer);
    let first_bytes = layer.fill_buf()?;
    if first_bytes.starts_with(&GZIP_MAGIC) {
        unpack_archive(MultiGzDecoder::new(layer), contents)
    } else if first_bytes.starts_with(&ZSTD_MAGIC) {
        bail!("it is compressed with zstd; push the image again with gzip")
    } else {
        unpack_archive(layer, contents)
    }
}

fn unpack_archive(tar: impl Read, contents: &mut Contents) -> anyhow::Result<()> {
    let quota = Cell::new(MAX_HEADER_BYTES);
    let mut archive = Archive::new(QuotaReader::new(tar, &quota));
    let mut unpacker = Unpacker::new(contents);

    for entry in archive.entries()? {
        let mut entry = entry.context("it is not a tar archive")?;
        quota.set(entry.size().saturating_add(MAX_HEADER_BYTES));
        unpacker.apply(&mut entry)?;

        // Drain the entry, so that its data does not count against the next entry's headers.
        io::copy(&mut entry, &mut io::sink())?;
        quota.set(MAX_HEADER_BYTES);
    }
    unpacker.copy_link_targets()
}

/// The state of unpacking one layer. All its paths start at the image's root.
struct Unpacker<'a> {
    contents: &'a mut Contents,
    /// The files that this layer has added. A whiteout deletes only from the lower layers.
    added_files: BTreeSet<String>,
    /// All the symbolic links of this layer. No entry may lie below one of them.
    symlinks: BTreeSet<String>,
    /// The release's files that are links, symbolic or hard.
    release_links: Vec<Link>,
}

struct Link {
    path: String,
    target: String,
}

impl<'a> Unpacker<'a> {
    fn new(contents: &'a mut Contents) -> Self {
        Self {
            contents,
            added_files: BTreeSet::new(),
            symlinks: BTreeSet::new(),
            release_links: Vec::new(),
        }
    }

    fn apply(&mut self, entry: &mut Entry<'_, impl Read>) -> anyhow::Result<()> {
        let path = path_of(entry)?;
        self.ensure_not_below_symlink(&path)?;

        let entry_type = entry.header().entry_type();
        if let Some(deleted_path) = whiteout_target(&path) {
            self.delete_from_lower_layers(&deleted_path);
        } else if matches!(entry_type, EntryType::Symlink | EntryType::Link) {
            self.add_link(path, entry)?;
        } else if Contents::is_release_file(&path) && !entry_type.is_dir() {
            self.add_file(path, entry)?;
        }
        Ok(())
    }

    fn ensure_not_below_symlink(&self, path: &str) -> anyhow::Result<()> {
        for (slash_index, _) in path.match_indices('/') {
            let ancestor = &path[..slash_index];
            ensure!(
                !self.symlinks.contains(ancestor),
                "{path:?} would be written through the link {ancestor:?}; {REMEDY}"
            );
        }
        Ok(())
    }

    /// Deletes a file, or everything in a folder.
    fn delete_from_lower_layers(&mut self, deleted_path: &str) {
        self.contents.retain(|path| {
            self.added_files.contains(path) || !Path::new(path).starts_with(deleted_path)
        });
    }

    fn add_link(&mut self, path: String, entry: &Entry<'_, impl Read>) -> anyhow::Result<()> {
        let is_symlink = entry.header().entry_type() == EntryType::Symlink;
        let target_bytes = entry.link_name_bytes().unwrap_or_default();
        let written_target = String::from_utf8_lossy(&target_bytes);

        // A symbolic link is relative to its own folder, and a hard link to the image's root.
        let base_folder = if is_symlink { folder_of(&path) } else { "" };
        let target = match resolve(base_folder, &written_target) {
            Some(target) if is_allowed_link(&path, &target) => target,
            _ => {
                bail!("the link {path:?} leads out of the release, to {written_target:?}; {REMEDY}")
            }
        };

        if is_symlink {
            self.symlinks.insert(path.clone());
        }
        if Contents::is_release_file(&path) {
            self.release_links.push(Link { path, target });
        }
        ensure!(
            self.symlinks.len() + self.release_links.len() <= MAX_LINKS,
            "it has over {MAX_LINKS} links"
        );
        Ok(())
    }

    fn add_file(&mut self, path: String, entry: &mut Entry<'_, impl Read>) -> anyhow::Result<()> {
        ensure!(
            entry.header().entry_type().is_file(),
            "{path:?} is not a plain file; {REMEDY}"
        );
        // Check the size first, so that a huge file is never held in memory.
        self.contents.ensure_room_for(entry.size())?;

        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() as u64 == entry.size(),
            "it ends in the middle of {path:?}"
        );

        self.contents.insert(&path, bytes)?;
        self.added_files.insert(path);
        Ok(())
    }

    /// Turns each link of the release into a copy of its target. This is the last step, because a
    /// link can come before its target in the archive.
    fn copy_link_targets(self) -> anyhow::Result<()> {
        for Link { path, target } in self.release_links {
            let Some(bytes) = self.contents.get(&target) else {
                bail!("the link {path:?} leads to no file; {REMEDY}");
            };
            self.contents.insert(&path, bytes.to_vec())?;
        }
        Ok(())
    }
}

/// The path of an entry, without a leading `/` or `./`.
fn path_of(entry: &Entry<'_, impl Read>) -> anyhow::Result<String> {
    let path_bytes = entry.path_bytes();
    let written_path = String::from_utf8_lossy(&path_bytes);
    let has_parent_component = written_path.split('/').any(|component| component == "..");
    match resolve("", &written_path) {
        Some(path) if !has_parent_component => Ok(path),
        _ => bail!("the path {written_path:?} has \"..\" in it; {REMEDY}"),
    }
}

/// If the entry at `path` is a whiteout, returns the path that it deletes.
fn whiteout_target(path: &str) -> Option<String> {
    let file_name = path.rsplit('/').next().unwrap_or(path);
    if file_name == OPAQUE_WHITEOUT {
        return Some(folder_of(path).to_owned());
    }
    let deleted_name = file_name.strip_prefix(WHITEOUT_PREFIX)?;
    Some(resolve(folder_of(path), deleted_name).unwrap_or_default())
}

/// A file of the release may link only to another one, and the release's folders may not be links.
/// We never follow the links in the rest of the image, so those may lead anywhere inside it.
fn is_allowed_link(path: &str, target: &str) -> bool {
    if Contents::is_release_file(path) {
        Contents::is_release_file(target)
    } else {
        !Contents::FOLDERS.contains(&path)
    }
}

fn folder_of(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((folder, _file_name)) => folder,
        None => "",
    }
}

/// Resolves `path` against `folder`. Returns `None` if the path climbs above the image's root.
fn resolve(folder: &str, path: &str) -> Option<String> {
    let joined = if path.starts_with('/') {
        path.to_owned()
    } else {
        format!("{folder}/{path}")
    };

    let mut components = Vec::new();
    for component in joined.split('/') {
        match component {
            "" | "." => {}
            ".." => {
                components.pop()?;
            }
            name => components.push(name),
        }
    }
    Some(components.join("/"))
}
