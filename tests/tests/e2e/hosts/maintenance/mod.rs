//! Reboots, rounds of patching and hooks, with the real controller and on hosts that really reboot.

mod hooks;
mod patching;
mod reboots;

use k8s_openapi::api::core::v1::Node;
use mco_crds::MaintenanceReport;
use mco_crds::names::annotation::{MAINTENANCE, STATE, TASKS};

use crate::support::*;

fn report_of(node: &Node) -> MaintenanceReport {
    MaintenanceReport::read(annotation_of(node, MAINTENANCE)).unwrap_or_default()
}

/// Waits until the node is between turns, and its daemon's report passes `test`.
pub(super) async fn wait_for_report(
    cluster: &Cluster,
    name: &str,
    test: impl Fn(&MaintenanceReport) -> bool,
) -> Node {
    let is_idle =
        |node: &Node| annotation_of(node, STATE) == "Done" && annotation_of(node, TASKS).is_empty();
    let passes = |node: &Node| is_idle(node) && test(&report_of(node));
    cluster.wait_for_node(name, passes).await
}

/// How often a node has been cordoned since the version `first` of it.
pub(super) async fn drains_since(cluster: &Cluster, first: &Node) -> usize {
    let last = cluster.node(first.metadata.name.as_ref().unwrap()).await;
    let mut drains = 0;
    let mut was_cordoned = is_cordoned(first);
    for version in cluster.node_versions_between(first, &last).await {
        drains += usize::from(is_cordoned(&version) && !was_cordoned);
        was_cordoned = is_cordoned(&version);
    }
    drains
}
