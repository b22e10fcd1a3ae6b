//! `machine-config-operator` writes the versioned ControllerConfig, and reports on the
//! ClusterOperator.
//!
//! Another program, the controller, *renders* each pool: it merges the pool's MachineConfigs and
//! the ControllerConfig's settings into one config for the pool's nodes. The ControllerConfig
//! carries the operator's build version, and the controller renders only from a ControllerConfig of
//! its own version. This *version gate* lets an upgrade restart the two programs in either order.
//!
//! The operator creates the *built-in pools*, `master` and `worker`. It reports a new version only
//! when each *required pool* runs a config that was rendered from the operator's latest
//! ControllerConfig. `master` is required, and so is any pool labelled `required-for-upgrade`.
//!
//! *Upstream* is OpenShift's machine-config-operator, whose API this program speaks.
//!
//! ```text
//! flags, OS image ConfigMap --> sync --> ControllerConfig, built-in pools
//!                                |
//!                                | SyncState
//!                                v
//! MachineConfigPools -------> report --> ClusterOperator "machine-config"
//!                                |
//!                                | Upgradeable
//!                                v
//!                       mco_cluster_version (optional)
//! ```
//!
//! Start reading at `operator`, which connects the loops, and go on to `sync` and `report`.
//!
//! | Module | Job |
//! |---|---|
//! | `cli` | Parses the command line and runs a subcommand. |
//! | `operator` | Lists the permissions that `start` needs, and starts the loops. |
//! | `sync` | The loop that keeps the ControllerConfig and the built-in pools in place. |
//! | `report` | The loop that keeps the ClusterOperator's status true. |
//! | `bootstrap` | Does the work of `sync` from files to files, with no API server. |
//! | `controller_config` | Decides what the ControllerConfig should hold. |
//! | `os_images` | Reads the OS images from their ConfigMap. |
//! | `pool` | Decides whether a pool runs what the operator wrote, and describes its state. |
//! | `release` | The versions and the image of this operator. |
//! | `model` | Offers the loops' decisions to the model checker in `tests/tests/model`. |

mod bootstrap;
mod cli;
mod controller_config;
#[cfg(feature = "model")]
pub mod model;
mod operator;
mod os_images;
mod pool;
mod release;
mod report;
mod sync;

pub use cli::main;
