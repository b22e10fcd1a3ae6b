//! The watch that keeps the [`Fleet`] up to date with the cluster's Nodes.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Api;
use mco_common::{Change, Context, Freshness};
use mco_crds::parsed::NodeSummary;
use mco_rollout::Fleet;
use serde::Deserialize;
use tokio::sync::watch;

/// Starts the watch, and returns the fleet that it fills along with that fleet's freshness.
pub(super) fn watch_nodes(
    context: &mut Context,
    empty_fleet: Fleet,
) -> (watch::Sender<Fleet>, Freshness) {
    let shared_fleet = watch::Sender::new(empty_fleet);
    let watched_fleet = shared_fleet.clone();

    let nodes = Api::<WatchedNode>::all(context.cluster().client());
    let freshness = context.resuming_watch(nodes, move |change| {
        watched_fleet.send_if_modified(|fleet| apply_change(fleet, change));
    });
    (shared_fleet, freshness)
}

/// Returns whether the change should trigger the loops. A kubelet's heartbeat does not.
fn apply_change(fleet: &mut Fleet, change: Change<WatchedNode>) -> bool {
    match change {
        Change::Lost => fleet.begin_list(),
        Change::Listed(node) => {
            let has_changed = fleet.observe(node.summary, Timestamp::now());
            // No loop can use the fleet until the list is complete.
            has_changed && fleet.is_synced()
        }
        Change::Synced => fleet.end_list(),
        Change::Applied(node) => fleet.observe(node.summary, Timestamp::now()),
        Change::Deleted(node) => fleet.remove(node.summary.name()),
    }
}

/// A Node that is parsed straight into its summary, so that the full object is never built.
#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = Node)]
#[serde(from = "NodeSummary")]
struct WatchedNode {
    /// Holds only the resource version, which the watch needs in order to resume.
    metadata: ObjectMeta,
    summary: NodeSummary,
}

impl From<NodeSummary> for WatchedNode {
    fn from(summary: NodeSummary) -> Self {
        let metadata = ObjectMeta {
            resource_version: Some(summary.resource_version.to_string()),
            ..ObjectMeta::default()
        };
        Self { metadata, summary }
    }
}
