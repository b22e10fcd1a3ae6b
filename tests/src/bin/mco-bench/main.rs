//! `cargo benchmark`: release binaries on a real API server, measured from outside.

mod idle_daemon;

use clap::Parser;

/// Measures the release binaries on a control plane of its own on loopback.
#[derive(Parser)]
#[command(name = "cargo benchmark", bin_name = "cargo benchmark")]
struct Options {}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    Options::parse();
    idle_daemon::run().await
}
