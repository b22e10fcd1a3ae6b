//! Tracks the pods that must leave a node.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mco_common::Change;

use super::cached_pods::{CachedPods, PodVersion};
use super::staying::{ControllerPods, stays_on_node};
use crate::observe::NodePod;

/// A pod that has yet to leave its node.
#[derive(Clone, Debug)]
pub(super) struct RemainingPod {
    pub(super) namespace: String,
    pub(super) name: String,
    /// Set once the pod is terminating.
    pub(super) grace_period_end: Option<Timestamp>,
}

impl RemainingPod {
    pub(super) fn is_terminating(&self) -> bool {
        self.grace_period_end.is_some()
    }
}

pub(super) type PodsByUid = BTreeMap<String, RemainingPod>;

/// Tracks which are left of the pods that were on a node just after it was cordoned.
///
/// A pod that arrives later is ignored. If it got past the cordon on purpose, so would each of its
/// replacements, and the drain would never end.
#[derive(Default)]
pub(super) struct PodTracker {
    pods: PodsByUid,
    /// The UIDs in the first complete view of the node's pods.
    initial_uids: Option<BTreeSet<String>>,
    view: View,
}

/// How much the tracker knows of the node's pods.
#[derive(Clone, Copy, Default, PartialEq)]
enum View {
    /// A consistent list is yet to come, or is under way.
    #[default]
    Listing,
    /// The pods came from a cache. Some may be missing until a list or the watch has reached this version.
    Behind(PodVersion),
    /// No pod is missing that was on the node when the drain began.
    Complete,
}

impl PodTracker {
    /// A tracker for a drain that began when the pods were at the version `start`.
    pub(super) fn from_cache(
        cached: CachedPods,
        start: PodVersion,
        controller: &ControllerPods,
    ) -> Self {
        let mut tracker = Self::default();
        for pod in cached.pods {
            tracker.update(pod, controller);
        }

        if cached.version >= start {
            tracker.mark_complete();
        } else {
            tracker.view = View::Behind(start);
        }
        tracker
    }

    /// Takes a later list in place of the changes that have led to it, and returns the version from
    /// which a watch must go on. `position` is the version of the tracker's own list.
    ///
    /// Another API server may have answered, from an older cache. Such a list is ignored. A view that
    /// is behind takes the list only if that makes it complete.
    pub(super) fn skip_to(
        &mut self,
        later: CachedPods,
        position: PodVersion,
        controller: &ControllerPods,
    ) -> PodVersion {
        if later.version < position {
            return position;
        }
        if let View::Behind(start) = self.view {
            // Only the watch can tell whether an unknown pod came before the drain, or during it.
            if later.version < start || self.lacks_any(&later.pods, controller) {
                return position;
            }
            self.mark_complete();
        }

        self.pods.clear();
        for pod in later.pods {
            self.update(pod, controller);
        }
        later.version
    }

    /// Whether any of these pods has to leave, and is not tracked.
    fn lacks_any(&self, pods: &[NodePod], controller: &ControllerPods) -> bool {
        let mut leaving = pods.iter().filter(|pod| !stays_on_node(pod, controller));
        leaving.any(|pod| !self.pods.contains_key(pod.uid()))
    }

    pub(super) fn observe(&mut self, change: Change<NodePod>, controller: &ControllerPods) {
        match change {
            Change::Lost => {
                self.pods.clear();
                self.view = View::Listing;
            }
            Change::Synced => self.mark_complete(),
            Change::Listed(pod) => self.update(pod, controller),
            Change::Applied(pod) => {
                self.note_progress_to(&pod);
                self.update(pod, controller);
            }
            Change::Deleted(pod) => {
                self.note_progress_to(&pod);
                self.remove(pod);
            }
        }
    }

    /// The pods that have yet to leave, or `None` until it is certain that none is missing.
    ///
    /// The answer may be out of date while the watch resumes. That only delays the drain, because
    /// the scheduler puts no more pods on a cordoned node.
    pub(super) fn remaining(&self) -> Option<PodsByUid> {
        self.is_complete().then(|| self.pods.clone())
    }

    pub(super) fn is_complete(&self) -> bool {
        self.view == View::Complete
    }

    /// Some of the pods that must leave. A pod never moves to another node, so these can be evicted
    /// from an old view too. It is never right to end a drain because there are none.
    pub(super) fn known_so_far(&self) -> PodsByUid {
        self.pods.clone()
    }

    /// A watch gives changes in their order. So a change from after the drain began proves that all
    /// earlier ones have arrived.
    fn note_progress_to(&mut self, changed: &NodePod) {
        if let View::Behind(needed) = self.view
            && let Some(version) = &changed.metadata.resource_version
            && PodVersion::parse(version).is_some_and(|version| version > needed)
        {
            self.mark_complete();
        }
    }

    fn mark_complete(&mut self) {
        if self.initial_uids.is_none() {
            self.initial_uids = Some(self.pods.keys().cloned().collect());
        }
        self.view = View::Complete;
    }

    fn update(&mut self, pod: NodePod, controller: &ControllerPods) {
        if stays_on_node(&pod, controller) {
            self.remove(pod);
        } else {
            self.insert(pod);
        }
    }

    fn insert(&mut self, pod: NodePod) {
        let uid = pod.uid().to_owned();
        let metadata = pod.metadata;
        if let Some(initial_uids) = &self.initial_uids
            && !initial_uids.contains(&uid)
        {
            return;
        }

        let remaining = RemainingPod {
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            grace_period_end: metadata.deletion_timestamp.map(|time| time.0),
        };
        self.pods.insert(uid, remaining);
    }

