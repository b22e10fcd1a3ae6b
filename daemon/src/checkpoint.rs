//! Checkpoints, which follow each change that the daemon makes on the host or in the API server.
//!
//! The daemon must recover from a crash at any point. The crash tests prove that by killing a
//! debug build at each checkpoint in turn. A checkpoint saves nothing, and recovery relies on the
//! journal alone.

use std::fmt::Display;

/// Logs a step that has just been taken.
///
/// A debug build kills itself after as many steps as `MCO_CRASH_AFTER` says. If
/// `MCO_CRASH_LOG` names a file, it does so after each step that this file does not list yet.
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

    let is_at_limit =
        std::env::var("MCO_CRASH_AFTER").is_ok_and(|limit| limit.parse() == Ok(steps_taken));
    if is_at_limit || is_first_of_its_kind(&format!("{step}\n")) {
        tracing::warn!("crashing after: {step}");
        let _ = kill_process(getpid(), Signal::KILL);
    }
}

/// Adds a line to the file in `MCO_CRASH_LOG`. Returns whether the file did not have it.
#[cfg(debug_assertions)]
fn is_first_of_its_kind(line: &str) -> bool {
    let Some(path) = std::env::var_os("MCO_CRASH_LOG") else {
        return false;
    };
    let log = std::fs::read_to_string(&path).unwrap_or_default();
    !log.contains(line) && std::fs::write(&path, log + line).is_ok()
}
