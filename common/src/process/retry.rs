//! Repeats a request at start-up while the API server is busy or out of reach.

use std::time::{Duration, Instant};

use crate::api::error::ApiError;
use crate::backoff::Backoff;

/// After this long, the cause is more likely a wrong address or certificate than a passing fault.
/// The program then exits, which shows in its pod's status.
const PATIENCE: Duration = Duration::from_secs(60);

/// Repeats `request` until it succeeds, its error is a lasting one, or a minute has passed.
pub(super) async fn patiently<T>(
    request: impl AsyncFn() -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    retry_until(Instant::now() + PATIENCE, request).await
}

async fn retry_until<T>(
    deadline: Instant,
    request: impl AsyncFn() -> Result<T, ApiError>,
) -> Result<T, ApiError> {
    let mut backoff = Backoff::default();
    loop {
        match request().await {
            Err(error) if !error.is_lasting() && Instant::now() < deadline => {
                tracing::warn!("{error}");
                tokio::time::sleep(backoff.fail()).await;
            }
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// How often a request is sent if it is refused once with `code`, and then succeeds.
    async fn tries_after(code: u16, patience: Duration) -> u32 {
        let tries = Cell::new(0);
        let _ = retry_until(Instant::now() + patience, async || {
            tries.set(tries.get() + 1);
            if tries.get() > 1 {
                return Ok(());
            }
            Err(ApiError::Refused {
                action: "start".into(),
                code,
                message: String::new(),
            })
        })
        .await;
        tries.get()
    }

    #[tokio::test]
    async fn only_a_passing_error_is_retried_and_only_for_a_while() {
        assert_eq!(tries_after(429, PATIENCE).await, 2);
        assert_eq!(tries_after(403, PATIENCE).await, 1);
        assert_eq!(tries_after(429, Duration::ZERO).await, 1);
    }
}
