//! `describe` shows all that is known of one node, so that nobody has to log in to it.

mod maintenance;
mod text;

use anyhow::bail;
use mco_crds::{DriftReport, HostFacts, MaintenanceReport, PastUpdate};
use serde::Serialize;

use crate::exit::Exit;
use crate::input::{ClusterArgs, PoolOrNode, Scope};
use crate::output::{Format, Output};
use crate::progress::{NodeView, pool_views};
use crate::snapshot::Snapshot;

/// Show what a node's host runs, its last updates, and why one failed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kubectl mco describe node/worker-3")]
pub(crate) struct Args {
    /// The node
    #[arg(value_name = "node/NAME")]
    node: String,
    /// The node's name, if the first word is just "node"
    #[arg(hide = true)]
    separate_name: Option<String>,
    /// Print the description as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    /// As with kubectl, the kind and the name may also be two words.
    fn node_name(&self) -> anyhow::Result<String> {
        let argument = match &self.separate_name {
            Some(name) => format!("{}/{name}", self.node),
            None => self.node.clone(),
        };
        match PoolOrNode::parse(&argument) {
            Ok(PoolOrNode::Node(name)) if !name.contains('/') => Ok(name.to_owned()),
            _ => bail!(
                "{argument:?} is not one node; write node/NAME, or see a pool with: kubectl mco status"
            ),
        }
    }
}

/// This is also the JSON form.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeDescription<'a> {
    name: &'a str,
    pool: Option<String>,
    /// The node as `status` shows it. A node that is in no pool has no status.
    status: Option<NodeView>,
    current_config: &'a str,
    desired_config: &'a str,
    host: Option<HostFacts>,
    maintenance: Option<&'a MaintenanceReport>,
    /// The value of an administrator's request for a reboot, if there is one.
    reboot_request: Option<&'a str>,
    /// The last updates, newest first.
    updates: Vec<PastUpdate>,
    drift: Option<DriftReport>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let name = args.node_name()?;
    let connection = cluster.connect()?;
    let snapshot = connection.read(Scope::Nodes, &mut output.problems)?;
    let node = snapshot.node(&name)?;
    let mut reports = connection.read_host_reports(Some(&name), &mut output.problems)?;
    let report = reports.remove(&name).unwrap_or_default();

    let (pool, status) = find_in_pools(&snapshot, &name).unzip();
    let description = NodeDescription {
        name: &name,
        pool,
        status,
        current_config: &node.current,
        desired_config: &node.desired,
        host: node.host_facts(),
        maintenance: node.maintenance.as_deref(),
        reboot_request: node.reboot_request.as_deref(),
        updates: report.updates,
        drift: report.drift,
    };

    match args.output {
        Some(format) => output.page.data(format, &description)?,
        None => text::print_description(&mut output.page, &description),
    }
    Ok(Exit::Success)
}

/// The name of the node's pool, and the node's row in that pool's status.
fn find_in_pools(snapshot: &Snapshot, name: &str) -> Option<(String, NodeView)> {
    for pool in pool_views(snapshot) {
        if let Some(node) = pool.nodes.into_iter().find(|node| node.name == name) {
            return Some((pool.name, node));
        }
    }
    None
}
