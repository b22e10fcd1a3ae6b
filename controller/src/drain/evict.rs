//! Evicts the pods of one node, and reports what holds the drain up.
//!
//! A drain never gives up by itself, and never deletes a pod by force. Only a rollout policy can
//! let a node update while pods are left on it.

use std::time::{Duration, Instant};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use mco_common::{ApiError, Endpoint, watch_after_list, watch_while_needed};
use mco_crds::AfterTimeout;
use mco_crds::parsed::DrainAnnotations;
use tokio::sync::watch;

use super::cached_pods::{PodVersion, list_from_cache, read_present_version};
use super::context::DrainContext;
use super::obstacles::describe_obstacles;
use super::pods::{PodTracker, PodsByUid, RemainingPod};
use super::report::{DrainReport, DrainWarning};
use super::retries::EvictionRetries;
use crate::observe::NodePod;

/// How often a drain looks at the time, if none of its pods changes.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// How long a view that is behind gets to show an eviction, before a consistent list replaces it.
const CATCH_UP_TIME: Duration = Duration::from_secs(2);

/// A drain that takes longer than this gets its first warning.
const SLOW_DRAIN: SignedDuration = SignedDuration::from_mins(10);

/// Returns when the node is empty, or when its rollout policy says to go on regardless.
///
/// The node's pods are watched only until then, so the controller never caches a cluster's pods.
pub(super) async fn evict_pods(context: &DrainContext, node: &str, since: Timestamp) {
    let mut drain = NodeDrain {
        context,
        node,
        since,
        retries: EvictionRetries::default(),
        last_warning: None,
    };

    if drain.run_from_cache().await == Outcome::NeedsConsistentList {
        drain.run_from_consistent_list().await;
    }
}

/// How a drain that began with the API server's cache has ended.
#[derive(PartialEq)]
enum Outcome {
    Finished,
    /// Nothing has proved that the cache knows all of the node's pods.
    NeedsConsistentList,
}

/// The drain of one node.
struct NodeDrain<'a> {
    context: &'a DrainContext,
    node: &'a str,
    /// When the drain began, which may have been under another leader.
    since: Timestamp,
    retries: EvictionRetries,
    last_warning: Option<DrainWarning>,
}

impl NodeDrain<'_> {
    async fn run_from_cache(&mut self) -> Outcome {
        let controller_pods = &self.context.controller_pods;
        let Some(start) = read_present_version(self.context).await else {
            return Outcome::NeedsConsistentList;
        };
        let Some(cached) = list_from_cache(self.context, self.node).await else {
            return Outcome::NeedsConsistentList;
        };
        let mut position = cached.version;
        let mut tracker = PodTracker::from_cache(cached, start, controller_pods);

        // A cache that is merely quiet looks as old as its last change. Evicting the pods that it knows
        // changes them, and so lets it prove that it has caught up.
        let accepted_evictions = self.evict_due_pods(&tracker.known_so_far()).await;
        if accepted_evictions == 0 && !tracker.is_complete() {
            return Outcome::NeedsConsistentList;
        }

        // An eviction changes its pod several times. One more list costs less than a watch that brings
        // each of those changes.
        if accepted_evictions > 0
            && let Some(later) = list_from_cache(self.context, self.node).await
        {
            position = tracker.skip_to(later, position, controller_pods);
        }
        self.follow_cache(tracker, position).await
    }

    /// Goes on with a watch that begins at `position`, which is the version of the tracker's list.
    async fn follow_cache(&mut self, tracker: PodTracker, position: PodVersion) -> Outcome {
        let controller_pods = &self.context.controller_pods;
        let (tracker_sender, mut tracker) = watch::channel(tracker);
        let watch_pods = watch_after_list(
            Api::all(self.context.cluster.client()),
            NodePod::selector_for(self.node),
            position.to_text(),
            |change| tracker_sender.send_modify(|tracker| tracker.observe(change, controller_pods)),
        );

        let drain = async {
            let caught_up = tracker.wait_for(PodTracker::is_complete);
            let is_too_slow = tokio::time::timeout(CATCH_UP_TIME, caught_up)
                .await
                .is_err();
            if is_too_slow {
                return Outcome::NeedsConsistentList;
            }
            self.run(tracker).await;
            Outcome::Finished
        };
        tokio::select! {
            // With the drain first, a node that is empty already opens no watch.
            biased;
            outcome = drain => outcome,
            () = watch_pods => Outcome::NeedsConsistentList,
        }
    }

    async fn run_from_consistent_list(&mut self) {
        let controller_pods = &self.context.controller_pods;
        let (tracker_sender, tracker) = watch::channel(PodTracker::default());
        let watch_pods = watch_while_needed(
            Api::all(self.context.cluster.client()),
            NodePod::selector_for(self.node),
            |change| tracker_sender.send_modify(|tracker| tracker.observe(change, controller_pods)),
        );
        tokio::select! {
            () = watch_pods => {}
            () = self.run(tracker) => {}
        }
    }

    async fn run(&mut self, mut tracker: watch::Receiver<PodTracker>) {
        loop {
            let remaining = tracker.borrow_and_update().remaining();
            if let Some(pods) = remaining
                && self.context.is_fleet_current()
            {
                if pods.is_empty() {
                    return;
                }
                self.evict_due_pods(&pods).await;

                let now = Timestamp::now();
                let elapsed = now.duration_since(self.since);
                let report = match describe_obstacles(&pods, self.retries.errors(), now) {
                    Some(obstacles) => DrainReport::Blocked(obstacles),
                    None => DrainReport::Progressing,
                };
                if self.may_proceed_with_pods_left(elapsed) {
                    self.warn(DrainWarning::CutShort, &report).await;
                    return;
                }
                self.publish(report, elapsed).await;
            }

            let _ = tokio::time::timeout(POLL_INTERVAL, tracker.changed()).await;
        }
    }

    /// Asks for the eviction of each pod whose turn it is. Returns how many were accepted.
    async fn evict_due_pods(&mut self, pods: &PodsByUid) -> usize {
        let mut evictions = Vec::new();
        let due = self.retries.due(pods, Instant::now());
        for (uid, pod) in &due {
            evictions.push(evict(self.context, uid, pod));
        }
        let outcomes = join_all(evictions).await;
        let accepted = outcomes.iter().filter(|outcome| outcome.is_ok()).count();

        let now = Instant::now();
        for ((uid, _), outcome) in due.into_iter().zip(outcomes) {
            self.retries.record(uid, outcome, now);
        }
        accepted
    }

    /// Whether the drain has passed its policy's timeout, and the policy says to proceed.
    fn may_proceed_with_pods_left(&self, elapsed: SignedDuration) -> bool {
        if let Some(policy) = self.context.policy_of(self.node)
            && let Some(limit) = policy.drain_timeout()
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

async fn evict(context: &DrainContext, uid: &str, pod: &RemainingPod) -> Result<(), ApiError> {
    let _permit = context.eviction_permits.acquire().await;
    // The wait for the permit may have been long.
    if !context.is_fleet_current() {
        return Err(ApiError::Stopped);
    }
    let pods = Endpoint::of::<Pod>(Some(&pod.namespace));
    // A request's future is large. Unboxed, it would be a part of this function's future, and take up
    // memory in each of the thousands of evictions that are still waiting for a permit.
    Box::pin(context.cluster.evict(&pods, &pod.name, uid)).await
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
