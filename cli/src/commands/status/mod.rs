//! `status` shows where each pool and node stands, what holds it back, and what to do about it.

mod maintenance;
mod text;

use mco_manifests::Problem;
use serde::Serialize;

use self::text::{NodeListing, log_lines, print_pools};
use crate::exit::Exit;
use crate::input::{ClusterArgs, Connection, Scope};
use crate::output::style::{PLAIN, RED};
use crate::output::{ChangeLog, Format, Output, Page};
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

/// Follows the cluster for as long as anyone reads the output.
fn watch(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let mut connection = cluster.connect()?;
    connection.follow();

    // An error in the first look ends the command. A later one is shown, and the command goes on.
    let first_look = look(&connection, args, &mut output.problems)?;
    let mut latest_look = Ok(first_look);
    let mut log = ChangeLog::default();
    loop {
        if output.page.is_screen() {
            redraw(&mut output.page, &latest_look, args.node_listing());
        } else {
            log.print_new(&mut output.page, PLAIN, lines_of(&latest_look));
        }
        if output.flush().is_err() {
            return Ok(Exit::Success);
        }

        connection.wait_for_change(None);
        // Later looks would only repeat the warnings of the first.
        latest_look = look(&connection, args, &mut Vec::new());
    }
}

fn look(
    connection: &Connection,
    args: &Args,
    problems: &mut Vec<Problem>,
) -> anyhow::Result<Vec<PoolView>> {
    let snapshot = connection.read(Scope::Nodes, problems)?;
    selected_pools(&snapshot, &args.pools)
}

fn redraw(page: &mut Page, look: &anyhow::Result<Vec<PoolView>>, listing: NodeListing) {
    page.clear_screen();
    match look {
        Ok(pools) => print_pools(page, pools, listing),
        Err(error) => page.line(RED, format!("error: {error:#}")),
    }
}

fn lines_of(look: &anyhow::Result<Vec<PoolView>>) -> Vec<String> {
    match look {
        Ok(pools) => log_lines(pools),
        Err(error) => vec![format!("error: {error:#}")],
    }
}
