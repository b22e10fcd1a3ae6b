//! A path whose directory is held open.
//!
//! Between checking a path and using it, another process could replace a directory above it with a
//! link. A path that starts from an open descriptor is not affected by that.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use rustix::fs::OFlags;
use rustix::io::Errno;

/// The most bytes that Linux allows for one extended attribute, and for the list of their names.
const MAX_ATTRIBUTE_SIZE: usize = 64 * 1024;

/// A name in an open directory. There need not be anything with that name.
pub(crate) struct PinnedPath {
    pub(super) directory: File,
    pub(super) name: String,
}

impl PinnedPath {
    /// A path that any system call accepts. It is valid only while `self` lives.
    pub(crate) fn path(&self) -> PathBuf {
        self.sibling(&self.name)
    }

    /// Like [`Self::path`], but for another name in the same directory.
    pub(super) fn sibling(&self, name: &str) -> PathBuf {
        format!("/proc/self/fd/{}/{name}", self.directory.as_raw_fd()).into()
    }

    /// The metadata of what is there, without following a link.
    pub(super) fn metadata(&self) -> io::Result<Option<Metadata>> {
        none_if_absent(fs::symlink_metadata(self.path()))
    }

    /// Opens the path for reading, without following a link or waiting on a pipe.
    pub(super) fn open(&self) -> io::Result<File> {
        File::options()
            .read(true)
            .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32)
            .open(self.path())
    }

    /// The extended attributes that a copy can have too, with their values in hex.
    pub(super) fn attributes(&self) -> io::Result<BTreeMap<String, String>> {
        let mut buffer = vec![0; MAX_ATTRIBUTE_SIZE];
        let length = match rustix::fs::llistxattr(self.path(), &mut buffer[..]) {
            Ok(length) => length,
            Err(Errno::NOTSUP) => 0,
            Err(error) => return Err(error.into()),
        };
        let names = String::from_utf8_lossy(&buffer[..length]).into_owned();

        let mut attributes = BTreeMap::new();
        for name in names.split_terminator('\0') {
            // These attributes belong to the file system or to one inode, and cannot be copied.
            if name.starts_with("trusted.") || name == "security.evm" {
                continue;
            }
            let length = rustix::fs::lgetxattr(self.path(), name, &mut buffer[..])?;
            attributes.insert(name.to_owned(), hex::encode(&buffer[..length]));
        }
        Ok(attributes)
    }
}

/// Turns the errors that mean "there is nothing at this path" into `None`.
pub(super) fn none_if_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if means_absent(&error) => Ok(None),
        Err(error) => Err(error),
    }
}

fn means_absent(error: &io::Error) -> bool {
    // A look-up that may not follow links reports a link on the way as `ELOOP`.
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
        || Errno::from_io_error(error) == Some(Errno::LOOP)
}
