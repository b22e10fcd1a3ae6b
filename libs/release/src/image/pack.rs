//! Packs the files of a release into a layer.
//!
//! The archive records no time and no user, so the same files always give the same digest.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

use super::digest::Digest;
use crate::contents::Contents;

/// A layer that is ready to upload.
pub(crate) struct PackedLayer {
    /// The tar archive, compressed with gzip.
    pub(crate) compressed: Vec<u8>,
    /// The digest of the archive before compression, by which an image's config names the layer.
    pub(crate) diff_id: Digest,
}

pub(crate) fn pack_layer(contents: &Contents) -> io::Result<PackedLayer> {
    let archive = build_archive(contents)?;

    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(&archive)?;
    Ok(PackedLayer {
        compressed: encoder.finish()?,
        diff_id: Digest::of(&archive),
    })
}

fn build_archive(contents: &Contents) -> io::Result<Vec<u8>> {
    let mut builder = Builder::new(Vec::new());
    for folder in Contents::FOLDERS {
        let mut header = root_owned_header(EntryType::Directory, 0o755, 0);
        builder.append_data(&mut header, folder, io::empty())?;
    }
    for (path, bytes) in contents.iter() {
        let mut header = root_owned_header(EntryType::Regular, 0o644, bytes.len() as u64);
        builder.append_data(&mut header, path, bytes)?;
    }
    builder.into_inner()
}

fn root_owned_header(entry_type: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(entry_type);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}
