//! The loop around a reconcile: wake on change, back off on failure, stop between passes.

use std::time::{Duration, Instant};

use futures::stream::{BoxStream, SelectAll};
use futures::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::process::metrics::LoopMetrics;
use crate::{ApiError, Backoff};

/// Observes, decides and writes what differs. Any number of changes during a pass cause one more pass.
pub trait Reconciler: Send + 'static {
    /// Names it in logs and metrics.
    const NAME: &'static str;

    /// One pass.
    fn reconcile(&mut self) -> impl Future<Output = Result<Next, ApiError>> + Send;
}

/// When to make the next pass, besides when an input changes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Next {
    /// Even if nothing changes, once this has passed.
    pub at_latest: Option<Duration>,
    /// Whatever changes, not before this has passed. It turns a stream of changes into few writes.
    pub not_before: Duration,
}

/// Resolves when any of some inputs has changed.
#[derive(Default)]
pub struct Wake(SelectAll<BoxStream<'static, ()>>);

impl Wake {
    /// Adds an input.
    pub fn on<T: Send + Sync + 'static>(mut self, input: watch::Receiver<T>) -> Self {
        let changes = futures::stream::unfold(input, async |mut input| {
            input.changed().await.ok().map(|()| ((), input))
        });
        self.0.push(changes.boxed());
        self
    }

    /// Waits for a change since the last call.
    pub async fn changed(&mut self) {
        if self.0.next().await.is_none() {
            std::future::pending().await
        }
        while let Some(Some(())) = self.0.next().now_or_never() {}
    }
}

pub(crate) async fn drive<R: Reconciler>(
    mut reconciler: R,
    mut wake: Wake,
    stop: CancellationToken,
    metrics: LoopMetrics,
) {
    let mut backoff = Backoff::default();
    while !stop.is_cancelled() {
        let started = Instant::now();
        let outcome = reconciler.reconcile().await;
        metrics.duration.observe(started.elapsed().as_secs_f64());
        let next = match outcome {
            Ok(next) => {
                backoff = Backoff::default();
                next
            }
            Err(error) if error.is_routine() => {
                tracing::debug!(reconciler = R::NAME, "{error}");
                Next {
                    at_latest: Some(backoff.fail()),
                    not_before: Duration::ZERO,
                }
            }
            Err(error) => {
                tracing::warn!(reconciler = R::NAME, "{error}");
                metrics.errors.inc();
                // One object that cannot be written must not slow the work on the others by the whole backoff.
                let delay = backoff.fail();
                Next {
                    at_latest: Some(delay),
                    not_before: delay.min(Duration::from_millis(250)),
                }
            }
        };
        let due = async {
            let deadline = tokio::time::sleep(next.at_latest.unwrap_or(Duration::MAX));
            if !next.not_before.is_zero() {
                tokio::time::sleep(next.not_before).await;
            }
            tokio::select! { () = wake.changed() => {}, () = deadline => {} }
        };
        stop.run_until_cancelled(due).await;
    }
}
