//! The tasks of a node in a forecast.

use jiff::Timestamp;
use mco_crds::parsed::NodeSummary;
use mco_crds::{LastPatch, PackageVersions, ProvenPackages};

use crate::writes::TaskChange;

/// Changes a node's tasks as the write would. Which versions it installs does not matter here.
pub(super) fn change_tasks(node: &mut NodeSummary, change: &TaskChange, now: Timestamp) {
    match change {
        TaskChange::Keep => {}
        TaskChange::Remove => node.tasks = None,
        TaskChange::Give(tasks) => {
            let prover = tasks.patch.as_ref().and_then(|patch| patch.prover.as_ref());
            let versions = prover.map(|_| PackageVersions::new());
            node.tasks = Some(Box::new(tasks.with_versions(node, versions, now)));
        }
    }
}

/// Reports what a daemon would after it has carried out its tasks.
pub(super) fn finish_tasks(node: &mut NodeSummary, now: Timestamp) {
    let Some(tasks) = node.tasks.take() else {
        return;
    };
    if tasks.requested_reboot.is_some() {
        node.reboot_request = None;
    }
    let report = node.maintenance.get_or_insert_default();
    if tasks.required_reboot || tasks.requested_reboot.is_some() {
        report.required_reboot = None;
    }

    let Some(order) = tasks.patch else {
        return;
    };
    let mut last_patch = LastPatch::default();
    last_patch.round = order.round;
    last_patch.ended = now;
    report.last_patch = Some(last_patch);
    if order.versions.is_none() {
        let mut proven = ProvenPackages::default();
        proven.round = order.round;
        node.proven_packages = Some(Box::new(proven));
    }
}
