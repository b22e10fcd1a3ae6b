//! `kubectl mco`: shows what a MachineConfig will do before it is applied, and follows and steers its rollout.
//!
//! A command reads its [`input`], decides with the controller's own renderer and planner, and fills an [`Output`].

mod commands;
mod forecast;
mod input;
mod output;
mod progress;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{
    accept, completion, create, diff, explain, history, pause, plan, release, render, retry,
    rollback, status, validate, wait,
};
use crate::input::ClusterArgs;
use crate::output::Output;

/// Checks MachineConfigs, and shows what they will do, and follows their rollout. Only pause, resume, rollback, retry
/// and accept write to a cluster.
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
    Status(status::Args),
    Wait(wait::Args),
    History(history::Args),
    /// Start no further node of a pool
    Pause(pause::Args),
    /// Let a paused pool go on
    Resume(pause::Args),
    Rollback(rollback::Args),
    Retry(retry::Args),
    Accept(accept::Args),
    Release(Box<release::Args>),
    Completion(completion::Args),
}

fn main() -> ExitCode {
    let mut output = Output::default();
    if completion::answer_kubectl(&mut output) {
        return output.finish(Ok(0), 1);
    }
    let Cli {
        command,
        cluster,
        show_secrets,
    } = Cli::parse();
    output.show_secrets = show_secrets;
    // As with `kubectl diff`, where 1 says that there are differences.
    let failure = if matches!(command, Command::Plan(_) | Command::Diff(_)) {
        2
    } else {
        1
    };
    let outcome = match command {
        Command::Validate(args) => validate::run(&args, &mut output),
        Command::Render(args) => render::run(&args, &cluster, &mut output),
        Command::Plan(args) => plan::run(&args, &cluster, &mut output),
        Command::Diff(args) => diff::run(&args, &cluster, &mut output),
        Command::Explain(args) => explain::run(&args, &cluster, &mut output),
        Command::Create(args) => create::run(&args, &mut output),
        Command::Status(args) => status::run(&args, &cluster, &mut output),
        Command::Wait(args) => wait::run(&args, &cluster, &mut output),
        Command::History(args) => history::run(&args, &cluster, &mut output),
        Command::Pause(args) => pause::set_paused(&args, true, &cluster, &mut output),
        Command::Resume(args) => pause::set_paused(&args, false, &cluster, &mut output),
        Command::Rollback(args) => rollback::run(&args, &cluster, &mut output),
        Command::Retry(args) => retry::run(&args, &cluster, &mut output),
        Command::Accept(args) => accept::run(&args, &cluster, &mut output),
        Command::Release(args) => release::run(&args, &mut output),
        Command::Completion(args) => completion::run(&args, &mut output),
    };
    output.finish(outcome, failure)
}
