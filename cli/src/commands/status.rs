//! `status`: where is each pool and node, what holds it back, and what should I do?

use std::collections::BTreeSet;

use serde_json::json;

use crate::input::{ClusterArgs, Reading, State};
use crate::output::{Format, Output, Page, Style, counted};
use crate::progress::{self, Mood, PoolView};

/// The most nodes that a pool lists without --all.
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

fn style(mood: Mood) -> Style {
    match mood {
        Mood::Done => Style::Green,
        Mood::Queued => Style::Plain,
        Mood::Moving => Style::Cyan,
        Mood::Waiting => Style::Yellow,
        Mood::Failed => Style::Red,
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
        (style(pool.mood), &"█".repeat(filled)),
        (Style::Dim, &"░".repeat(BAR - filled)),
        (Style::Plain, &format!(" {}/{}  ", pool.updated, pool.total)),
        (style(pool.mood), &pool.state),
        (Style::Dim, &format!("  {}", pool.target)),
    ]);
    for note in &pool.notes {
        note.text
            .lines()
            .for_each(|line| page.line(style(note.mood), format!("  {line}")));
        note.remedy
            .iter()
            .for_each(|remedy| page.line(Style::Dim, format!("  = {remedy}")));
    }
    let mut nodes: Vec<_> = pool.nodes.iter().collect();
    if !all && nodes.len() > LISTED {
        nodes.sort_by_key(|node| std::cmp::Reverse(node.mood));
        nodes.truncate(LISTED);
    }
    let rows = nodes.iter().map(|node| {
        let note = node.remedy.map_or(node.note.clone(), |remedy| {
            format!("{}; {remedy}", node.note)
        });
        (
            style(node.mood),
            vec![
                node.name.clone(),
                node.state.into(),
                note.trim_start_matches("; ").into(),
            ],
        )
    });
    page.table("    ", &rows.collect::<Vec<_>>());
    if nodes.len() < pool.nodes.len() {
        page.line(
            Style::Dim,
            format!(
                "    and {}; --all lists them",
                counted(pool.nodes.len() - nodes.len(), "more node")
            ),
        );
    }
}
