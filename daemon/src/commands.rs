//! What each command of the command line does.

use std::io::Write;
use std::path::Path;

use crate::cli::{Cli, StartFlags};
use crate::host::{Host, UpdateOutcome};
use crate::node::{Daemon, Options};
use crate::programs;
use crate::systemd::OnInhibitor;

pub(crate) fn run(command: Cli) -> anyhow::Result<()> {
    match command {
        Cli::Start(flags) => start(flags),
        Cli::Release(flag) => release(&flag.root),
        Cli::Undo => undo(),
        Cli::Enter {
            root,
            program,
            arguments,
        } => Err(programs::enter(&root, &program, &arguments)),
    }
}

fn start(flags: StartFlags) -> anyhow::Result<()> {
    let host = Host::open(&flags.host.root)?;
    let _daemon_lock = host.lock_out_other_daemons()?;

    let options = Options {
        node_name: flags.node_name,
        undo_after: flags.undo_after,
        repair_drift: flags.repair_drift,
    };
    mco_common::run(&flags.common, &Daemon::new(host, options))
}

fn release(root: &Path) -> anyhow::Result<()> {
    let message = match Host::open(root)?.release()? {
        Some(config) => format!(
            "Released {root:?} from config {config}. Nothing was restarted; reboot it if that \
             config had units, kernel arguments or KubeletConfigs."
        ),
        None => format!("The daemon has no state on {root:?}, so there is nothing to release."),
    };
    print_line(&message)
}

/// The undo timer runs this on the host itself and not in a pod, so the root is `/`.
fn undo() -> anyhow::Result<()> {
    let host = Host::open(Path::new("/"))?;
    match host.undo()? {
        UpdateOutcome::Undone(failure) => print_line(&failure.reason),
        UpdateOutcome::AwaitingReboot {
            undoing: Some(failure),
        } => {
            // The bad config itself may have started a program that blocks shutdowns, and nobody
            // may be able to reach the host. The reason is printed even if the reboot fails.
            let rebooted = host.reboot(OnInhibitor::Override);
            let printed = print_line(&format!("{}; rebooting", failure.reason));
            rebooted?;
            printed
        }
        // `Host::undo` turns any journal into an undo, so of these only `Idle` occurs.
        UpdateOutcome::Idle
        | UpdateOutcome::Installed
        | UpdateOutcome::AwaitingPlan
        | UpdateOutcome::AwaitingConfirmation(_)
        | UpdateOutcome::AwaitingReboot { undoing: None } => print_line("No update is under way."),
    }
}

/// Unlike `println!`, this returns an error instead of panicking if the output is closed.
fn print_line(line: &str) -> anyhow::Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}
