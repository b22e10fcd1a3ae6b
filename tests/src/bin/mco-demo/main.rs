//! `cargo demo`: the real operator, controller and daemons on a real API server. Each host is a folder.

mod stage;
mod story;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

use crate::stage::Stage;

/// Shows a rollout, a bad config, a canary, drift, a refused upgrade and a completed one, on a control plane of its own on loopback.
///
/// Each node's host is a temporary folder, and nothing else on this machine is changed.
#[derive(Parser)]
#[command(name = "cargo demo", bin_name = "cargo demo")]
struct Options {
    /// Keep the cluster running afterwards, and print its kubeconfig
    #[arg(long)]
    keep: bool,
    /// Roll out the MachineConfigs in this folder, in place of the story
    #[arg(long, value_name = "DIR")]
    configs: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    match until_interrupted(Options::parse()).await {
        Ok(code) => code,
        Err(error)
            if error
                .downcast_ref::<std::io::Error>()
                .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Dropping the demo stops its processes and deletes its folder.
async fn until_interrupted(options: Options) -> anyhow::Result<ExitCode> {
    let [interrupt, terminate, hangup] = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ]
    .map(signal);
    let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
    tokio::select! {
        outcome = demo(options) => return outcome.map(|()| ExitCode::SUCCESS),
        _ = interrupt.recv() => {}
        _ = terminate.recv() => {}
        _ = hangup.recv() => {}
    }
    eprintln!("\nStopped. The cluster and its files are gone.");
    Ok(ExitCode::from(130))
}

async fn demo(Options { keep, configs }: Options) -> anyhow::Result<()> {
    let configs = configs
        .map(|folder| {
            folder
                .canonicalize()
                .with_context(|| format!("cannot read --configs {folder:?}"))
        })
        .transpose()?;
    let mut stage = Stage::set().await?;
    story::installation(&stage).await?;
    let all_well = match configs {
        Some(folder) => story::own_configs(&mut stage, &folder).await?,
        None => {
            story::rollout(&stage).await?;
            story::bad_config(&stage).await?;
            story::canary(&stage).await?;
            story::drift(&stage).await?;
            story::refused_upgrade(&mut stage).await?;
            story::upgrade(&mut stage).await?;
            true
        }
    };
    if keep {
        stage.keep().await?;
    }
    stage.say("Done. The cluster is removed now; `cargo demo --keep` leaves it running for you to try things.")?;
    ensure!(
        all_well,
        "a pool could not take your MachineConfigs; the reasons are above"
    );
    Ok(())
}
