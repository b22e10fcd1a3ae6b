//! `kubectl mco` shows what a MachineConfig will do before it is applied, and follows and steers
//! its rollout.
//!
//! Every command takes the same three steps: it reads its input, works out a result, and prints it.
//! The result comes from the libraries that the cluster itself runs, so a preview cannot disagree
//! with what happens. [`mco_render`] merges MachineConfigs and plans what a node has to do, and
//! [`mco_rollout`], the *rollout core*, decides which nodes update when.
//!
//! Start reading at [`commands::render`], which is short, and then at [`commands::plan`], which
//! uses almost everything.
//!
//! | Module | Job |
//! |---|---|
//! | [`commands`] | The flags and the steps of each command |
//! | [`input`] | Reads objects from files, a dump or a cluster, and writes to a cluster |
//! | [`repository`] | Splits a repository into the groups that are applied together |
//! | [`check`] | Finds mistakes in MachineConfigs, pools and RolloutPolicies |
//! | [`forecast`] | Works out what a change would do to each pool and node |
//! | [`change`] | Makes a change on a copy of the cluster, and generates MachineConfigs |
//! | [`progress`] | Describes where each pool and node stands at present |
//! | [`snapshot`] | Holds the objects that were read, and passes them to the libraries |
//! | [`openshift`] | Knows what each release of OpenShift does |
//! | [`output`] | Collects text, data and problems, and prints them safely |
//! | [`exit`] | The exit statuses |
//!
//! Each module uses only those below it in this table.
//!
//! # Words
//!
//! - A *source* is a MachineConfig that is an input of a render. A pool's sources are merged into
//!   one *rendered config*, and the one that its nodes should run is the pool's *target*.
//! - A pool's *record* is what the controller remembers about it, such as its history. The record's
//!   *wanted* config is what the sources render to. That is the target, unless it was rolled back.
//! - A *generator* is a KubeletConfig or a ContainerRuntimeConfig, of which a controller makes
//!   MachineConfigs.
//! - A *NodeConfig* becomes one MachineConfig for each of its roles. It is not called a generator,
//!   because it selects no pools and so takes a path of its own.
//! - A *wave* is a group of nodes that start their updates together.
//! - A *dump* is the saved output of `oc get`, which stands in for a cluster.
//! - A *problem* is an error or a warning, with a *remedy* that says what to do about it.
//! - *Our* controller is that of mco-rs. The CLI also reads clusters that run OpenShift's.

mod change;
mod check;
mod commands;
mod exit;
mod forecast;
mod input;
mod openshift;
mod output;
mod progress;
mod repository;
mod snapshot;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use mco_manifests::Secrets;

use crate::commands::{
    accept, completion, convert, create, describe, diff, drift, explain, history, pause, plan,
    reboot, release, release_hosts, render, retry, rollback, status, validate, wait,
};
use crate::exit::Exit;
use crate::input::ClusterArgs;
use crate::output::Output;

/// Checks NodeConfigs and MachineConfigs, shows what they will do, and follows their rollout. Only
/// pause, resume, rollback, retry, accept, reboot, release-hosts and drift --repair write to a cluster.
#[derive(Parser)]
#[command(
    name = "kubectl-mco",
    bin_name = "kubectl mco",
    version,
    max_term_width = 120
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    cluster: ClusterArgs,
    /// Show password hashes and the contents of files that are not world-readable
    #[arg(long, global = true, help_heading = "Output")]
    show_secrets: bool,
}

#[derive(Subcommand)]
enum Command {
    Validate(validate::Args),
    Render(render::Args),
    Plan(plan::Args),
    Diff(diff::Args),
    Explain(explain::Args),
    Create(Box<create::Args>),
    Convert(convert::Args),
    Status(status::Args),
    Describe(describe::Args),
    Drift(drift::Args),
    Wait(wait::Args),
    History(history::Args),
    /// Start no further node of a pool
    Pause(pause::Args),
    /// Let a paused pool go on
    Resume(pause::Args),
    Rollback(rollback::Args),
    Retry(retry::Args),
    Accept(accept::Args),
    Reboot(reboot::Args),
    ReleaseHosts(release_hosts::Args),
    Release(Box<release::Args>),
    Completion(completion::Args),
}

fn main() -> ExitCode {
    if completion::is_run_by_kubectl() {
        let mut output = Output::new(Secrets::Hide);
        completion::answer_kubectl(Cli::command(), &mut output.page);
        return output.finish(Ok(Exit::Success), Exit::Failure).into();
    }

    let cli = Cli::parse();
    let mut output = Output::new(cli.secrets());
    let result = cli.command.run(&cli.cluster, &mut output);
    output.finish(result, cli.command.exit_on_error()).into()
}

impl Cli {
    fn secrets(&self) -> Secrets {
        if self.show_secrets {
            Secrets::Show
        } else {
            Secrets::Hide
        }
    }
}

impl Command {
    fn run(&self, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
        match self {
            Self::Validate(args) => validate::run(args, cluster, output),
            Self::Render(args) => render::run(args, cluster, output),
            Self::Plan(args) => plan::run(args, cluster, output),
            Self::Diff(args) => diff::run(args, cluster, output),
            Self::Explain(args) => explain::run(args, cluster, output),
            Self::Create(args) => create::run(args, output),
            Self::Convert(args) => convert::run(args, cluster, output),
            Self::Status(args) => status::run(args, cluster, output),
            Self::Describe(args) => describe::run(args, cluster, output),
            Self::Drift(args) => drift::run(args, cluster, output),
            Self::Wait(args) => wait::run(args, cluster, output),
            Self::History(args) => history::run(args, cluster, output),
            Self::Pause(args) => pause::pause(args, cluster, output),
            Self::Resume(args) => pause::resume(args, cluster, output),
            Self::Rollback(args) => rollback::run(args, cluster, output),
            Self::Retry(args) => retry::run(args, cluster, output),
            Self::Accept(args) => accept::run(args, cluster, output),
            Self::Reboot(args) => reboot::run(args, cluster, output),
            Self::ReleaseHosts(args) => release_hosts::run(args, cluster, output),
            Self::Release(args) => release::run(args, output),
            Self::Completion(args) => completion::run(args, Cli::command(), output),
        }
    }

    fn exit_on_error(&self) -> Exit {
        match self {
            Self::Plan(_) | Self::Diff(_) | Self::Drift(_) => Exit::ComparisonFailure,
            _ => Exit::Failure,
        }
    }
}
