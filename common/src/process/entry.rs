//! The `main` function that the operator, the controller and the daemon share.

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use clap::error::ErrorKind;

const COMMAND_FAILED: u8 = 1;
const INVALID_USAGE: u8 = 2;

/// Parses the command line and runs `command`. A failure is printed on standard error.
pub fn main<Cli: Parser>(command: impl FnOnce(Cli) -> anyhow::Result<()>) -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if is_help_or_version(&error) => error.exit(),
        Err(error) => return fail(&usage_error_on_one_line(&error), INVALID_USAGE),
    };

    match command(cli) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => fail(&format!("error: {error:#}"), COMMAND_FAILED),
    }
}

/// Clap returns the help and the version as errors. Those are printed in full.
fn is_help_or_version(error: &clap::Error) -> bool {
    !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
}

/// Clap's message and tips without its usage text, so that the error is one line in a pod's log.
fn usage_error_on_one_line(error: &clap::Error) -> String {
    let full_text = error.to_string();
    let mut paragraphs = Vec::new();
    for paragraph in full_text.split("\n\n") {
        if paragraph.starts_with("Usage:") || paragraph.starts_with("For more") {
            break;
        }
        paragraphs.push(paragraph);
    }

    let message = paragraphs.join(";");
    let words: Vec<&str> = message.split_whitespace().collect();
    format!("{}; see --help", words.join(" "))
}

fn fail(message: &str, exit_code: u8) -> ExitCode {
    // `eprintln!` would panic if standard error is closed.
    let _ = writeln!(std::io::stderr(), "{message}");
    ExitCode::from(exit_code)
}
