//! Limits how much the tar reader may read for the headers of one entry.
//!
//! The tar reader holds a long file name in memory whole, and sets no limit on it. Without a quota,
//! a small compressed layer could use up all memory.

use std::cell::Cell;
use std::io::{self, Read};

pub(super) const MAX_HEADER_BYTES: u64 = 1 << 20;

/// A reader that fails once its quota is used up.
pub(super) struct QuotaReader<'a, R> {
    inner: R,
    /// The tar reader owns this reader, so the caller renews the quota through a shared cell.
    remaining_bytes: &'a Cell<u64>,
}

impl<'a, R> QuotaReader<'a, R> {
    pub(super) fn new(inner: R, remaining_bytes: &'a Cell<u64>) -> Self {
        Self {
            inner,
            remaining_bytes,
        }
    }
}

impl<R: Read> Read for QuotaReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes_read = self.inner.read(buffer)?;
        let Some(remaining) = self.remaining_bytes.get().checked_sub(bytes_read as u64) else {
            return Err(io::Error::other("an entry's header is larger than 1 MiB"));
        };
        self.remaining_bytes.set(remaining);
        Ok(bytes_read)
    }
}
