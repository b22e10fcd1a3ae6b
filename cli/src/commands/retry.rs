//! `retry` tries again a config that was rolled back, a halted round of reboots or patches, or the
//! failed update of one node.

use anyhow::{bail, ensure};
use mco_crds::names::{annotation, label};
use mco_crds::parsed::{NodeSummary, UpdateProgress};
use mco_crds::{RetryStage, TurnTasks};
use mco_rollout::{Record, Request, RolloutState};
use serde_json::json;

use crate::exit::Exit;
use crate::input::{ClusterArgs, Connection, PoolOrNode, Scope};
use crate::output::style::{PLAIN, YELLOW};
use crate::output::{Output, Page};
use crate::snapshot::{Pool, RolloutInputs, Snapshot};

/// Try again a pool's failed reboots and patches, the config that it was rolled back from, or the
/// failed update of one node
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kubectl mco retry worker\n  kubectl mco retry node/worker-3")]
pub(crate) struct Args {
    /// A pool, or node/NAME
    #[arg(value_name = "POOL|node/NAME")]
    what: String,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let connection = cluster.connect()?;
    match PoolOrNode::parse(&args.what)? {
        PoolOrNode::Pool(name) => retry_pool(name, &connection, output)?,
        PoolOrNode::Node(name) => retry_node(name, &connection, output)?,
    }
    Ok(Exit::Success)
}

fn retry_pool(name: &str, connection: &Connection, output: &mut Output) -> anyhow::Result<()> {
    let snapshot = connection.read(Scope::Pools, &mut output.problems)?;
    let pool = snapshot.pool(name)?;
    let record = snapshot.load_record(&pool).record;

    // Only a pool that has a round needs the right to list nodes.
    let has_round = record.round.is_some() || record.patching.is_some();
    if has_round {
        let snapshot = connection.read(Scope::Nodes, &mut output.problems)?;
        let nodes = nodes_with_failed_tasks(&snapshot, &pool);
        if !nodes.is_empty() {
            return retry_failed_tasks(&nodes, &pool, &record, connection, output);
        }
        if !has_something_to_retry(&record) {
            ensure_not_halted(&snapshot, name)?;
        }
    }

    ensure!(
        has_something_to_retry(&record),
        "pool {name} has not been rolled back; \
         see what it waits for with: kubectl mco status {name}, \
         and retry a failed node with: kubectl mco retry node/NAME"
    );

    let request = Request::Retry {
        config: record.wanted.clone(),
    };
    connection.send_request(&pool, &request, output)?;

    let line = format!("Pool {name} tries {} again.", record.wanted);
    output.page.line(PLAIN, line);
    Ok(())
}

/// The nodes of a pool that have failed in a turn with a reboot or a patch, and would repeat it.
fn nodes_with_failed_tasks<'a>(snapshot: &'a Snapshot, pool: &Pool) -> Vec<&'a NodeSummary> {
    let selectors = snapshot.node_selectors();
    let mut nodes = Vec::new();
    for node in snapshot.nodes.iter() {
        let has_failed = node.progress == UpdateProgress::Failed && repeats_tasks(node, pool);
        if has_failed && selectors.membership(node).pool.as_deref() == Some(pool.name()) {
            nodes.push(node);
        }
    }
    nodes
}

/// A node that goes to another config leaves the tasks of its failed turn behind.
fn repeats_tasks(node: &NodeSummary, pool: &Pool) -> bool {
    node.tasks.is_some() && *node.desired == *pool.target()
}

/// This leaves a rejected config alone. Whoever retries a patch does not expect that to come back.
fn retry_failed_tasks(
    nodes: &[&NodeSummary],
    pool: &Pool,
    record: &Record,
    connection: &Connection,
    output: &mut Output,
) -> anyhow::Result<()> {
    for node in nodes {
        request_retry(node, connection)?;
        print_node_retry(&mut output.page, node, pool);
    }

    let name = pool.name();
    if has_something_to_retry(record) {
        let line = format!(
            "Pool {name} does not try {} again yet. For that, repeat this command once no node is failed.",
            record.wanted
        );
        output.page.line(YELLOW, line);
    }
    output
        .page
        .line(PLAIN, format!("To follow it: kubectl mco wait {name}"));
    Ok(())
}

