//! Whatever speaks against a minor or major upgrade.

use mco_common::listing;
use mco_crds::names::condition::UPGRADEABLE;
use mco_crds::{ClusterVersionSpec, Condition};

use super::Operators;
use super::progress::{Mode, Report};
use super::record::Record;

/// `Upgradeable=False`. With no cause the condition is absent, never True.
pub(super) fn objection(
    spec: &ClusterVersionSpec,
    record: &Record,
    report: Option<&Report>,
    operators: &Operators,
) -> Option<Condition> {
    let mut causes = Vec::new();
    if record.mode() != Mode::Reconcile {
        causes.push((
            "ClusterVersionUpdating",
            format!(
                "The update to {} must finish first",
                record.desired().version
            ),
        ));
    }
    if spec.overrides.iter().any(|entry| entry.unmanaged) {
        let message =
            "Some objects of the release are unmanaged; remove them from spec.overrides first";
        causes.push(("ClusterVersionOverrides", message.into()));
    }
    if let Some(deleting) = report
        .map(|report| &report.deleting)
        .filter(|deleting| !deleting.is_empty())
    {
        let names = listing(deleting, deleting.len(), ", ");
        causes.push((
            "ResourceDeletionInProgress",
            format!("These are still being deleted; check their finalizers: {names}"),
        ));
    }

    let own_causes = causes.len();
    let objectors: Vec<_> = operators
        .iter()
        .filter_map(|(name, status)| Some((name, status.conditions.denied(UPGRADEABLE)?)))
        .collect();
    for (
        name,
        Condition {
            reason, message, ..
        },
    ) in &objectors
    {
        let reason = if reason.is_empty() {
            "ClusterOperatorNotUpgradeable"
        } else {
            reason
        };
        let quoted = if own_causes + objectors.len() > 1 {
            format!("{reason}: ")
        } else {
            String::new()
        };
        let line = format!(
            "Cluster operator {name} should not be upgraded between minor or major versions: {quoted}{message}"
        );
        causes.push((reason, line));
    }

    let (reason, message) = match &causes[..] {
        [] => return None,
        [only] => only.clone(),
        several => {
            let lines = listing(several.iter().map(|(_, line)| line), several.len(), "\n* ");
            (
                if own_causes == 0 {
                    "ClusterOperatorsNotUpgradeable"
                } else {
                    "MultipleReasons"
                },
                format!(
                    "Cluster should not be upgraded between minor or major versions for multiple reasons:\n* {lines}"
                ),
            )
        }
    };
    Some(
        Condition::new(UPGRADEABLE, false)
            .reason(reason)
            .message(message),
    )
}
