//! `retry`: try again a config that was rolled back, or the failed update of one node.

use anyhow::{Context, bail};
use mco_crds::RetryStage;
use mco_crds::names::annotation;
use mco_crds::parsed::Progress;
use mco_rollout::Request;
use serde_json::json;

use crate::input::{ClusterArgs, Connection, Reading};
use crate::output::{Output, Style};

/// Try again the config that a pool was rolled back from, or the failed update of one node
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kubectl mco retry worker\n  kubectl mco retry node/worker-3")]
pub(crate) struct Args {
    /// A pool, or node/NAME
    #[arg(value_name = "POOL|node/NAME")]
    what: String,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let connection = cluster.connect()?;
    match args.what.split_once('/') {
        Some(("node" | "nodes" | "no", name)) => retry_node(name, &connection, output)?,
        Some(_) => bail!(
            "{:?} is neither a pool nor a node; write POOL or node/NAME",
            args.what
        ),
        None => retry_pool(&args.what, &connection, output)?,
    }
    Ok(0)
}

fn retry_pool(name: &str, connection: &Connection, output: &mut Output) -> anyhow::Result<()> {
    let state = connection.read(Reading::POOLS, output)?;
    let pool = state.pool(name)?;
    let record = state.record(&pool).record;
    let has_lost_nodes = record
        .rollout
        .as_ref()
        .is_some_and(|rollout| !rollout.vanished_nodes().is_empty());
    if record.rejection(&record.wanted).is_none() && !has_lost_nodes {
        bail!(
            "pool {name} has not been rolled back; see what it waits for with: kubectl mco status {name}, \
             and retry a failed node with: kubectl mco retry node/NAME"
        );
    }
    let request = Request::Retry {
        config: record.wanted.clone(),
    };
    connection.ask(&pool, &request, output)?;
    output.page.line(
        Style::Plain,
        format!("Pool {name} tries {} again.", record.wanted),
    );
    Ok(())
}

fn retry_node(name: &str, connection: &Connection, output: &mut Output) -> anyhow::Result<()> {
    let state = connection.read(Reading::NODES, output)?;
    let node = state.nodes.iter().find(|node| node.turn.name() == name);
    let node =
        node.with_context(|| format!("there is no node {name:?}; see: kubectl mco status"))?;
    match node.progress {
        Progress::Failed => {}
        Progress::Drifted => bail!(
            "node {name} has drifted, and no update of it has failed: {}; put that back",
            node.reason
        ),
        _ => bail!("node {name} has not failed; see: kubectl mco status"),
    }
    let pool = state.node_selectors().membership(node).pool;
    let pool = pool.with_context(|| {
        format!("node {name} is in no pool, so it gets no turn; check its labels")
    })?;
    let pool = state.pool(&pool)?;

    connection.patch_node(
        name,
        &json!({"metadata": {"annotations": {annotation::RETRY: RetryStage::Requested.as_str()}}}),
    )?;
    let page = &mut output.page;
    page.line(
        Style::Plain,
        format!(
            "Node {name} tries {} again when its turn comes.",
            pool.spec.target.name
        ),
    );
    let is_cordoned_by_us = node
        .handshake
        .as_ref()
        .is_some_and(|handshake| handshake.cordon.is_some());
    if pool.spec.paused {
        page.line(
            Style::Yellow,
            format!(
                "Its pool is paused; run: kubectl mco resume {}",
                pool.name()
            ),
        );
    } else if node.held {
        page.line(
            Style::Yellow,
            "It gets no turn until you remove its label mco-rs.dev/hold.",
        );
    } else if node.cordoned && !is_cordoned_by_us {
        page.line(Style::Yellow, "It gets no turn until you uncordon it.");
    }
    Ok(())
}
