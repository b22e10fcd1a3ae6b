//! `cargo benchmark`: release binaries on a real API server, measured from outside.

mod handover;
mod idle_daemon;
mod measure;
mod plot;
mod render;
mod rollout;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::measure::Report;

/// Measures the release binaries on a control plane of its own on loopback. Exits 1 if a target is missed.
#[derive(Parser)]
#[command(name = "cargo benchmark", bin_name = "cargo benchmark")]
struct Options {
    /// What to measure [default: all]
    parts: Vec<Part>,
    /// The sizes of the rollouts
    #[arg(long, value_delimiter = ',', default_value = "100,500,1000,2500,5000", value_parser = clap::value_parser!(u16).range(10..=10_000))]
    nodes: Vec<u16>,
    /// Draw the rollouts' figures into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Render,
    Rollout,
    Drain,
    Handover,
    IdleDaemon,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (Options { parts, nodes, plot }, mut report) = (Options::parse(), Report::default());
    for part in Part::value_variants()
        .iter()
        .filter(|part| parts.is_empty() || parts.contains(part))
    {
        match part {
            Part::Render => render::run(&mut report).await?,
            Part::Rollout => {
                let figures = rollout::by_size(&mut report, &nodes).await?;
                plot.iter()
                    .try_for_each(|path| std::fs::write(path, plot::svg(&figures)))?;
            }
            Part::Drain => rollout::with_drains_and_pods(&mut report).await?,
            Part::Handover => handover::run(&mut report).await?,
            Part::IdleDaemon => idle_daemon::run(&mut report).await?,
        }
    }
    report.finish()
}
