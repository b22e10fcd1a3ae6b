//! Waiting for a condition, which tests do in place of sleeping.

use std::time::{Duration, Instant};

use anyhow::ensure;

/// This is far longer than any test needs. It only turns a hang into a failure.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(90);

// Polling takes processor time from the programs under test, so a long wait polls less often.
const SHORTEST_PAUSE: Duration = Duration::from_millis(40);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Calls `check` until it returns a value or an error. `what` completes "gave up waiting for".
pub async fn eventually<T>(
    what: &str,
    mut check: impl AsyncFnMut() -> anyhow::Result<Option<T>>,
) -> anyhow::Result<T> {
    let started = Instant::now();
    loop {
        if let Some(value) = check().await? {
            return Ok(value);
        }
        ensure!(started.elapsed() < TIMEOUT, "gave up waiting for {what}");

        let pause = (started.elapsed() / 8).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        tokio::time::sleep(pause).await;
    }
}
