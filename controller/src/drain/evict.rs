//! Evicts the pods of one node, and reports what holds the drain up.
//!
//! A drain never gives up by itself, and never deletes a pod by force. Only a rollout policy can
//! let a node update while pods are left on it.

use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use mco_common::{ApiError, Endpoint, watch_while_needed};
use mco_crds::AfterTimeout;
use mco_crds::parsed::DrainAnnotations;
use tokio::sync::watch;

use super::context::DrainContext;
use super::obstacles::{EvictionErrors, describe_obstacles};
use super::pods::{PodTracker, PodsByUid, RemainingPod};
use super::report::{DrainReport, DrainWarning};

/// How often a refused eviction is tried again.
const RETRY_INTERVAL: Duration = Duration::from_secs(2);

/// A drain that takes longer than this gets its first warning.
const SLOW_DRAIN: SignedDuration = SignedDuration::from_mins(10);

/// Returns when the node is empty, or when its rollout policy says to go on regardless.
///
/// The node's pods are watched only until then, so the controller never caches a cluster's pods.
pub(super) async fn evict_pods(context: &DrainContext, node: &str, since: Timestamp) {
    let (tracker_sender, tracker) = watch::channel(PodTracker::default());
    let watch_pods = watch_while_needed(
        Api::all(context.cluster.client()),
        format!("spec.nodeName={node}"),
        |change| {
            tracker_sender.send_modify(|tracker| tracker.observe(change, &context.controller_pods));
        },
    );

    let drain = NodeDrain {
        context,
        node,
        since,
        next_evictions: Instant::now(),
        eviction_errors: EvictionErrors::new(),
        last_warning: None,
    };
    tokio::select! {
        () = watch_pods => {}
        () = drain.run(tracker) => {}
    }
}

/// The drain of one node.
struct NodeDrain<'a> {
    context: &'a DrainContext,
    node: &'a str,
    /// When the drain began, which may have been under another leader.
    since: Timestamp,
    /// The earliest time for the next round of evictions.
    next_evictions: Instant,
    /// The errors of the last round.
    eviction_errors: EvictionErrors,
    last_warning: Option<DrainWarning>,
}

impl NodeDrain<'_> {
    async fn run(mut self, mut tracker: watch::Receiver<PodTracker>) {
        loop {
            let remaining = tracker.borrow_and_update().remaining();
            if let Some(pods) = remaining {
                if pods.is_empty() {
                    return;
                }
                self.evict_if_due(&pods).await;

                let now = Timestamp::now();
                let elapsed = now.duration_since(self.since);
                let report = match describe_obstacles(&pods, &self.eviction_errors, now) {
                    Some(obstacles) => DrainReport::Blocked(obstacles),
                    None => DrainReport::Progressing,
                };
                if self.may_proceed_with_pods_left(elapsed) {
                    self.warn(DrainWarning::CutShort, &report).await;
                    return;
                }
                self.publish(report, elapsed).await;
            }

            let _ = tokio::time::timeout(RETRY_INTERVAL, tracker.changed()).await;
        }
    }

    /// Asks for the eviction of each pod that is not terminating yet.
    async fn evict_if_due(&mut self, pods: &PodsByUid) {
        if Instant::now() < self.next_evictions {
            return;
        }

        let mut evictions = Vec::new();
        for (uid, pod) in pods {
            if !pod.is_terminating() {
                evictions.push(evict(self.context, uid, pod));
            }
        }
        let outcomes = join_all(evictions).await;

        self.eviction_errors.clear();
        for outcome in outcomes {
            if let Err(failed) = outcome {
                self.eviction_errors
                    .insert(failed.uid.to_owned(), failed.error);
            }
        }
        self.next_evictions = Instant::now() + RETRY_INTERVAL;
    }

    /// Whether the drain has passed its policy's timeout, and the policy says to proceed.
    fn may_proceed_with_pods_left(&self, elapsed: SignedDuration) -> bool {
        if let Some(policies) = self.context.policies.snapshot()
            && let Some(pool) = self.context.fleet.borrow().pool_of(self.node)
            && let Some(policy) = policies.get(pool)
            && let Ok(spec) = &policy.spec
            && let Some(limit) = spec.drain_timeout()
        {
            return limit.after_timeout == AfterTimeout::Proceed && elapsed >= limit.timeout;
        }
        false
    }

    /// Publishes the drain's state, after any warning that its duration calls for.
    async fn publish(&mut self, report: DrainReport, elapsed: SignedDuration) {
        let due_warning = warning_after(elapsed);
        if let Some(warning) = due_warning
            && due_warning != self.last_warning
        {
            self.warn(warning, &report).await;
            self.last_warning = due_warning;
        }

        if due_warning == Some(DrainWarning::Failed) {
            self.context.reporter.mark_failed(self.node);
        }
        self.context.reporter.set_report(self.node, report);
    }

    async fn warn(&self, warning: DrainWarning, report: &DrainReport) {
        let reporter = &self.context.reporter;
        reporter.warn(self.node, self.since, warning, report).await;
    }
}

struct FailedEviction<'a> {
    uid: &'a str,
    error: ApiError,
}

async fn evict<'a>(
    context: &DrainContext,
    uid: &'a str,
    pod: &RemainingPod,
) -> Result<(), FailedEviction<'a>> {
    let _permit = context.request_permits.acquire().await;
    let pods = Endpoint::of::<Pod>(Some(&pod.namespace));
    match context.cluster.evict(&pods, &pod.name, uid).await {
        Ok(()) => Ok(()),
        Err(error) => Err(FailedEviction { uid, error }),
    }
}

/// The warning that a drain deserves once it has taken this long.
fn warning_after(elapsed: SignedDuration) -> Option<DrainWarning> {
    if elapsed > DrainAnnotations::DRAIN_TIMEOUT {
        Some(DrainWarning::Failed)
    } else if elapsed > SLOW_DRAIN {
        Some(DrainWarning::Slow)
    } else {
        None
    }
}
