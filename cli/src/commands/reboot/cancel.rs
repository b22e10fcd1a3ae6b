//! Withdraws requests for reboots.

use mco_crds::text::counted;

use super::{Mode, list_names, write_requests};
use crate::input::ChosenNodes;
use crate::output::Page;
use crate::output::style::{BOLD, PLAIN, YELLOW};

pub(super) fn withdraw_requests(
    chosen: &ChosenNodes,
    mode: &Mode,
    page: &mut Page,
) -> anyhow::Result<()> {
    let mut nodes = chosen.nodes.clone();
    nodes.retain(|node| node.reboot_request.is_some());
    if nodes.is_empty() {
        page.line(PLAIN, "There is no request for a reboot to withdraw.");
        return Ok(());
    }

    let subject = format!("{} ({})", counted(nodes.len(), "node"), list_names(&nodes));
    let headline = match mode {
        Mode::Write(connection) => {
            write_requests(connection, &nodes, None)?;
            format!("The request to reboot {subject} is withdrawn.")
        }
        Mode::DryRun => format!(
            "The request to reboot {subject} would be withdrawn. This is a dry run, and changes \
             nothing."
        ),
    };
    page.line(BOLD, headline);

    let mut begun = nodes;
    begun.retain(|node| {
        node.tasks
            .as_ref()
            .is_some_and(|tasks| tasks.requested_reboot.is_some())
    });
    if !begun.is_empty() {
        let line = format!(
            "  Note:   the turn of {} has begun, and ends without a reboot unless that has started",
            list_names(&begun)
        );
        page.line(YELLOW, line);
    }
    Ok(())
}
