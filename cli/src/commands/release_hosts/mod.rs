//! `release-hosts` takes off hosts all that configs have put there, once their daemons are gone.
//!
//! The work is that of `machine-config-daemon release`, which runs in a pod on each node.
//!
//! | Module | Job |
//! |---|---|
//! | `pod` | Describes that pod, and judges how it has ended |
//! | `marks` | Works out the patch that takes our annotations and taints off a Node |

mod marks;
mod pod;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use k8s_openapi::api::core::v1::Node;
use mco_crds::parsed::{NodeSummary, UpdateProgress};
use mco_crds::text::{counted, inline_listing};

use self::pod::{ReleasePod, outcome_of};
use crate::exit::Exit;
use crate::input::{ClusterArgs, Connection, PoolOrNode, Scope, check_selector, choose_nodes};
use crate::output::Output;
use crate::output::style::{BOLD, PLAIN, RED, YELLOW};
use crate::snapshot::Snapshot;

/// The most nodes that one line names.
const MAX_LISTED_NODES: usize = 10;

const EXAMPLES: &str = "\
Examples:
  kubectl mco release-hosts --all --dry-run
  helm uninstall mco-rs -n machine-config-system && kubectl mco release-hosts --all
  kubectl mco release-hosts node/worker-3";

/// Put hosts back as they were before mco-rs, after it has been uninstalled. This removes the
/// files and packages of their configs and locks their users, with no drain and no canary
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A pool, or node/NAME
    #[arg(value_name = "POOL|node/NAME", required_unless_present = "all")]
    what: Option<String>,
    /// Only those nodes of the pool that have these labels, such as rack=7,gpu!=true
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<String>,
    /// Every node that mco-rs has managed
    #[arg(long, conflicts_with_all = ["what", "selector"])]
    all: bool,
    /// How many hosts to release at once
    #[arg(long, value_name = "N", default_value = "1")]
    parallel: NonZeroUsize,
    /// How long to wait for each host
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = mco_crds::duration::parse)]
    timeout: Duration,
    /// The image of mco-rs [default: the one that the operator last ran]
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// A Secret with which a node can pull that image. It can be repeated
    #[arg(long, value_name = "NAME")]
    image_pull_secret: Vec<String>,
    /// Say which hosts would be released, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let connection = cluster.connect()?;
    let snapshot = connection.read(Scope::All, &mut output.problems)?;
    ensure!(
        !snapshot.is_openshift(),
        "OpenShift's own operator manages these hosts, so there is nothing of mco-rs to release; \
         check --context"
    );

    let nodes = managed_nodes(args, &snapshot, cluster)?;
    if nodes.is_empty() {
        let line = "mco-rs manages none of these nodes, so there is nothing to release.";
        output.page.line(PLAIN, line);
        return Ok(Exit::Success);
    }
    let release_pod = ReleasePod {
        namespace: snapshot.namespace.clone(),
        image: choose_image(args, &snapshot)?,
        pull_secrets: args.image_pull_secret.clone(),
    };
    let (ready, not_ready): (Vec<_>, Vec<_>) = nodes.iter().partition(|node| node.ready);

    if args.dry_run {
        print_dry_run(&ready, &release_pod, output);
    } else {
        wait_until_daemons_are_gone(&connection, &ready, args.timeout)?;
        release_in_waves(&connection, &ready, &release_pod, args, output)?;
    }

    ensure!(
        not_ready.is_empty(),
        "no pod can run on a node that is not Ready, which leaves out {}; run this again when \
         that has changed",
        list_names(&not_ready)
    );
    Ok(Exit::Success)
}

/// The chosen nodes, sorted by name. A node whose host has been released is managed no more.
fn managed_nodes<'a>(
    args: &Args,
    snapshot: &'a Snapshot,
    cluster: &ClusterArgs,
) -> anyhow::Result<Vec<&'a NodeSummary>> {
    let mut nodes = match &args.what {
        Some(what) => {
            let target = PoolOrNode::parse(what)?;
            let selector = args.selector.as_deref();
            check_selector(&target, selector)?;
            choose_nodes(snapshot, &target, selector, cluster)?.nodes
        }
        None => Vec::from_iter(snapshot.nodes.iter()),
    };
    nodes.retain(|node| node.progress != UpdateProgress::Unclaimed);
    nodes.sort_by_key(|node| node.name());
    Ok(nodes)
}

