//! The section of a node's description that is about reboots and patches.

use mco_crds::text::counted;
use mco_crds::{MaintenanceReport, PendingUpdates};

use super::NodeDescription;
use crate::output::style::{BOLD, DIM, PLAIN, YELLOW};
use crate::output::{Page, Table};
use crate::progress::{describe_pending_updates, describe_required_reboot};

/// Prints nothing for a node that needs no reboot, and has nothing to do with patching.
pub(super) fn print_maintenance(page: &mut Page, node: &NodeDescription) {
    let mut fields = Table::new();
    if let Some(request) = node.reboot_request {
        fields.add_row(PLAIN, ["Requested:", &format!("a reboot ({request})")]);
        if node.maintenance.is_none() {
            let text = "its daemon is missing or too old for that; upgrade it, or cancel";
            fields.add_row(YELLOW, ["", text]);
        }
    }
    if let Some(report) = node.maintenance {
        add_report(&mut fields, report);
    }

    if !fields.is_empty() {
        page.blank_line();
        page.line(BOLD, "Reboots and patches");
        fields.print(page, "  ");
    }
}

fn add_report(fields: &mut Table<2>, report: &MaintenanceReport) {
    if let Some(required) = &report.required_reboot {
        fields.add_row(YELLOW, ["Required:", &describe_required_reboot(required)]);
        if required.has_survived {
            fields.add_row(DIM, ["", "= find what creates that signal"]);
        }
    }
    if let Some(pending) = &report.pending {
        let style = if pending.problem.is_some() {
            YELLOW
        } else {
            PLAIN
        };
        fields.add_row(style, ["Updates:", &describe_with_names(pending)]);
        fields.add_row(PLAIN, ["Checked:", &format!("{:.0}", pending.checked)]);
    }
    match &report.last_patch {
        Some(patch) => {
            let packages = counted(patch.count, "package");
            fields.add_row(
                PLAIN,
                ["Patched:", &format!("{:.0}, with {packages}", patch.ended)],
            );
        }
        None if report.pending.is_some() => fields.add_row(PLAIN, ["Patched:", "not yet"]),
        None => {}
    }
}

fn describe_with_names(pending: &PendingUpdates) -> String {
    let summary = describe_pending_updates(pending);
    if pending.problem.is_some() || pending.examples.is_empty() {
        return summary;
    }
    let names = pending.examples.join(", ");
    if pending.count > pending.examples.len() {
        format!("{summary}, among them {names}")
    } else {
        format!("{summary}: {names}")
    }
}