/// A node that is unhealthy after its turn halts the round too, but has nothing to repeat.
fn ensure_not_halted(snapshot: &Snapshot, pool_name: &str) -> anyhow::Result<()> {
    let decision = RolloutInputs::new(snapshot).decide();
    if let Some(pool) = decision.pools.get(pool_name)
        && pool.status.state == RolloutState::Halted
    {
        bail!(
            "pool {pool_name} is halted, but has no failed reboot or patch to repeat. {}",
            pool.status.message
        );
    }
    Ok(())
}

/// Whether the pool's wanted config has been rejected, or its rollout or round has lost nodes. A
/// node that was deleted while its update was in trouble counts against the rollout.
fn has_something_to_retry(record: &Record) -> bool {
    if record.rejection(&record.wanted).is_some() {
        return true;
    }
    let mut rollouts = record.rollout.iter().chain(&record.round);
    rollouts.any(|rollout| !rollout.vanished_nodes().is_empty())
}

fn retry_node(name: &str, connection: &Connection, output: &mut Output) -> anyhow::Result<()> {
    let snapshot = connection.read(Scope::Nodes, &mut output.problems)?;
    let node = find_failed_node(&snapshot, name)?;
    let Some(pool_name) = snapshot.node_selectors().membership(node).pool else {
        bail!("node {name} is in no pool, so it gets no turn; check its labels");
    };
    let pool = snapshot.pool(&pool_name)?;

    request_retry(node, connection)?;
    print_node_retry(&mut output.page, node, &pool);
    Ok(())
}

fn request_retry(node: &NodeSummary, connection: &Connection) -> anyhow::Result<()> {
    let annotations = json!({annotation::RETRY: RetryStage::Requested.as_str()});
    connection.patch_node(
        node.name(),
        &json!({"metadata": {"annotations": annotations}}),
    )
}

fn find_failed_node<'a>(snapshot: &'a Snapshot, name: &str) -> anyhow::Result<&'a NodeSummary> {
    let node = snapshot.node(name)?;
    match node.progress {
        UpdateProgress::Failed => Ok(node),
        UpdateProgress::Drifted => bail!(
            "node {name} has drifted, and no update of it has failed: {}; see: kubectl mco drift",
            node.reason
        ),
        _ => bail!("node {name} has not failed; see: kubectl mco status"),
    }
}

/// Confirms the retry, and says so if something keeps the node from getting a turn.
fn print_node_retry(page: &mut Page, node: &NodeSummary, pool: &Pool) {
    let name = node.name();
    let subject = match &node.tasks {
        Some(tasks) if node.mark.in_round && repeats_tasks(node, pool) => describe_tasks(tasks),
        _ => pool.target(),
    };
    let line = format!("Node {name} tries {subject} again when its turn comes.");
    page.line(PLAIN, line);

    if pool.spec.paused {
        let line = format!(
            "Its pool is paused; run: kubectl mco resume {}",
            pool.name()
        );
        page.line(YELLOW, line);
    } else if node.held {
        let line = format!(
            "It gets no turn until you remove its label {}.",
            label::HOLD
        );
        page.line(YELLOW, line);
    } else if node.cordoned && !has_recorded_cordon(node) {
        page.line(YELLOW, "It gets no turn until you uncordon it.");
    }
}

fn describe_tasks(tasks: &TurnTasks) -> &'static str {
    let has_reboot = tasks.required_reboot || tasks.requested_reboot.is_some();
    match (&tasks.patch, has_reboot) {
        (Some(_), true) => "its patch and its reboot",
        (Some(_), false) => "its patch",
        (None, _) => "its reboot",
    }
}

/// Whether a drain has recorded who cordoned the node. That may be the controller, or an
/// administrator who did so before the drain.
fn has_recorded_cordon(node: &NodeSummary) -> bool {
    match node.drain_annotations() {
        Some(drain) => drain.cordon.is_some(),
        None => false,
    }
}
