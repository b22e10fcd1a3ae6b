//! The annotations that the simulator reads and writes.

use std::collections::BTreeMap;

use serde_json::Value;

// On a Node.
pub(crate) const DESIRED_CONFIG: &str = "machineconfiguration.openshift.io/desiredConfig";
pub(crate) const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
pub(crate) const STATE: &str = "machineconfiguration.openshift.io/state";
pub(crate) const REASON: &str = "machineconfiguration.openshift.io/reason";
pub(crate) const DESIRED_DRAIN: &str = "machineconfiguration.openshift.io/desiredDrain";
pub(crate) const LAST_APPLIED_DRAIN: &str = "machineconfiguration.openshift.io/lastAppliedDrain";
pub(crate) const CORDON: &str = "mco-rs.dev/cordon";
pub(crate) const DRAIN_STARTED: &str = "mco-rs.dev/drain-started";
pub(crate) const RETRY: &str = "mco-rs.dev/retry";
pub(crate) const REFRESH: &str = "mco-rs.dev/refresh";
pub(crate) const TURN: &str = "mco-rs.dev/turn";
pub(crate) const JOINED: &str = "mco-rs.dev/joined";
pub(crate) const REBOOT: &str = "mco-rs.dev/reboot";
pub(crate) const MAINTENANCE: &str = "mco-rs.dev/maintenance";
pub(crate) const TASKS: &str = "mco-rs.dev/tasks";
pub(crate) const PACKAGES: &str = "mco-rs.dev/packages";
/// Karpenter's annotation for a node that it must not remove, and the cluster-autoscaler's.
pub(crate) const DO_NOT_REMOVE: [&str; 2] = [
    "karpenter.sh/do-not-disrupt",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled",
];

// On a pool.
pub(crate) const RECORD: &str = "mco-rs.dev/rollout";
pub(crate) const ROLLBACK: &str = "mco-rs.dev/rollback";

/// Applies the annotations of a merge patch, in which a null removes one.
pub(crate) fn merge(annotations: &mut BTreeMap<String, String>, patch: &Value) {
    let Some(changes) = patch["metadata"]["annotations"].as_object() else {
        return;
    };
    for (key, value) in changes {
        match value.as_str() {
            Some(text) => annotations.insert(key.clone(), text.into()),
            None => annotations.remove(key),
        };
    }
}