    fn remove(&mut self, pod: NodePod) {
        self.pods.remove(pod.uid());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(uid: &str) -> NodePod {
        serde_json::from_value(json!({"metadata": {"uid": uid}})).unwrap()
    }

    fn pod_at(uid: &str, version: &str) -> NodePod {
        let mut pod = pod(uid);
        pod.metadata.resource_version = Some(version.into());
        pod
    }

    fn controller() -> ControllerPods {
        ControllerPods {
            namespace: "ours".into(),
            program: "machine-config-controller",
        }
    }

    fn observe(tracker: &mut PodTracker, change: Change<NodePod>) {
        tracker.observe(change, &controller());
    }

    /// The cache has only the pod `a`, and the drain began at version 100.
    fn tracker_from_cache_at(version: &str) -> PodTracker {
        let cached = CachedPods {
            pods: vec![pod("a")],
            version: PodVersion::parse(version).unwrap(),
        };
        let start = PodVersion::parse("100").unwrap();
        PodTracker::from_cache(cached, start, &controller())
    }

    fn remaining_uids(tracker: &PodTracker) -> Option<Vec<String>> {
        Some(tracker.remaining()?.into_keys().collect())
    }

    #[test]
    fn a_lost_watch_is_not_an_empty_node_and_a_new_pod_does_not_prolong_the_drain() {
        let mut tracker = PodTracker::default();

        // The first list is not complete yet.
        observe(&mut tracker, Change::Listed(pod("a")));
        observe(&mut tracker, Change::Listed(pod("b")));
        assert_eq!(remaining_uids(&tracker), None);

        // Pod c arrives after the first list.
        observe(&mut tracker, Change::Synced);
        observe(&mut tracker, Change::Applied(pod("c")));
        assert_eq!(remaining_uids(&tracker).unwrap(), ["a", "b"]);

        observe(&mut tracker, Change::Lost);
        assert_eq!(remaining_uids(&tracker), None);

        // Pod a has left meanwhile, and pod c is still ignored.
        observe(&mut tracker, Change::Listed(pod("b")));
        observe(&mut tracker, Change::Listed(pod("c")));
        observe(&mut tracker, Change::Synced);
        assert_eq!(remaining_uids(&tracker).unwrap(), ["b"]);
    }

    #[test]
    fn a_cached_list_is_complete_only_if_it_is_as_new_as_the_drain() {
        assert_eq!(remaining_uids(&tracker_from_cache_at("99")), None);
        assert_eq!(
            remaining_uids(&tracker_from_cache_at("100")).unwrap(),
            ["a"]
        );
    }

    #[test]
    fn a_second_list_counts_only_if_it_is_no_older_than_the_first() {
        let mut tracker = tracker_from_cache_at("100");
        let version = |text| PodVersion::parse(text).unwrap();
        let without_a = |text| CachedPods {
            pods: vec![pod("new")],
            version: version(text),
        };

        let position = tracker.skip_to(without_a("99"), version("100"), &controller());
        assert_eq!(position, version("100"));
        assert_eq!(remaining_uids(&tracker).unwrap(), ["a"]);

        let position = tracker.skip_to(without_a("101"), position, &controller());
        assert_eq!(position, version("101"));
        assert!(remaining_uids(&tracker).unwrap().is_empty());
    }

    #[test]
    fn a_second_list_completes_an_old_one_only_if_it_is_new_enough_and_has_no_unknown_pod() {
        let after_second_list = |uids: &[&str], version| {
            let later = CachedPods {
                pods: uids.iter().map(|uid| pod(uid)).collect(),
                version: PodVersion::parse(version).unwrap(),
            };
            let mut tracker = tracker_from_cache_at("90");
            let first_version = PodVersion::parse("90").unwrap();
            let position = tracker.skip_to(later, first_version, &controller());
            (remaining_uids(&tracker), position.to_text())
        };

        assert_eq!(after_second_list(&[], "100"), (Some(vec![]), "100".into()));
        assert_eq!(
            after_second_list(&["a"], "105"),
            (Some(vec!["a".into()]), "105".into())
        );
        assert_eq!(after_second_list(&[], "99"), (None, "90".into()));
        assert_eq!(after_second_list(&["b"], "105"), (None, "90".into()));
    }

    #[test]
    fn an_old_list_is_complete_only_once_the_watch_has_passed_the_start_of_the_drain() {
        let mut tracker = tracker_from_cache_at("90");

        // The node looks empty for a while, but the watch is still in the past.
        observe(&mut tracker, Change::Deleted(pod_at("a", "95")));
        assert_eq!(remaining_uids(&tracker), None);
        observe(&mut tracker, Change::Applied(pod_at("b", "not a number")));
        observe(&mut tracker, Change::Applied(pod_at("c", "100")));
        assert_eq!(remaining_uids(&tracker), None);

        // Pod d has arrived during the drain.
        observe(&mut tracker, Change::Applied(pod_at("d", "101")));
        assert_eq!(remaining_uids(&tracker).unwrap(), ["b", "c"]);
    }

    #[test]
    fn the_pods_of_an_old_list_do_not_limit_those_of_the_list_that_replaces_it() {
        let mut tracker = tracker_from_cache_at("90");

        observe(&mut tracker, Change::Lost);
        observe(&mut tracker, Change::Listed(pod_at("b", "101")));
        assert_eq!(remaining_uids(&tracker), None);

        observe(&mut tracker, Change::Listed(pod_at("c", "95")));
        observe(&mut tracker, Change::Synced);
        assert_eq!(remaining_uids(&tracker).unwrap(), ["b", "c"]);
    }
}
