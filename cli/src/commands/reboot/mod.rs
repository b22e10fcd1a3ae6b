//! `reboot` asks for reboots, which then take their turns like any other disruption.
//!
//! A request is an annotation on the Node. The controller gives the node a turn for it, and the
//! node's daemon removes it after the reboot.
//!
//! | Module | Job |
//! |---|---|
//! | `request` | Asks for their reboots |
//! | `order` | Works out in which order they would reboot, and prints that |
//! | `cancel` | Withdraws their requests |

mod cancel;
mod order;
mod request;

use anyhow::Context;
use mco_crds::names::annotation;
use mco_crds::parsed::NodeSummary;
use mco_crds::text::{counted, inline_listing};
use serde_json::json;

use crate::exit::Exit;
use crate::input::{ClusterArgs, Connection, PoolOrNode, Scope, check_selector, choose_nodes};
use crate::output::Output;

/// The most nodes that one line names.
const MAX_LISTED_NODES: usize = 10;

const EXAMPLES: &str = "\
Examples:
  kubectl mco reboot worker --dry-run
  kubectl mco reboot worker -l topology.kubernetes.io/zone=a && kubectl mco wait worker
  kubectl mco reboot node/worker-3
  kubectl mco reboot worker --cancel";

/// Drain and reboot nodes in turn, within their pool's budget and by its rollout policy
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A pool, or node/NAME
    #[arg(value_name = "POOL|node/NAME")]
    what: String,
    /// Only those nodes of the pool that have these labels, such as rack=7,gpu!=true
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Withdraw the requests of these nodes
    #[arg(long)]
    cancel: bool,
    /// Say what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
}

/// Whether the nodes are really written to.
enum Mode {
    Write(Box<Connection>),
    DryRun,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let target = PoolOrNode::parse(&args.what)?;
    let selector = args.selector.as_deref();
    check_selector(&target, selector)?;

    // A dry run writes nothing, so it also works on a dump.
    let (snapshot, mode) = if args.dry_run {
        (cluster.read(Scope::Nodes, output)?, Mode::DryRun)
    } else {
        let connection = cluster.connect()?;
        let snapshot = connection.read(Scope::Nodes, &mut output.problems)?;
        (snapshot, Mode::Write(Box::new(connection)))
    };
    let chosen = choose_nodes(&snapshot, &target, selector, cluster)?;

    if args.cancel {
        cancel::withdraw_requests(&chosen, &mode, &mut output.page)?;
    } else {
        request::request_reboots(&snapshot, &chosen, &mode, output)?;
    }
    Ok(Exit::Success)
}

/// Gives each node this request, or none, in order. An error says how far that has come.
fn write_requests(
    connection: &Connection,
    nodes: &[&NodeSummary],
    request: Option<&str>,
) -> anyhow::Result<()> {
    let patch = json!({"metadata": {"annotations": {annotation::REBOOT: request}}});
    for (index, node) in nodes.iter().enumerate() {
        let result = connection.patch_node(node.name(), &patch);
        result.with_context(|| match &nodes[..index] {
            [] => "no node was changed".to_owned(),
            done => format!(
                "only {} of {} could be changed ({}); see kubectl mco status",
                done.len(),
                counted(nodes.len(), "node"),
                list_names(done)
            ),
        })?;
    }
    Ok(())
}

fn list_names(nodes: &[&NodeSummary]) -> String {
    let names: Vec<&str> = nodes.iter().map(|node| node.name()).collect();
    inline_listing(&names, MAX_LISTED_NODES)
}
