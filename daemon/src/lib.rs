//! `machine-config-daemon` runs on each node, and applies a rendered config to that node's host.
//!
//! The controller writes the name of a config to the Node's `desiredConfig` annotation. The daemon
//! fetches that config, asks for a drain if the change needs one, updates the host in a transaction
//! that survives a crash, and reports the result in other annotations.
//!
//! These words recur:
//!
//! - The *journal* is the record, on the host, of the update that is under way.
//! - The *post-update action* makes written files take effect: service restarts, or a reboot.
//! - The *undo timer* is a systemd timer that restores the old config if, after that action, the
//!   daemon does not reach the API server in time.
//! - *Drift* is any way in which the host has come to differ from its config between updates.
//! - A *refresh* is an update to the same config, because its templates give another output.
//! - *Tasks* are the reboots and the patches that the controller adds to a turn.
//! - A setting is *dormant* if an earlier version of the daemon wrote it so that it had no effect.
//! - The *force file* is `/run/machine-config-daemon-force`. An administrator creates it to get an
//!   update and a reboot in spite of drift or an earlier failure.
//!
//! Start reading at `node/reconciler.rs` for the cluster's side of an update, and at `host/mod.rs`
//! for the host's side.
//!
//! | Module | Job |
//! |---|---|
//! | `cli`, `commands` | The command line, and what each command does |
//! | `node` | Watches the Node, decides what to do next, and reports to the cluster |
//! | `host` | The transaction: its journal, its stages, the undo timer, and drift |
//! | `items` | Blocks, users, sysctls and all else that is no whole path, behind one interface |
//! | `packages` | apt and dnf |
//! | `os_update` | Kernel arguments, the OS image, the kernel type and extensions |
//! | `managed_paths` | Turns a config's files, units and SSH keys into paths on this host |
//! | `environment_file`, `flags`, `processes` | How the host's other programs are configured |
//! | `programs`, `systemd` | The host's programs and its systemd |
//! | `rootfs` | Reads and writes the host's files, and never leaves `--root` |
//! | `redact` | Hides private texts in what the daemon quotes from the host |
//! | `checkpoint`, `runtime` | Crash points for tests, and async calls from blocking code |
//!
//! No module uses one in a higher row of this table.

mod checkpoint;
mod cli;
mod commands;
mod environment_file;
mod flags;
mod host;
mod items;
mod managed_paths;
mod node;
mod os_update;
mod packages;
mod processes;
mod programs;
mod redact;
mod rootfs;
mod runtime;
mod systemd;

use std::process::ExitCode;

#[cfg(feature = "model")]
pub use crate::node::model;

/// Parses the command line and runs the command.
pub fn main() -> ExitCode {
    mco_common::main(commands::run)
}
