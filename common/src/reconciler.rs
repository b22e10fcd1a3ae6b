//! The loop that runs a reconcile: again when an input changes, and after a backoff when it fails.
//!
//! kube-runtime's `Controller` is not used, because it reconciles one object at a time. Our
//! decisions need all objects at once. For example, the limit on unavailable control-plane nodes
//! spans pools, so two reconciles that each saw one pool could exceed it together. A loop here
//! therefore has no work queue, and each reconcile looks at everything.

use std::time::{Duration, Instant};

use futures::stream::{BoxStream, SelectAll};
use futures::{FutureExt, StreamExt};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, Span};

use crate::api::error::ApiError;
use crate::backoff::Backoff;
use crate::metrics::ReconcilerMetrics;

/// After a failure, a change of an input waits at most this long for the next reconcile.
///
/// If changes waited for the whole backoff, one object that cannot be written would slow down the
/// work on all the others.
const MAX_PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(250);

/// Something that observes the cluster, decides what should be, and writes what differs.
pub trait Reconciler: Send + 'static {
    /// The reconciler's name in logs and metrics.
    const NAME: &'static str;

    /// Reconciles once.
    ///
    /// The loop runs this inside a [`reconcile_span`]. However many inputs change meanwhile, they
    /// cause one more reconcile.
    fn reconcile(&mut self) -> impl Future<Output = Result<Requeue, ApiError>> + Send;
}

/// When to reconcile next. The default is as soon as an input changes, and not otherwise.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Requeue {
    /// Reconcile after this long even if nothing changes.
    pub at_latest: Option<Duration>,
    /// Wait this long even if something changes, so that a burst of changes causes few writes.
    pub not_before: Duration,
}

/// The inputs whose changes trigger a reconcile.
#[derive(Default)]
pub struct Triggers(SelectAll<BoxStream<'static, ()>>);

impl Triggers {
    /// Adds an input, such as [`Store::changes`](crate::Store::changes).
    pub fn on<T: Send + Sync + 'static>(mut self, input: watch::Receiver<T>) -> Self {
        let changes = futures::stream::unfold(input, next_change);
        self.0.push(changes.boxed());
        self
    }

    /// Waits until any input has changed since the last call.
    pub async fn changed(&mut self) {
        let all_inputs_closed = self.0.next().await.is_none();
        if all_inputs_closed {
            std::future::pending::<()>().await;
        }

        // The caller is about to read every input, so the other changes so far need no wake-up.
        while let Some(Some(())) = self.0.next().now_or_never() {}
    }
}

/// One step of a stream that yields `()` for each change of `input`, until its sender is dropped.
async fn next_change<T>(mut input: watch::Receiver<T>) -> Option<((), watch::Receiver<T>)> {
    input.changed().await.ok()?;
    Some(((), input))
}

/// The tracing span for one reconcile, which adds the reconciler's name to each log line in it.
///
/// A [`Reconciler`] gets this span from its loop. A task with a loop of its own can enter it with
/// [`Instrument::instrument`].
pub fn reconcile_span(reconciler: &'static str) -> Span {
    // The span has the highest level so that warnings keep their context when RUST_LOG is `warn`.
    tracing::error_span!("reconcile", reconciler)
}

/// Reconciles until `stop` is cancelled. A reconcile that is under way then runs to its end.
pub(crate) async fn run_loop<R: Reconciler>(
    mut reconciler: R,
    mut triggers: Triggers,
    stop: CancellationToken,
    metrics: ReconcilerMetrics,
) {
    let mut backoff = Backoff::default();
    while !stop.is_cancelled() {
        let started = Instant::now();
        let span = reconcile_span(R::NAME);
        let outcome = reconciler.reconcile().instrument(span).await;
        metrics.duration.observe(started.elapsed().as_secs_f64());

        let requeue = match outcome {
            Ok(requeue) => {
                backoff = Backoff::default();
                requeue
            }
            Err(error) if error.is_routine() => {
                tracing::debug!(reconciler = R::NAME, "{error}");
                Requeue {
                    at_latest: Some(backoff.fail()),
                    not_before: Duration::ZERO,
                }
            }
            Err(error) => {
                tracing::warn!(reconciler = R::NAME, "{error}");
                metrics.errors.inc();
                let delay = backoff.fail();
                Requeue {
                    at_latest: Some(delay),
                    not_before: delay.min(MAX_PAUSE_AFTER_FAILURE),
                }
            }
        };

        let next_reconcile_is_due = wait_until_due(requeue, &mut triggers);
        stop.run_until_cancelled(next_reconcile_is_due).await;
    }
}

async fn wait_until_due(requeue: Requeue, triggers: &mut Triggers) {
    // The deadline is created first, so that the pause below counts towards it.
    let deadline = tokio::time::sleep(requeue.at_latest.unwrap_or(Duration::MAX));
    if !requeue.not_before.is_zero() {
        tokio::time::sleep(requeue.not_before).await;
    }

    tokio::select! {
        () = triggers.changed() => {}
        () = deadline => {}
    }
}
