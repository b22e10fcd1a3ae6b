//! Turns a resource (a source, perhaps compressed, perhaps with a hash) into bytes, within the size limits.

use std::io::{self, Read, Write};

use flate2::bufread::MultiGzDecoder;
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};

use super::data_url;
use crate::tree::text;

/// The most that one file may inflate to.
const FILE_LIMIT: u64 = 64 << 20;
/// The most that all files of a config may inflate to.
pub(crate) const CONFIG_LIMIT: u64 = 256 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Source(#[from] data_url::Error),
    #[error("the compression is neither gzip nor empty")]
    UnknownCompression,
    #[error("compression is gzip, but the contents are not valid gzip")]
    Gzip,
    #[error("the contents come to more than 64 MiB")]
    TooLarge,
    #[error("the hash is not sha256- with 64 hex digits, or sha512- with 128")]
    HashFormat,
    #[error("the hash does not match the contents")]
    HashMismatch,
}

impl Error {
    /// The key of the resource that is at fault.
    pub(crate) fn key(&self) -> &'static str {
        match self {
            Self::Source(_) | Self::TooLarge => "source",
            Self::UnknownCompression | Self::Gzip => "compression",
            Self::HashFormat | Self::HashMismatch => "verification",
        }
    }

    pub(crate) fn remedy(&self) -> &'static str {
        match self {
            Self::Source(error) => error.remedy(),
            Self::UnknownCompression => "write gzip, or remove it",
            Self::Gzip => "remove compression, or encode the output of gzip -c FILE",
            Self::TooLarge => "ship a file of this size in the OS image or a container image",
            Self::HashFormat | Self::HashMismatch => {
                "write sha256-<output of sha256sum FILE> for the uncompressed file, or remove verification"
            }
        }
    }
}

/// Streams the decoded, inflated contents to `sink`, and returns their size.
pub(crate) fn copy(source: &str, gzip: bool, sink: &mut impl Write) -> Result<u64, Error> {
    let stored = if source.is_empty() {
        Vec::new()
    } else {
        data_url::decode(source)?
    };
    let reader: &mut dyn Read = if gzip {
        &mut MultiGzDecoder::new(&stored[..])
    } else {
        &mut &stored[..]
    };
    let mut limited = io::BufReader::with_capacity(32 << 10, reader.take(FILE_LIMIT + 1));
    match io::copy(&mut limited, sink) {
        Ok(size) if size > FILE_LIMIT => Err(Error::TooLarge),
        Ok(size) => Ok(size),
        Err(_) => Err(Error::Gzip),
    }
}

pub(crate) fn is_gzip(resource: &Value) -> Result<bool, Error> {
    match text(&resource["compression"]) {
        "" => Ok(false),
        "gzip" => Ok(true),
        _ => Err(Error::UnknownCompression),
    }
}

/// Checks that a resource decodes and matches its hash, and returns its size.
pub(crate) fn verify(resource: &Value) -> Result<u64, Error> {
    let (source, gzip) = (text(&resource["source"]), is_gzip(resource)?);
    match resource["verification"]["hash"]
        .as_str()
        .map(|hash| hash.split_once('-'))
    {
        None => copy(source, gzip, &mut io::sink()),
        Some(Some(("sha256", sum))) => verify_with::<Sha256>(source, gzip, sum),
        Some(Some(("sha512", sum))) => verify_with::<Sha512>(source, gzip, sum),
        Some(_) => Err(Error::HashFormat),
    }
}

fn verify_with<Hash: Digest + Write>(source: &str, gzip: bool, sum: &str) -> Result<u64, Error> {
    let expected = hex::decode(sum)
        .ok()
        .filter(|sum| sum.len() == <Hash as Digest>::output_size());
    let expected = expected.ok_or(Error::HashFormat)?;
    let mut hash = Hash::new();
    let size = copy(source, gzip, &mut hash)?;
    if hash.finalize()[..] == expected[..] {
        Ok(size)
    } else {
        Err(Error::HashMismatch)
    }
}
