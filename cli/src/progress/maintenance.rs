//! Puts into words what a daemon reports about the reboots and the patches of its host.

use mco_crds::text::counted;
use mco_crds::{MaintenanceReport, PendingUpdates, RequiredReboot};

/// What there is to say in a node's row. It is nothing for a host that needs no reboot, and that
/// has never been patched or looked for updates.
pub(super) fn report_phrases(report: &MaintenanceReport) -> Vec<String> {
    let mut phrases = Vec::new();
    if let Some(required) = &report.required_reboot {
        phrases.push(describe_required_reboot(required));
    }
    if let Some(pending) = &report.pending {
        phrases.push(describe_pending_updates(pending));
    }
    match &report.last_patch {
        Some(patch) => phrases.push(format!("last patched {:.0}", patch.ended)),
        None if report.pending.is_some() => phrases.push("not patched yet".to_owned()),
        None => {}
    }
    phrases
}

/// Whether the report has something that no turn will mend.
pub(super) fn needs_attention(report: &MaintenanceReport) -> bool {
    let has_surviving_signal = report.required_reboot.is_some() && !report.wants_reboot();
    let pending = report.pending.as_ref();
    has_surviving_signal || pending.is_some_and(|pending| pending.problem.is_some())
}

pub(crate) fn describe_required_reboot(required: &RequiredReboot) -> String {
    let reason = &required.reason;
    if required.has_survived {
        format!("its OS's signal survived a reboot, so it gives no turn: {reason}")
    } else {
        format!("its OS asks for a reboot: {reason}")
    }
}

pub(crate) fn describe_pending_updates(pending: &PendingUpdates) -> String {
    match (&pending.problem, pending.count) {
        (Some(problem), _) => format!("it cannot look for updates: {problem}"),
        (None, 0) => "no updates pending".to_owned(),
        (None, count) => format!("{} pending", counted(count, "update")),
    }
}
