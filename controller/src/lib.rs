//! `machine-config-controller` renders each pool's MachineConfigs under the version gate, and rolls
//! the result out to the pool's nodes.
//!
//! The controller is a set of loops that share the caches of `observe`. Each loop reads those
//! caches, decides in a pure function, and writes what differs. The decisions themselves are in
//! `mco_render` and `mco_rollout`, so most of this crate is the I/O around them.
//!
//! Start reading at `component`, which starts the loops. To follow a change from a MachineConfig to
//! a node, go on to `configs`, `rollout`, `drain` and `status`.
//!
//! # Words
//!
//! - To **render** a pool is to merge the MachineConfigs that it selects, its **sources**, into one
//!   **rendered config**. The **version gate** allows that only while the controller and the
//!   operator have the same version.
//! - A pool's **target** is the rendered config that its nodes are sent to.
//! - A pool's **record** is all that it remembers of its rollouts, kept in an annotation.
//! - The **rollout core** is the crate `mco_rollout`. The module `rollout` carries out its
//!   decisions. That crate's own header defines further words.
//! - To **start** a node is to set its desired config to the target. To **admit** its drain is to
//!   cordon it. The **budget**, a pool's `maxUnavailable`, limits both.
//! - The **fleet** is the cache of all nodes.
//! - **Upstream** is OpenShift's machine-config-operator, whose API this project serves.
//!
//! # Modules
//!
//! | Module | What it does |
//! |---|---|
//! | `model` | Gives the loops' decisions to the model checker; only with the feature `model` |
//! | `cli` | Defines the commands and their flags |
//! | `component` | Lists the permissions that the controller needs, and starts the loops |
//! | `status` | Writes the status of pools and of rollout policies |
//! | `configs` | Writes generated and rendered MachineConfigs, and publishes each pool's result |
//! | `rollout` | Stores each pool's record and target, starts nodes, and admits their drains |
//! | `drain` | Evicts the pods of admitted nodes, and answers the daemons' requests |
//! | `health_gates` | Evaluates the health gates of rollout policies |
//! | `key_requests` | Hands a node the keys to the secrets of its pool |
//! | `backups` | Keeps a second copy of each pool's record |
//! | `observe` | Caches the cluster's objects, and runs the rollout core on them |
//! | `metrics` | Defines the controller's own metrics |
//!
//! Each module uses only those below it in this table.

mod backups;
mod cli;
mod component;
mod configs;
mod drain;
mod health_gates;
mod key_requests;
mod metrics;
#[cfg(feature = "model")]
pub mod model;
mod observe;
mod rollout;
mod status;

use std::process::ExitCode;

/// Runs the command that the process's arguments name, and returns the process's exit status.
pub fn main() -> ExitCode {
    mco_common::main(cli::Cli::run)
}
