//! SHA-256 of a stream, in hex. A file is never held in memory just to be hashed.

use std::io::{self, Read, Write};

use sha2::{Digest, Sha256};

const BUFFER_SIZE: usize = 32 * 1024;

pub(crate) fn sha256(source: impl Read) -> io::Result<String> {
    copy_and_hash(source, io::sink())
}

/// Copies a stream, and fails if what was copied does not have the expected hash.
pub(super) fn copy_verified(
    source: impl Read,
    destination: impl Write,
    expected_hash: &str,
) -> io::Result<()> {
    if copy_and_hash(source, destination)? != expected_hash {
        return Err(io::Error::other(
            "its source changed while it was copied, or is damaged",
        ));
    }
    Ok(())
}

fn copy_and_hash(mut source: impl Read, mut destination: impl Write) -> io::Result<String> {
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; BUFFER_SIZE];
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            return Ok(hex::encode(hasher.finalize()));
        }
        hasher.update(&buffer[..length]);
        destination.write_all(&buffer[..length])?;
    }
}
