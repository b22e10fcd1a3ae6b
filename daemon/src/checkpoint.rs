//! The points between which the daemon changes something, on the host or in the API server.

use std::fmt::Display;

/// Logs a step that has just been taken.
///
/// A debug build kills itself after as many steps as `MCO_CRASH_AFTER` says, so that a test can try every one.
pub(crate) fn checkpoint(step: impl Display) {
    tracing::debug!("{step}");
    #[cfg(debug_assertions)]
    {
        use std::sync::atomic::{AtomicUsize, Ordering};

        use rustix::process::{Signal, getpid, kill_process};

        static TAKEN: AtomicUsize = AtomicUsize::new(0);
        let taken = TAKEN.fetch_add(1, Ordering::Relaxed) + 1;
        if std::env::var("MCO_CRASH_AFTER").is_ok_and(|limit| limit.parse() == Ok(taken)) {
            tracing::warn!("crashing after: {step}");
            let _ = kill_process(getpid(), Signal::KILL);
        }
    }
}