/// An earlier version of the daemon may be unable to read a host's state, so the default is the last.
fn choose_image(args: &Args, snapshot: &Snapshot) -> anyhow::Result<String> {
    let config = snapshot.controller_config();
    let operators_image =
        config.and_then(|config| config.value["spec"]["images"]["machineConfigOperator"].as_str());
    match args.image.as_deref().or(operators_image) {
        Some(image) if !image.is_empty() => Ok(image.to_owned()),
        _ => bail!("the cluster does not say which image of mco-rs it ran; name that with --image"),
    }
}

/// A daemon would put its config back, or have the node rebooted for the drift.
fn wait_until_daemons_are_gone(
    connection: &Connection,
    nodes: &[&NodeSummary],
    timeout: Duration,
) -> anyhow::Result<()> {
    let names = BTreeSet::from_iter(nodes.iter().map(|node| node.name()));
    let mut daemons = connection.daemon_pods()?;
    daemons.retain(|daemon| names.contains(daemon.node.as_str()));

    if let Some(daemon) = daemons.iter().find(|daemon| !daemon.is_terminating) {
        bail!(
            "the daemon still runs on node {}, as the pod {}/{}; uninstall mco-rs first, or keep \
             its DaemonSet off that node",
            daemon.node,
            daemon.namespace,
            daemon.name
        );
    }
    for daemon in &daemons {
        connection.wait_until_pod_is_gone(daemon, timeout)?;
    }
    Ok(())
}

/// Stops after the first wave with a failure, since its cause may lie in every host.
fn release_in_waves(
    connection: &Connection,
    nodes: &[&NodeSummary],
    release_pod: &ReleasePod,
    args: &Args,
    output: &mut Output,
) -> anyhow::Result<()> {
    let mut released = 0;
    for wave in nodes.chunks(args.parallel.get()) {
        let pods = wave.iter().map(|node| release_pod.on_node(node.name()));
        let outcomes = connection.run_pods(pods, args.timeout, outcome_of);

        let mut has_failed = false;
        for (node, outcome) in wave.iter().zip(outcomes) {
            let remove_marks = |latest: &Node| marks::patch_to_remove(node, latest);
            match outcome.and_then(|()| connection.patch_latest_node(node.name(), remove_marks)) {
                Ok(()) => {
                    released += 1;
                    print_released(node, output);
                }
                Err(error) => {
                    has_failed = true;
                    let line = format!("Node {} is not released: {error:#}", node.name());
                    output.page.line(RED, line);
                }
            }
        }
        output.flush().context("cannot write the output")?;
        ensure!(
            !has_failed,
            "stopped with {released} of {} released; mend the cause, and run this again",
            counted(nodes.len(), "host")
        );
    }

    if released > 0 {
        let line = format!(
            "Released {}. Nothing was restarted, so reboot those whose configs had units, kernel \
             arguments or KubeletConfigs.",
            counted(released, "host")
        );
        output.page.line(BOLD, line);
    }
    Ok(())
}

fn print_released(node: &NodeSummary, output: &mut Output) {
    let name = node.name();
    if node.cordoned {
        let line = format!("Node {name} is released, and stays cordoned until you uncordon it.");
        output.page.line(YELLOW, line);
    } else {
        output.page.line(PLAIN, format!("Node {name} is released."));
    }
}

fn print_dry_run(nodes: &[&NodeSummary], release_pod: &ReleasePod, output: &mut Output) {
    let headline = format!(
        "{} would be released, with the image {}. This is a dry run, and changes nothing.",
        counted(nodes.len(), "host"),
        release_pod.image
    );
    output.page.line(BOLD, headline);
    for node in nodes {
        let line = format!("  {}, which has the config {}", node.name(), node.current);
        output.page.line(PLAIN, line);
    }
}

fn list_names(nodes: &[&NodeSummary]) -> String {
    let names: Vec<&str> = nodes.iter().map(|node| node.name()).collect();
    inline_listing(&names, MAX_LISTED_NODES)
}
