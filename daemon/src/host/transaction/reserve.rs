//! The reserve: a file that takes up disk space during an update, and is removed to make room for
//! an undo. Without it, a disk that filled up could leave the host half updated.

use std::fs::File;
use std::io::{self, ErrorKind};

use rustix::fs::FallocateFlags;

use crate::host::handle::Host;
use crate::host::state::State;
use crate::rootfs::FsObject;

const RESERVE_FILE: &str = "reserve";

/// Extra bytes beyond what has been counted.
const MARGIN: u64 = 32 * 1024;

/// Reserves space for restoring `undo_bytes` of files, and for writing the state twice.
pub(in crate::host) fn create(host: &Host, state: &State, undo_bytes: u64) -> anyhow::Result<()> {
    let state_bytes = state.to_json()?.len() as u64;
    let size = undo_bytes + 2 * state_bytes + MARGIN;

    let path = host.state_path(RESERVE_FILE);
    // Writing does not look at the hash, so it is left empty.
    let object = FsObject::file(0o600, String::new());
    host.root
        .write_with(&path, &object, |file| allocate(file, size))
}

pub(in crate::host) fn remove(host: &Host) -> anyhow::Result<()> {
    host.root.remove(&host.state_path(RESERVE_FILE))
}

/// On a file system that cannot allocate ahead, the update goes on with an empty reserve.
fn allocate(file: &File, size: u64) -> io::Result<()> {
    let allocated = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, size);
    match allocated.map_err(io::Error::from) {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(()),
        result => result,
    }
}
