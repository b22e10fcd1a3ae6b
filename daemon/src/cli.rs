//! The daemon's command line. The doc comments on commands and flags are their help texts.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::{Arg, Args, Parser};
use mco_common::{StartArgs, parse_duration_flag};

const MIN_UNDO_AFTER: Duration = Duration::from_secs(5);

/// Applies a Node's desired MachineConfig to its host, as a transaction.
#[derive(Parser)]
#[command(version)]
pub(crate) enum Cli {
    /// Run against a cluster until stopped
    // Every program has these two flags, but the daemon elects no leader and needs no namespace.
    #[command(mut_arg("leader_elect", hide), mut_arg("namespace", hide))]
    Start(StartFlags),
    /// Restore every backup and remove the daemon's state from a host. Stop its daemon first
    Release(RootFlag),
    /// Undo the update under way, if there is one. The undo timer runs this
    #[command(hide = true)]
    Undo,
    /// Run a program inside a root. The daemon uses this to run the host's programs
    #[command(hide = true)]
    Enter {
        root: PathBuf,
        program: OsString,
        arguments: Vec<OsString>,
    },
}

#[derive(Args)]
pub(crate) struct RootFlag {
    /// The host's root file system. Nothing outside it is touched
    #[arg(long, value_name = "DIR")]
    pub(crate) root: PathBuf,
}

#[derive(Args)]
pub(crate) struct StartFlags {
    /// The name of this host's Node
    #[arg(long, value_name = "NAME", env = "NODE_NAME", value_parser = parse_node_name)]
    pub(crate) node_name: String,
    #[command(flatten)]
    pub(crate) host: RootFlag,
    /// How long the daemon has to reach the API server after a restart or a reboot. After that,
    /// the host undoes the update
    #[arg(
        long,
        value_name = "TIME",
        default_value = "10m",
        value_parser = parse_undo_after,
        allow_hyphen_values = true
    )]
    pub(crate) undo_after: Duration,
    /// Restore files that have drifted, instead of reporting the node as degraded
    #[arg(long)]
    pub(crate) repair_drift: bool,
    #[command(flatten)]
    pub(crate) common: StartArgs,
}

fn hide(flag: Arg) -> Arg {
    flag.hide(true)
}

fn parse_node_name(name: &str) -> anyhow::Result<String> {
    let starts_well = name.starts_with(|first: char| first.is_ascii_alphanumeric());
    let has_valid_characters = name
        .bytes()
        .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'));
    ensure!(
        starts_well && has_valid_characters,
        "write the name that kubectl get nodes shows"
    );
    Ok(name.to_owned())
}

fn parse_undo_after(text: &str) -> anyhow::Result<Duration> {
    let duration = parse_duration_flag(text)?;
    ensure!(duration >= MIN_UNDO_AFTER, "write 5s or more");
    Ok(duration)
}
