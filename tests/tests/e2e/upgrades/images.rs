//! Images that are put together by hand, because `kubectl mco release new` makes only good ones.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use mco_tests::{Registry, Reply};
use serde_json::json;
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

pub(super) fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The part of an image's name that follows the `@`.
pub(super) fn digest_of(image: &str) -> &str {
    let (_, digest) = image.split_once('@').unwrap();
    digest
}

/// Has the registry serve these bytes under their digest, and returns the digest.
pub(super) fn serve_blob(registry: &Registry, bytes: impl Into<Vec<u8>>) -> String {
    let bytes = bytes.into();
    let digest = format!("sha256:{}", sha256_hex(&bytes));
    registry.serve(&digest, Reply::Whole(bytes.into()));
    digest
}

/// The name of the image that has this digest in the registry.
pub(super) fn image_name(registry: &Registry, digest: &str) -> String {
    format!("{}/release@{digest}", registry.address())
}

/// Serves an image whose manifest lists one layer, which need not exist or have this size.
pub(super) fn image_with_layer(registry: &Registry, digest: &str, size: usize) -> String {
    let manifest = json!({"schemaVersion": 2, "layers": [{"digest": digest, "size": size}]});
    image_name(registry, &serve_blob(registry, manifest.to_string()))
}

/// Serves an image that holds only one file, which is full of zeros.
pub(super) fn image_with_file(registry: &Registry, path: &str, size: u64) -> String {
    let mut header = header_for(path);
    header.set_entry_type(EntryType::Regular);
    image_with_entry(registry, header, size)
}

/// Serves an image that holds only one symbolic link.
pub(super) fn image_with_link(registry: &Registry, path: &str, target: &str) -> String {
    let mut header = header_for(path);
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(EntryType::Symlink);
    image_with_entry(registry, header, 0)
}

/// The path is copied in as bytes, because `Header::set_path` refuses one that has `..` in it.
fn header_for(path: &str) -> Header {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header
}

fn image_with_entry(registry: &Registry, mut header: Header, size: u64) -> String {
    /// A tar archive ends with two blocks of zeros.
    const END_OF_ARCHIVE: u64 = 1024;

    header.set_size(size);
    header.set_cksum();
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(header.as_bytes()).unwrap();
    io::copy(&mut io::repeat(0).take(size + END_OF_ARCHIVE), &mut gzip).unwrap();

    let layer = gzip.finish().unwrap();
    let layer_size = layer.len();
    image_with_layer(registry, &serve_blob(registry, layer), layer_size)
}
