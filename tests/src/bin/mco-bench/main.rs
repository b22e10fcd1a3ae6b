//! `cargo benchmark`: runs the release binaries on a real API server, and measures from outside.
//!
//! `render`, `large_configs`, `rollout`, `joining`, `handover`, `idle_daemon` and `cli` each measure
//! one subject on a cluster of their own. `usage` reads a process's figures from /proc, `report`
//! prints them with their targets, and `plot` draws the rollouts. `objects` has the objects that the
//! benchmarks create, and `concurrent` writes many of them.

mod cli;
mod concurrent;
mod handover;
mod idle_daemon;
mod joining;
mod large_configs;
mod objects;
mod plot;
mod render;
mod report;
mod rollout;
mod usage;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::report::Report;

/// Measures the release binaries on a control plane of its own on loopback. Exits 1 if a target is
/// missed.
#[derive(Parser)]
#[command(name = "cargo benchmark", bin_name = "cargo benchmark")]
struct Options {
    /// What to measure [default: all]
    parts: Vec<Part>,
    /// The sizes of the rollouts
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "100,500,1000,2500,5000",
        value_parser = clap::value_parser!(u16).range(10..=10_000)
    )]
    nodes: Vec<u16>,
    /// The sizes of the rollouts with evictions
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "300,1000",
        value_parser = clap::value_parser!(u16).range(10..=10_000)
    )]
    eviction_nodes: Vec<u16>,
    /// The size of the cluster for the parts `secret` and `template`
    #[arg(long, default_value_t = 5000, value_parser = clap::value_parser!(u16).range(10..=10_000))]
    node_config_nodes: u16,
    /// Draw the rollouts' figures into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

/// The parts run in this order, whatever their order on the command line.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Render,
    LargeConfigs,
    Rollout,
    Drain,
    Evictions,
    Secret,
    Template,
    Joining,
    Handover,
    IdleDaemon,
    Cli,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let mut report = Report::default();
    for part in Part::value_variants() {
        if options.parts.is_empty() || options.parts.contains(part) {
            run_part(*part, &options, &mut report).await?;
        }
    }
    report.finish()
}

async fn run_part(part: Part, options: &Options, report: &mut Report) -> anyhow::Result<()> {
    match part {
        Part::Render => render::run(report).await,
        Part::LargeConfigs => large_configs::run(report).await,
        Part::Rollout => {
            let results = rollout::run_at_each_size(report, &options.nodes).await?;
            if let Some(path) = &options.plot {
                std::fs::write(path, plot::svg(&results))?;
            }
            Ok(())
        }
        Part::Drain => rollout::run_with_drains_and_pods(report).await,
        Part::Evictions => rollout::evictions::run(report, &options.eviction_nodes).await,
        Part::Secret => rollout::secret::run(report, options.node_config_nodes.into()).await,
        Part::Template => rollout::template::run(report, options.node_config_nodes.into()).await,
        Part::Joining => joining::run(report).await,
        Part::Handover => handover::run(report).await,
        Part::IdleDaemon => idle_daemon::run(report).await,
        Part::Cli => cli::run(report).await,
    }
}
