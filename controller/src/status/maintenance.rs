//! Adds up what the daemons of one pool report about reboots and patches.

use jiff::Timestamp;
use mco_crds::parsed::NodeSummary;
use mco_rollout::Fleet;

use crate::metrics::MaintenanceSample;

pub(super) fn maintenance_sample(fleet: &Fleet, pool: &str) -> MaintenanceSample {
    let mut sample = MaintenanceSample::default();
    for (state, nodes) in fleet.groups(pool) {
        if !state.is_managed() {
            continue;
        }
        for node in nodes.iter().filter_map(|key| fleet.node(key.name())) {
            add_node(&mut sample, node);
        }
    }
    sample
}

fn add_node(sample: &mut MaintenanceSample, node: &NodeSummary) {
    sample.requested_reboots += i64::from(node.reboot_request.is_some());
    let Some(report) = &node.maintenance else {
        return;
    };
    sample.required_reboots += i64::from(report.required_reboot.is_some());

    if let Some(pending) = &report.pending
        && pending.problem.is_none()
    {
        let count = i64::try_from(pending.count).unwrap_or(i64::MAX);
        let total = sample.pending_updates.get_or_insert(0);
        *total = total.saturating_add(count);
    }
    if let Some(last_patch) = &report.last_patch {
        let oldest = sample.oldest_patch.unwrap_or(Timestamp::MAX);
        sample.oldest_patch = Some(oldest.min(last_patch.ended));
    }
}

#[cfg(test)]
mod tests {
    use mco_crds::names::annotation::MAINTENANCE;
    use serde_json::{Value, json};

    use super::*;

    fn sample_of(reports: &[Value]) -> MaintenanceSample {
        let mut sample = MaintenanceSample::default();
        for report in reports {
            let node = json!({"metadata": {"annotations": {MAINTENANCE: report.to_string()}}});
            add_node(&mut sample, &serde_json::from_value(node).unwrap());
        }
        sample
    }

    #[test]
    fn a_look_for_updates_that_has_failed_is_not_taken_for_none_pending() {
        let failed = json!({"pending": {"count": 0, "problem": "no mirror answers"}});
        let found = json!({"pending": {"count": 3}});

        let only_failed = sample_of(std::slice::from_ref(&failed));
        let mixed = sample_of(&[found.clone(), failed, found]);

        assert_eq!(only_failed.pending_updates, None);
        assert_eq!(mixed.pending_updates, Some(6));
    }

    #[test]
    fn a_pool_is_as_recently_patched_as_its_most_outdated_node() {
        let older = "2027-01-01T00:00:00Z";

        let sample = sample_of(&[
            json!({"lastPatch": {"ended": older}}),
            json!({}),
            json!({"lastPatch": {"ended": "2027-02-01T00:00:00Z"}}),
        ]);

        assert_eq!(sample.oldest_patch, older.parse().ok());
    }
}
