//! A small async runtime for blocking code.
//!
//! Work on the host blocks, so it has a thread of its own. Two things that it needs have async
//! interfaces: D-Bus, and waiting for a child process with a timeout.

use tokio::runtime::{Builder, Runtime};

/// Creates a runtime that runs its tasks on the thread that calls `block_on`.
pub(crate) fn current_thread() -> std::io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}
