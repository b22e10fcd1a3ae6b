//! `mco-launcher PROFILE_FOLDER PROGRAM [ARGUMENT]...` builds the workspace and becomes one of its
//! programs. The aliases in `.cargo/config.toml` call it.

use std::env;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use mco_launcher::{BINARIES_VARIABLE, build_workspace};

fn main() -> ExitCode {
    let error = match build_command() {
        // `exec` returns only if it fails.
        Ok(mut command) => command.exec(),
        Err(error) => error,
    };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

/// Builds the programs, and returns the command for the one that was asked for.
fn build_command() -> io::Result<Command> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [profile_folder, program, program_arguments @ ..] = arguments.as_slice() else {
        return Err(io::Error::other(
            "usage: mco-launcher PROFILE_FOLDER PROGRAM [ARGUMENT]...",
        ));
    };

    build_workspace(&profile_folder.to_string_lossy())?;

    // This program is `debug/mco-launcher` in the target folder, wherever that is.
    let mut programs = env::current_exe()?;
    programs.pop();
    programs.set_file_name(profile_folder);

    let mut command = Command::new(programs.join(program));
    command.args(program_arguments);
    if env::var_os(BINARIES_VARIABLE).is_none() {
        command.env(BINARIES_VARIABLE, programs);
    }
    Ok(command)
}
