//! `status` shows where each pool and node stands, what holds it back, and what to do about it.

mod maintenance;
mod text;

use mco_manifests::Problem;
use serde::Serialize;

use self::text::{NodeListing, log_lines, print_pools};
use crate::exit::Exit;
use crate::input::{ClusterArgs, Connection, Scope};
use crate::output::style::{PLAIN, RED};
use crate::output::{Format, Output, Page, PollLog};
use crate::progress::{PoolView, pool_views};
use crate::snapshot::Snapshot;

/// Show pools and nodes, what holds each back, and what to do about it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pools [default: all]
    pools: Vec<String>,
    /// Keep following: with live bars on a terminal, and otherwise with a line for each change
    #[arg(short, long, conflicts_with = "output")]
    watch: bool,
    /// List every node of a large pool too
    #[arg(long)]
    all: bool,
    /// Print the status as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    fn node_listing(&self) -> NodeListing {
        if self.all {
            NodeListing::Complete
        } else {
            NodeListing::SummarizeLargePools
        }
    }
}

#[derive(Serialize)]
struct StatusJson {
    pools: Vec<PoolView>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    if args.watch {
        return watch(args, cluster, output);
    }

    let snapshot = cluster.read(Scope::Nodes, output)?;

    let pools = selected_pools(&snapshot, &args.pools)?;

    match args.output {
        Some(format) => output.page.data(format, &StatusJson { pools })?,
        None => print_pools(&mut output.page, &pools, args.node_listing()),
    }
    Ok(Exit::Success)
}

/// Describes the named pools, or all pools if none is named. An unknown name is an error.
fn selected_pools(snapshot: &Snapshot, names: &[String]) -> anyhow::Result<Vec<PoolView>> {
    for name in names {
        snapshot.pool(name)?;
    }

    let mut pools = pool_views(snapshot);
    if !names.is_empty() {
        pools.retain(|pool| names.contains(&pool.name));
    }
    Ok(pools)
}

/// Polls the cluster for as long as anyone reads the output.
fn watch(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let mut connection = cluster.connect()?;

    // An error in the first poll ends the command. A later one is shown, and polling goes on.
    let first_poll = poll(&connection, args, &mut output.problems)?;
    let mut latest_poll = Ok(first_poll);
    let mut log = PollLog::default();
    loop {
        if output.page.is_screen() {
            redraw(&mut output.page, &latest_poll, args.node_listing());
        } else {
            log.print_new(&mut output.page, PLAIN, lines_of(&latest_poll));
        }
        if output.flush().is_err() {
            return Ok(Exit::Success);
        }

        connection.wait_for_next_poll();
        // Later polls would only repeat the warnings of the first.
        latest_poll = poll(&connection, args, &mut Vec::new());
    }
}

fn poll(
    connection: &Connection,
    args: &Args,
    problems: &mut Vec<Problem>,
) -> anyhow::Result<Vec<PoolView>> {
    let snapshot = connection.read(Scope::Nodes, problems)?;
    selected_pools(&snapshot, &args.pools)
}

fn redraw(page: &mut Page, poll: &anyhow::Result<Vec<PoolView>>, listing: NodeListing) {
    page.clear_screen();
    match poll {
        Ok(pools) => print_pools(page, pools, listing),
        Err(error) => page.line(RED, format!("error: {error:#}")),
    }
}

fn lines_of(poll: &anyhow::Result<Vec<PoolView>>) -> Vec<String> {
    match poll {
        Ok(pools) => log_lines(pools),
        Err(error) => vec![format!("error: {error:#}")],
    }
}
