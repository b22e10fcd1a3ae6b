//! The command line and its three subcommands.

use std::io::{ErrorKind, Write};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser};
use mco_common::StartArgs;

use crate::bootstrap::BootstrapCommand;
use crate::operator::Operator;
use crate::release::ReleaseArgs;

/// Writes the versioned ControllerConfig, creates the built-in pools, and reports on
/// ClusterOperator machine-config.
#[derive(Parser)]
#[command(version)]
enum Cli {
    /// Print every CRD that mco-rs uses, as YAML
    Crds,
    /// Run against a cluster until stopped
    Start(Box<StartCommand>),
    /// Write the ControllerConfig and the built-in pools to files, with no API server
    Bootstrap(BootstrapCommand),
}

/// Runs the program with the arguments of this process.
pub fn main() -> ExitCode {
    mco_common::main(run)
}

fn run(cli: Cli) -> anyhow::Result<()> {
    match cli {
        Cli::Crds => print_crds(),
        Cli::Start(start) => start.run(),
        Cli::Bootstrap(bootstrap) => bootstrap.run(),
    }
}

fn print_crds() -> anyhow::Result<()> {
    let yaml = mco_crds::definitions_yaml()?;
    match std::io::stdout().write_all(yaml.as_bytes()) {
        Ok(()) => Ok(()),
        // A reader such as `head` may close the pipe early, which is no failure.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        Err(error) => Err(error.into()),
    }
}

#[derive(Args)]
struct StartCommand {
    /// How long the pool master or worker must be missing before it is created again. Keep this
    /// equal to the controller's --settle
    #[arg(
        long,
        value_name = "TIME",
        default_value = "5s",
        value_parser = mco_common::parse_duration_flag,
        allow_hyphen_values = true
    )]
    settle: Duration,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    common: StartArgs,
    #[command(flatten)]
    cluster_version: mco_cluster_version::Flags,
}

impl StartCommand {
    fn run(self) -> anyhow::Result<()> {
        let operator = Operator {
            release: self.release.resolve(self.common.build_version()),
            namespace: self.common.namespace().into(),
            settle: self.settle,
            cluster_version: self.cluster_version.settings()?,
        };
        mco_common::run(&self.common, &operator)
    }
}
