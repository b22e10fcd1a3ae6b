//! What mco-rs has left on the Node of a released host.

use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use mco_crds::names::UPDATE_TAINT;
use mco_crds::names::label::EXCLUDE_FROM_LOAD_BALANCERS;
use mco_crds::parsed::NodeSummary;
use mco_rollout::has_left_load_balancers;
use serde_json::{Value, json};

const OUR_PREFIXES: [&str; 2] = ["machineconfiguration.openshift.io/", "mco-rs.dev/"];

/// The merge patch after which a later installation takes the node for one that it has never seen.
/// It may replace the whole list of taints, so it must be applied only to this version of the node.
///
/// A cordon stays, because the node may have been in the middle of an update and may need a reboot.
pub(super) fn patch_to_remove(node: &Node) -> anyhow::Result<Value> {
    let summary: NodeSummary = serde_json::from_value(json!(node))?;

    let mut annotations = summary.removal_annotations().changes_for(None);
    for key in node.annotations().keys() {
        if OUR_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
            annotations.insert(key.clone(), None);
        }
    }
    let mut patch = json!({"metadata": {"annotations": annotations}});

    if has_left_load_balancers(&summary) {
        patch["metadata"]["labels"] = json!({EXCLUDE_FROM_LOAD_BALANCERS: null});
    }

    let mut taints = node
        .spec
        .clone()
        .unwrap_or_default()
        .taints
        .unwrap_or_default();
    if taints.iter().any(|taint| taint.key == UPDATE_TAINT) {
        taints.retain(|taint| taint.key != UPDATE_TAINT);
        patch["spec"] = json!({"taints": taints});
    }
    Ok(patch)
}
