//! `cargo demo`: the real operator, controller and daemons on a real API server.
//!
//! Each node's host is a folder. `scenarios` has what the demo shows, and is the place to start
//! reading. `cluster` sets the cluster up, `commands` runs the commands that the reader sees, and
//! `terminal` prints.

mod cluster;
mod commands;
mod scenarios;
mod terminal;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::cluster::DemoCluster;
use crate::terminal::{say, shell_quote};

/// The exit status with which a shell reports an end by Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Shows a rollout, a bad config, a canary, drift, a refused upgrade and a completed one, on a
/// control plane of its own on loopback.
///
/// Each node's host is a temporary folder, and nothing else on this machine is changed.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Options {
    /// Keep the cluster running afterwards, and print its kubeconfig
    #[arg(long)]
    keep: bool,
    /// Roll out the NodeConfigs and MachineConfigs in this folder, in place of the built-in scenarios
    #[arg(long, value_name = "DIR")]
    configs: Option<PathBuf>,
    /// Only start the cluster, and keep it running for the tutorial
    #[arg(long, conflicts_with = "configs")]
    tutorial: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    match run_until_interrupted(Options::parse()).await {
        Ok(code) => code,
        // The reader has stopped reading, as with `cargo demo | head`.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.kind() == io::ErrorKind::BrokenPipe,
        None => false,
    }
}

/// A signal drops the running demo, which stops its processes and deletes its folder.
async fn run_until_interrupted(options: Options) -> anyhow::Result<ExitCode> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;

    tokio::select! {
        result = run(options) => {
            result?;
            return Ok(ExitCode::SUCCESS);
        }
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    eprintln!("\nStopped. The cluster and its files are gone.");
    Ok(ExitCode::from(INTERRUPTED))
}

async fn run(mut options: Options) -> anyhow::Result<()> {
    // `oc` runs in another folder, so it needs an absolute path.
    if let Some(folder) = &mut options.configs {
        *folder = folder
            .canonicalize()
            .with_context(|| format!("cannot read --configs {folder:?}"))?;
    }

    terminal::print("Starting etcd and kube-apiserver on loopback.\n")?;
    let mut cluster = DemoCluster::start().await?;
    scenarios::new_cluster::show(&cluster).await?;

    if options.tutorial {
        scenarios::tutorial::prepare(&cluster).await?;
        std::future::pending::<()>().await;
    }

    let mut degraded_pools = Vec::new();
    match &options.configs {
        Some(folder) => {
            degraded_pools = scenarios::user_configs::show(&mut cluster, folder).await?
        }
        None => scenarios::show_tour(&mut cluster).await?,
    }

    if options.keep {
        explain_how_to_connect(&cluster)?;
        std::future::pending::<()>().await;
    }
    say("Done. The cluster is removed now; \
         `cargo demo --keep` leaves it running for you to try things.")?;
    ensure!(
        degraded_pools.is_empty(),
        "a pool could not take your configs; the reasons are above"
    );
    Ok(())
}

fn explain_how_to_connect(cluster: &DemoCluster) -> anyhow::Result<()> {
    let plane = &cluster.sandbox.plane;
    let kubeconfig = shell_quote(&plane.kubeconfig("admin").to_string_lossy());
    let client = shell_quote(&plane.client_program().to_string_lossy());
    let folder = plane.folder().display();
    say(&format!(
        "The cluster stays up until you press Ctrl-C. In another terminal:\n\
         \n  export KUBECONFIG={kubeconfig}\
         \n  {client} get mcp\n\
         \nThe logs are in {folder}, and each node's files are in hosts/ there."
    ))
}
