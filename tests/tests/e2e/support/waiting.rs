//! Polling until something has happened.

use mco_tests::eventually;

/// Polls `check` until it returns a value. `what` completes the message "gave up waiting for".
pub(crate) async fn wait_for_some<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let outcome = eventually(what, async || Ok(check().await)).await;
    outcome.unwrap()
}

/// Polls `check` until it returns true. `what` completes the message "gave up waiting for".
pub(crate) async fn wait_until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    wait_for_some(what, async || if check().await { Some(()) } else { None }).await;
}
