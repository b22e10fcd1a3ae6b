//! `status`: where is each pool and node, what holds it back, and what should I do?

use std::cmp::Reverse;
use std::collections::BTreeSet;

use serde_json::json;

use crate::input::{ClusterArgs, Reading, State};
use crate::output::{Format, Output, Page, Style, counted};
use crate::progress::{self, NodeView, PoolView, Urgency};

/// A larger pool is summarised, and lists at most this many of the nodes that need attention.
const LISTED: usize = 12;
const BAR: usize = 24;

/// Show pools and nodes, what holds each back, and what to do about it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pools [default: all]
    pools: Vec<String>,
    /// Keep following: with live bars on a terminal, and else with a line for each change
    #[arg(short, long, conflicts_with = "output")]
    watch: bool,
    /// List every node of a large pool too
    #[arg(long)]
    all: bool,
    /// Print the status as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    if args.watch {
        return watch(args, cluster, output);
    }
    let pools = views(&cluster.read_only(Reading::NODES, output)?, &args.pools)?;
    match args.output {
        Some(format) => output.page.data(format, &json!({"pools": pools})),
        None => pools
            .iter()
            .for_each(|pool| print(&mut output.page, pool, args.all)),
    }
    Ok(0)
}

fn views(state: &State, names: &[String]) -> anyhow::Result<Vec<PoolView>> {
    names
        .iter()
        .try_for_each(|name| state.pool(name).map(drop))?;
    let mut all = progress::views(state);
    all.retain(|pool| names.is_empty() || names.contains(&pool.name));
    Ok(all)
}

fn watch(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let connection = cluster.connect()?;
    let mut pools = Ok(views(
        &connection.read(Reading::NODES, output)?,
        &args.pools,
    )?);
    let mut said = BTreeSet::new();
    loop {
        let lines = pools.as_deref().map_or_else(
            |error: &anyhow::Error| vec![format!("error: {error:#}")],
            lines,
        );
        match (output.page.start_over(), &pools) {
            (true, Ok(pools)) => pools
                .iter()
                .for_each(|pool| print(&mut output.page, pool, args.all)),
            (true, Err(_)) => output.page.line(Style::Red, lines.concat()),
            (false, _) => lines
                .iter()
                .filter(|line| !said.contains(*line))
                .for_each(|line| output.page.line(Style::Plain, line)),
        }
        said = lines.into_iter().collect();
        if !output.flush() {
            return Ok(0);
        }
        connection.rest();
        pools = connection
            .read(Reading::NODES, &mut Output::default())
            .and_then(|state| views(&state, &args.pools));
    }
}

fn lines(pools: &[PoolView]) -> Vec<String> {
    let of_pool = |pool: &PoolView| {
        let notes = pool
            .notes
            .iter()
            .map(|note| format!("pool {}: {}", pool.name, note.text.replace('\n', "; ")));
        let nodes = pool.nodes.iter().map(|node| {
            format!("node {}: {} {}", node.name, node.state, node.note)
                .trim_end()
                .into()
        });
        [pool.headline()]
            .into_iter()
            .chain(notes)
            .chain(nodes)
            .collect::<Vec<_>>()
    };
    pools.iter().flat_map(of_pool).collect()
}

fn style(urgency: Urgency) -> Style {
    match urgency {
        Urgency::Done => Style::Green,
        Urgency::Queued => Style::Plain,
        Urgency::Moving => Style::Cyan,
        Urgency::Waiting => Style::Yellow,
        Urgency::Failed => Style::Red,
    }
}

fn print(page: &mut Page, pool: &PoolView, all: bool) {
    let filled = (pool.updated * BAR)
        .checked_div(pool.total)
        .unwrap_or(BAR)
        .min(BAR);
    page.gap();
    page.spans(&[
        (Style::Bold, &format!("{:8} ", pool.name)),
        (style(pool.urgency), &"█".repeat(filled)),
        (Style::Dim, &"░".repeat(BAR - filled)),
        (Style::Plain, &format!(" {}/{}  ", pool.updated, pool.total)),
        (style(pool.urgency), &pool.state),
        (Style::Dim, &format!("  {}", pool.target)),
    ]);
    for note in &pool.notes {
        note.text
            .lines()
            .for_each(|line| page.line(style(note.urgency), format!("  {line}")));
        note.remedy
            .iter()
            .for_each(|remedy| page.line(Style::Dim, format!("  = {remedy}")));
    }
    if all || pool.nodes.len() <= LISTED {
        print_nodes(page, pool.nodes.iter());
    } else {
        print_summary(page, pool);
    }
}

/// How many nodes are in each state, and then those that need attention.
fn print_summary(page: &mut Page, pool: &PoolView) {
    let mut counts: Vec<_> = pool.summary.iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(**count));
    let counts: Vec<_> = counts
        .iter()
        .map(|(state, count)| format!("{count} {state}"))
        .collect();
    page.line(
        Style::Plain,
        format!(
            "    {}: {}",
            counted(pool.nodes.len(), "node"),
            counts.join(", ")
        ),
    );

    let mut troubled: Vec<_> = pool
        .nodes
        .iter()
        .filter(|node| node.urgency >= Urgency::Waiting)
        .collect();
    troubled.sort_by_key(|node| Reverse(node.urgency));
    print_nodes(page, troubled.iter().copied().take(LISTED));
    let rest = match troubled.len().saturating_sub(LISTED) {
        0 => String::new(),
        more => format!("{more} more need attention; "),
    };
    page.line(Style::Dim, format!("    {rest}--all lists every node"));
}

fn print_nodes<'a>(page: &mut Page, nodes: impl Iterator<Item = &'a NodeView>) {
    let mut rows = Vec::new();
    for node in nodes {
        let remarks = [Some(&node.note), node.remedy.as_ref()]
            .into_iter()
            .flatten();
        let remarks: Vec<_> = remarks
            .filter(|text| !text.is_empty())
            .map(String::as_str)
            .collect();
        rows.push((
            style(node.urgency),
            vec![node.name.clone(), node.state.into(), remarks.join("; ")],
        ));
    }
    page.table("    ", &rows);
}
