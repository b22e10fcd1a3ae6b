//! The pods that must leave a node, by kubectl's rules.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Change;
use mco_crds::names::label::PROGRAM;
use serde::Deserialize;

const MIRROR: &str = "kubernetes.io/config.mirror";

/// Identifies the pods of the controller itself.
pub(crate) struct ControllerPods {
    pub(crate) namespace: String,
    pub(crate) program: &'static str,
}

/// A pod without its spec.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = v1::Pod)]
pub(super) struct WatchedPod {
    metadata: ObjectMeta,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

impl WatchedPod {
    /// A mirror pod cannot be evicted, and a DaemonSet would put its pod straight back.
    ///
    /// Our own pods stay too. With every node cordoned their successors could not start, and nobody would uncordon.
    fn stays(&self, controller: &ControllerPods) -> bool {
        let program = self
            .metadata
            .labels
            .as_ref()
            .and_then(|labels| labels.get(PROGRAM));
        if self.metadata.namespace.as_deref() == Some(&controller.namespace)
            && program.is_some_and(|it| it == controller.program)
        {
            return true;
        }
        let mut owners = self.metadata.owner_references.iter().flatten();
        let of_daemon_set =
            owners.any(|owner| owner.controller == Some(true) && owner.kind == "DaemonSet");
        let is_finished = matches!(&*self.status.phase, "Succeeded" | "Failed");
        self.metadata
            .annotations
            .as_ref()
            .is_some_and(|all| all.contains_key(MIRROR))
            || of_daemon_set && !is_finished
    }
}

#[derive(Clone, Debug)]
pub(super) struct Pod {
    pub(super) namespace: String,
    pub(super) name: String,
    /// The end of its grace period, once it is terminating.
    pub(super) due: Option<Timestamp>,
}

/// What is left of the pods that were on the node after the cordon.
///
/// One that comes later got past the cordon on purpose, and so would its successor, for ever.
#[derive(Default)]
pub(super) struct Leaving {
    by_uid: BTreeMap<String, Pod>,
    /// The UIDs of the first whole list.
    first: Option<BTreeSet<String>>,
    synced: bool,
}

impl Leaving {
    pub(super) fn observe(&mut self, change: Change<WatchedPod>, controller: &ControllerPods) {
        match change {
            Change::Lost => (self.by_uid, self.synced) = Default::default(),
            Change::Synced => {
                self.first
                    .get_or_insert_with(|| self.by_uid.keys().cloned().collect());
                self.synced = true;
            }
            Change::Deleted(pod) => drop(self.by_uid.remove(&pod.metadata.uid.unwrap_or_default())),
            Change::Listed(pod) | Change::Applied(pod) if pod.stays(controller) => {
                self.observe(Change::Deleted(pod), controller)
            }
            Change::Listed(WatchedPod { metadata, .. })
            | Change::Applied(WatchedPod { metadata, .. }) => {
                let [uid, namespace, name] = [metadata.uid, metadata.namespace, metadata.name]
                    .map(Option::unwrap_or_default);
                if self.first.as_ref().is_none_or(|first| first.contains(&uid)) {
                    self.by_uid.insert(
                        uid,
                        Pod {
                            namespace,
                            name,
                            due: metadata.deletion_timestamp.map(|time| time.0),
                        },
                    );
                }
            }
        }
    }

    /// By UID; `None` while the watch is behind.
    pub(super) fn remaining(&self) -> Option<BTreeMap<String, Pod>> {
        self.synced.then(|| self.by_uid.clone())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(uid: &str) -> WatchedPod {
        serde_json::from_value(json!({"metadata": {"uid": uid}})).unwrap()
    }

    #[test]
    fn a_lost_watch_is_not_an_empty_node_and_a_newcomer_does_not_prolong_the_drain() {
        let mut leaving = Leaving::default();
        let mut after = |changes: Vec<_>| {
            changes.into_iter().for_each(|change| {
                leaving.observe(
                    change,
                    &ControllerPods {
                        namespace: "ours".into(),
                        program: "controller",
                    },
                )
            });
            leaving
                .remaining()
                .map(|pods| pods.into_keys().collect::<String>())
        };
        assert_eq!(
            after(vec![Change::Listed(pod("a")), Change::Listed(pod("b"))]),
            None
        );
        assert_eq!(
            after(vec![Change::Synced, Change::Applied(pod("c"))]).unwrap(),
            "ab"
        );
        assert_eq!(after(vec![Change::Lost]), None);
        assert_eq!(
            after(vec![
                Change::Listed(pod("b")),
                Change::Listed(pod("c")),
                Change::Synced
            ])
            .unwrap(),
            "b"
        );
    }
}
