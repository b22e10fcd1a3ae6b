//! Shell completion, both for `kubectl-mco` itself and through kubectl.
//!
//! To complete `kubectl mco ...`, kubectl runs a program named `kubectl_complete-mco` with the
//! words so far. It expects one candidate on each line, and then a directive for the shell.

use std::env;

use clap::{Arg, Command};
use clap_complete::Shell;

use crate::exit::Exit;
use crate::output::style::PLAIN;
use crate::output::{Output, Page};

const KUBECTL_COMPLETER: &str = "kubectl_complete-mco";
/// The directive that lets the shell offer file names.
const OFFER_FILE_NAMES: &str = ":0";
/// The directive that keeps the shell from offering file names.
const OFFER_NO_FILE_NAMES: &str = ":4";

const EXAMPLES: &str = "\
Examples:
  source <(kubectl-mco completion bash)
  ln -s kubectl-mco kubectl_complete-mco    beside it in PATH, so that kubectl's own completion \
covers `kubectl mco`";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

/// `program` is the definition of the whole command line.
pub(crate) fn run(args: &Args, mut program: Command, output: &mut Output) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "kubectl-mco", &mut script);

    // The generator spells the dash in the program's name in two ways. Unless they are made the
    // same, its bash script matches no command.
    let script = String::from_utf8(script)?.replace("kubectl__subcmd__mco", "kubectl__mco");

    for line in script.lines() {
        output.page.line(PLAIN, line);
    }
    Ok(Exit::Success)
}

/// Whether this program has been started under the name of kubectl's completer.
pub(crate) fn is_run_by_kubectl() -> bool {
    let program = env::args_os().next().unwrap_or_default();
    let program = program.to_string_lossy();
    program
        .trim_end_matches(".exe")
        .ends_with(KUBECTL_COMPLETER)
}

/// Completes the last argument of this process. `program` is the definition of the command line.
pub(crate) fn answer_kubectl(mut program: Command, page: &mut Page) {
    let mut finished_words = Vec::new();
    for word in env::args_os().skip(1) {
        finished_words.push(word.to_string_lossy().into_owned());
    }
    let partial_word = finished_words.pop().unwrap_or_default();

    // Building copies the global flags into each subcommand.
    program.build();
    let candidates = candidates(&program, &finished_words, &partial_word);

    for candidate in &candidates {
        if candidate.starts_with(&partial_word) {
            page.line(PLAIN, candidate);
        }
    }
    if candidates.is_empty() {
        page.line(PLAIN, OFFER_FILE_NAMES);
    } else {
        page.line(PLAIN, OFFER_NO_FILE_NAMES);
    }
}

/// Every word that could stand in the place of `partial_word`.
fn candidates(program: &Command, finished_words: &[String], partial_word: &str) -> Vec<String> {
    let subcommand = finished_words
        .iter()
        .find_map(|word| program.find_subcommand(word));
    let command = subcommand.unwrap_or(program);

    if let Some(previous_word) = finished_words.last()
        && let Some(flag) = find_flag_with_value(command, previous_word)
    {
        return possible_values(flag);
    }
    if partial_word.starts_with('-') {
        return command.get_arguments().filter_map(long_form).collect();
    }
    if let Some(positional) = command.get_positionals().next() {
        return possible_values(positional);
    }
    let subcommand_names = command.get_subcommands().map(Command::get_name);
    subcommand_names.map(str::to_owned).collect()
}

/// The flag that `word` spells, if that flag takes a value.
fn find_flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    for flag in command.get_arguments() {
        let is_spelled =
            long_form(flag).as_deref() == Some(word) || short_form(flag).as_deref() == Some(word);
        if is_spelled && flag.get_action().takes_values() {
            return Some(flag);
        }
    }
    None
}

fn long_form(flag: &Arg) -> Option<String> {
    Some(format!("--{}", flag.get_long()?))
}

fn short_form(flag: &Arg) -> Option<String> {
    Some(format!("-{}", flag.get_short()?))
}

fn possible_values(argument: &Arg) -> Vec<String> {
    let mut names = Vec::new();
    for value in argument.get_possible_values() {
        names.push(value.get_name().to_owned());
    }
    names
}
