//! Asks for the reboots of some nodes.

use anyhow::{bail, ensure};
use jiff::Timestamp;
use mco_crds::parsed::{NodeSummary, UpdateProgress};
use mco_crds::text::counted;

use super::order::RebootOrder;
use super::{Mode, list_names, write_requests};
use crate::input::ChosenNodes;
use crate::output::style::{BOLD, PLAIN, YELLOW};
use crate::output::waves::WaveListing;
use crate::output::{Output, Page};
use crate::snapshot::Snapshot;

const UPGRADE_REMEDY: &str = "run a daemon of this release there, and ask again";

pub(super) fn request_reboots(
    snapshot: &Snapshot,
    chosen: &ChosenNodes,
    mode: &Mode,
    output: &mut Output,
) -> anyhow::Result<()> {
    ensure!(
        !snapshot.is_openshift(),
        "OpenShift's operator takes no requests for reboots; see: oc adm reboot-machine-config-pool"
    );
    let Some(pool_name) = &chosen.pool_name else {
        let name = list_names(&chosen.nodes);
        bail!("node {name} is in no pool, so it gets no turn; check its labels");
    };
    let pool = snapshot.pool(pool_name)?;
    let nodes = nodes_that_can_reboot(&chosen.nodes, output)?;

    let request = format!("{:.3}", Timestamp::now());
    let (already_asked, mut to_ask): (Vec<_>, Vec<_>) =
        nodes.iter().partition(|node| has_waiting_request(node));
    let order = RebootOrder::forecast(snapshot, &pool, &to_ask, &request);

    let subject = format!("{} of pool {pool_name}", counted(nodes.len(), "node"));
    let headline = match mode {
        Mode::Write(connection) => {
            // The controller may start the first node before it sees the others' requests.
            order.sort(&mut to_ask);
            write_requests(connection, &to_ask, Some(&request))?;
            format!("A reboot is requested for {subject}.")
        }
        Mode::DryRun => {
            format!(
                "A reboot would be requested for {subject}. This is a dry run, and changes nothing."
            )
        }
    };

    let listing = match mode {
        Mode::Write(_) => WaveListing::Short {
            hint: "the same command with --dry-run lists all",
        },
        Mode::DryRun => WaveListing::Complete,
    };
    // A forecast cannot tell a second request from the one that is being served.
    let mut yet_to_start = nodes;
    yet_to_start.retain(|node| !is_rebooting(node));

    let page = &mut output.page;
    page.line(BOLD, headline);
    order.print(page, &yet_to_start, listing);
    print_earlier_requests(page, &already_asked, &to_ask);
    if matches!(mode, Mode::Write(_)) {
        page.line(PLAIN, format!("To follow it: kubectl mco wait {pool_name}"));
    }
    Ok(())
}

/// A daemon that publishes no maintenance report would never answer a request.
fn nodes_that_can_reboot<'a>(
    nodes: &[&'a NodeSummary],
    output: &mut Output,
) -> anyhow::Result<Vec<&'a NodeSummary>> {
    let (able, unable): (Vec<_>, Vec<_>) =
        nodes.iter().partition(|node| node.maintenance.is_some());
    if unable.is_empty() {
        return Ok(able);
    }

    let problem = format!(
        "{} cannot be rebooted, because the daemon there is missing or too old for that",
        list_names(&unable)
    );
    ensure!(!able.is_empty(), "{problem}; {UPGRADE_REMEDY}");
    output.warn(&problem, UPGRADE_REMEDY);
    Ok(able)
}

/// Whether the node has a request whose reboot still lies ahead, and so answers this one too. A
/// node that is in its turn may have rebooted already.
fn has_waiting_request(node: &NodeSummary) -> bool {
    node.reboot_request.is_some() && !is_rebooting(node)
}

/// Whether the node is in a turn for its present request, and that turn has not failed.
fn is_rebooting(node: &NodeSummary) -> bool {
    let tasks = node.tasks.as_ref();
    let served = tasks.and_then(|tasks| tasks.requested_reboot.as_deref());
    let is_served = served.is_some() && served == node.reboot_request.as_deref();
    is_served && node.progress != UpdateProgress::Failed
}

fn print_earlier_requests(page: &mut Page, already_asked: &[&NodeSummary], asked: &[&NodeSummary]) {
    if !already_asked.is_empty() {
        let names = list_names(already_asked);
        let line = format!("  Note:   an earlier request stands for {names}, and is not repeated");
        page.line(PLAIN, line);
    }

    let mut in_their_turn = asked.to_vec();
    in_their_turn.retain(|node| is_rebooting(node));
    if !in_their_turn.is_empty() {
        let names = list_names(&in_their_turn);
        let line = format!("  Note:   a reboot of {names} is under way, and this one follows it");
        page.line(YELLOW, line);
    }
}
