//! Checkpoints, which follow each change that the daemon makes on the host or in the API server.
//!
//! The daemon must recover from a crash at any point. The crash tests prove that by killing a
//! debug build at each checkpoint in turn. A checkpoint saves nothing, and recovery relies on the
//! journal alone.

use std::fmt::Display;

/// Logs a step that has just been taken.
///
/// A debug build kills itself after as many steps as `MCO_CRASH_AFTER` says.
pub(crate) fn checkpoint(step: impl Display) {
    tracing::debug!("{step}");
    #[cfg(debug_assertions)]
    crash_if_requested(step);
}

#[cfg(debug_assertions)]
fn crash_if_requested(step: impl Display) {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use rustix::process::{Signal, getpid, kill_process};

    static STEPS_TAKEN: AtomicUsize = AtomicUsize::new(0);
    let steps_taken = STEPS_TAKEN.fetch_add(1, Ordering::Relaxed) + 1;

    if let Ok(limit) = std::env::var("MCO_CRASH_AFTER")
        && limit.parse() == Ok(steps_taken)
    {
        tracing::warn!("crashing after: {step}");
        let _ = kill_process(getpid(), Signal::KILL);
    }
}
