//! Turns a resource into bytes: decodes it, inflates it and verifies its hash, within size limits.

use std::io::{self, BufReader, Read, Write};

use flate2::bufread::MultiGzDecoder;
use sha2::{Digest, Sha256, Sha512};

use super::data_url::{self, DataUrlError};
use super::list::text;
use super::resource::Resource;

const MIB: u64 = 1024 * 1024;

/// The most that one file may inflate to.
const FILE_LIMIT: u64 = 64 * MIB;

/// The most that all files of a config together may inflate to.
pub(crate) const CONFIG_LIMIT: u64 = 256 * MIB;

const BUFFER_SIZE: usize = 32 * 1024;

/// Why a resource gives no bytes, or the wrong ones.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ContentsError {
    #[error(transparent)]
    Source(#[from] DataUrlError),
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

impl ContentsError {
    /// The field of the resource that is at fault.
    pub(crate) fn field(&self) -> &'static str {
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
                "write sha256-<output of sha256sum FILE> for the uncompressed file, \
                 or remove verification"
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Compression {
    None,
    Gzip,
}

impl Compression {
    pub(crate) fn of(resource: &Resource) -> Result<Self, ContentsError> {
        match text(&resource.compression) {
            "" => Ok(Self::None),
            "gzip" => Ok(Self::Gzip),
            _ => Err(ContentsError::UnknownCompression),
        }
    }
}

/// Streams the decoded, inflated contents to `sink`, and returns their size.
pub(crate) fn copy(
    source: &str,
    compression: Compression,
    sink: &mut impl Write,
) -> Result<u64, ContentsError> {
    let decoded = if source.is_empty() {
        Vec::new()
    } else {
        data_url::decode(source)?
    };
    let inflated: &mut dyn Read = match compression {
        Compression::Gzip => &mut MultiGzDecoder::new(decoded.as_slice()),
        Compression::None => &mut decoded.as_slice(),
    };

    // One byte past the limit proves that the file is too large, without inflating all of it.
    let mut limited = BufReader::with_capacity(BUFFER_SIZE, inflated.take(FILE_LIMIT + 1));
    match io::copy(&mut limited, sink) {
        Ok(size) if size > FILE_LIMIT => Err(ContentsError::TooLarge),
        Ok(size) => Ok(size),
        // The sinks are all in memory, so only inflating can fail.
        Err(_) => Err(ContentsError::Gzip),
    }
}

/// Checks that a resource decodes and matches its hash, and returns the size of its contents.
pub(crate) fn verify(resource: &Resource) -> Result<u64, ContentsError> {
    let source = text(&resource.source);
    let compression = Compression::of(resource)?;
    let Some(hash) = &resource.verification.hash else {
        return copy(source, compression, &mut io::sink());
    };

    match hash.split_once('-') {
        Some(("sha256", expected)) => verify_hash::<Sha256>(source, compression, expected),
        Some(("sha512", expected)) => verify_hash::<Sha512>(source, compression, expected),
        _ => Err(ContentsError::HashFormat),
    }
}

fn verify_hash<Hasher: Digest + Write>(
    source: &str,
    compression: Compression,
    expected_hex: &str,
) -> Result<u64, ContentsError> {
    let Ok(expected) = hex::decode(expected_hex) else {
        return Err(ContentsError::HashFormat);
    };
    if expected.len() != <Hasher as Digest>::output_size() {
        return Err(ContentsError::HashFormat);
    }

    let mut hasher = Hasher::new();
    let size = copy(source, compression, &mut hasher)?;
    if hasher.finalize()[..] != expected[..] {
        return Err(ContentsError::HashMismatch);
    }
    Ok(size)
}
