//! `release-hosts` puts hosts back as they were before mco-rs, once their daemons are gone.
//!
//! The work is that of `machine-config-daemon release`, which runs in a pod on each node.
//!
//! | Module | Job |
//! |---|---|
//! | `order` | Decides which hosts are released, and in which waves |
//! | `daemons` | Makes sure that their daemons are gone |
//! | `waves` | Releases the hosts, and reports on each |
//! | `pod` | Describes the pod, and judges how it has ended |
//! | `marks` | Works out the patch that takes our annotations and taints off a Node |

mod daemons;
mod marks;
mod order;
mod pod;
mod waves;

use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use mco_crds::parsed::{NodeSummary, UpdateProgress};
use mco_crds::text::counted;

use self::order::Order;
use self::pod::ReleasePod;
use self::waves::Releaser;
use crate::exit::Exit;
use crate::input::{ClusterArgs, PoolOrNode, Scope, check_selector, choose_nodes};
use crate::output::Output;
use crate::output::style::{BOLD, PLAIN};
use crate::snapshot::Snapshot;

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
    /// How many workers to release at once
    #[arg(long, value_name = "N", default_value = "1")]
    parallel: NonZeroUsize,
    /// How long to wait for each host
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = mco_crds::duration::parse)]
    timeout: Duration,
    /// The image of mco-rs [default: the one that the operator last ran]
    #[arg(long, value_name = "IMAGE", value_parser = NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// A Secret with which a node can pull that image. It can be repeated
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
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

    let nodes = chosen_nodes(args, &snapshot, cluster)?;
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
    let order = Order::of(nodes, args.parallel);

    let daemon_check = daemons::check(&connection.daemons()?, &order.nodes());
    if args.dry_run {
        print_dry_run(&order, &release_pod, output);
        if let Err(obstacle) = daemon_check {
            output.warn("a real run would not begin now", &obstacle.to_string());
        }
    } else {
        daemon_check?;
        daemons::check_earlier_runs(&connection, &order.nodes())?;
        Releaser::new(&connection, &release_pod, args.timeout).release(&order, output)?;
    }

    if let Some(left_out) = order.describe_left_out() {
        bail!("some nodes are left out, namely {left_out}; run this again when that has changed");
    }
    Ok(Exit::Success)
}

/// A node without our annotations has usually been released already, or never had a daemon, so it is
/// skipped. But a Node that has registered again has lost them too, so `node/NAME` is never skipped.
fn chosen_nodes<'a>(
    args: &Args,
    snapshot: &'a Snapshot,
    cluster: &ClusterArgs,
) -> anyhow::Result<Vec<&'a NodeSummary>> {
    let mut nodes = match &args.what {
        Some(what) => {
            let target = PoolOrNode::parse(what)?;
            let selector = args.selector.as_deref();
            check_selector(&target, selector)?;
            let nodes = choose_nodes(snapshot, &target, selector, cluster)?.nodes;
            if matches!(target, PoolOrNode::Node(_)) {
                return Ok(nodes);
            }
            nodes
        }
        None => Vec::from_iter(snapshot.nodes.iter()),
    };
    nodes.retain(|node| node.progress != UpdateProgress::Unclaimed);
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

fn print_dry_run(order: &Order, release_pod: &ReleasePod, output: &mut Output) {
    let nodes = order.nodes();
    let headline = format!(
        "{} would be released, with the image {}. This is a dry run, and changes nothing.",
        counted(nodes.len(), "host"),
        release_pod.image
    );
    output.page.line(BOLD, headline);
    for node in nodes {
        let line = format!("  {}  {}", node.name(), node.current);
        output.page.line(PLAIN, line.trim_end());
    }
}
