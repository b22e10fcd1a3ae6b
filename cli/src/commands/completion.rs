//! Shell completion, both for `kubectl-mco` itself and through kubectl.

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::output::{Output, Style};

const HELP: &str = "\
Examples:
  source <(kubectl-mco completion bash)
  ln -s kubectl-mco kubectl_complete-mco    beside it in PATH, so that kubectl's own completion covers `kubectl mco`";

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: &Args, output: &mut Output) -> anyhow::Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "kubectl-mco", &mut script);
    // The generator spells a dash in the program's name in two ways, and its bash script then matches no command.
    let script = String::from_utf8(script)?.replace("kubectl__subcmd__mco", "kubectl__mco");
    script
        .lines()
        .for_each(|line| output.page.line(Style::Plain, line));
    Ok(0)
}

/// kubectl runs `kubectl_complete-mco` with the words so far, and expects candidates and then a directive. Returns
/// whether this is such a run.
pub(crate) fn answer_kubectl(output: &mut Output) -> bool {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    if !words.next().is_some_and(|program| {
        program
            .trim_end_matches(".exe")
            .ends_with("kubectl_complete-mco")
    }) {
        return false;
    }
    let mut words: Vec<_> = words.collect();
    let current = words.pop().unwrap_or_default();
    let mut root = Cli::command();
    root.build();
    let command = words
        .iter()
        .find_map(|word| root.find_subcommand(word))
        .unwrap_or(&root);
    let spellings = |flag: &clap::Arg| {
        [
            flag.get_long().map(|long| format!("--{long}")),
            flag.get_short().map(|short| format!("-{short}")),
        ]
    };
    let open_flag = command.get_arguments().find(|flag| {
        flag.get_action().takes_values()
            && words
                .last()
                .is_some_and(|last| spellings(flag).contains(&Some(last.clone())))
    });

    let candidates: Vec<String> = match open_flag.or(command
        .get_positionals()
        .next()
        .filter(|_| !current.starts_with('-')))
    {
        Some(argument) => argument
            .get_possible_values()
            .iter()
            .map(|value| value.get_name().into())
            .collect(),
        None if current.starts_with('-') => command
            .get_arguments()
            .filter_map(|flag| spellings(flag)[0].take())
            .collect(),
        None => command
            .get_subcommands()
            .map(|command| command.get_name().into())
            .collect(),
    };
    candidates
        .iter()
        .filter(|candidate| candidate.starts_with(&current))
        .for_each(|candidate| output.page.line(Style::Plain, candidate));
    // 4 keeps the shell from offering file names.
    output.page.line(
        Style::Plain,
        if candidates.is_empty() { ":0" } else { ":4" },
    );
    true
}
