//! `kubectl mco`: shows what a MachineConfig will do before it is applied. It never writes to a cluster.
//!
//! A command reads its [`input`], decides with the controller's own renderer and planner, and fills an [`Output`].

mod commands;
mod forecast;
mod input;
mod output;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{completion, create, diff, explain, plan, release, render, validate};
use crate::input::ClusterArgs;
use crate::output::Output;

/// Checks MachineConfigs, and shows what they will do before they are applied. It never writes to a cluster.
#[derive(Parser)]
#[command(name = "kubectl-mco", bin_name = "kubectl mco", version, max_term_width = 120)]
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
    Release(Box<release::Args>),
    Completion(completion::Args),
}

fn main() -> ExitCode {
    let mut output = Output::default();
    if completion::answer_kubectl(&mut output) {
        return output.finish(Ok(0), 1);
    }
    let Cli { command, cluster, show_secrets } = Cli::parse();
    output.show_secrets = show_secrets;
    // As with `kubectl diff`, where 1 says that there are differences.
    let failure = if matches!(command, Command::Plan(_) | Command::Diff(_)) { 2 } else { 1 };
    let outcome = match command {
        Command::Validate(args) => validate::run(&args, &mut output),
        Command::Render(args) => render::run(&args, &cluster, &mut output),
        Command::Plan(args) => plan::run(&args, &cluster, &mut output),
        Command::Diff(args) => diff::run(&args, &cluster, &mut output),
        Command::Explain(args) => explain::run(&args, &cluster, &mut output),
        Command::Create(args) => create::run(&args, &mut output),
        Command::Release(args) => release::run(&args, &mut output),
        Command::Completion(args) => completion::run(&args, &mut output),
    };
    output.finish(outcome, failure)
}
