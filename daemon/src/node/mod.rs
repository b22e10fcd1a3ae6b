//! The daemon's side of the cluster: the loop that keeps one Node and its host in step.
//!
//! Start at [`reconciler`]. Each reconcile reads the host's status and the Node's [`annotations`],
//! checks for [`drift`], makes a [`decision`], and then either runs an [`update`] or only reports.
//!
//! | Module | Job |
//! |---|---|
//! | [`daemon`] | Declares the access that the daemon needs, and starts the loop |
//! | [`api_address`] | Finds the address at which the kubelet reaches the API server |
//! | [`facts`] | Publishes what the host runs, and what it needs |
//! | [`maintenance`] | Notices reboot signals, and looks for pending updates |
//! | [`hooks`] | Holds a node whose `beforeDrain` hook fails |
//! | [`fetch`] | Reads the desired MachineConfig and the disruption policy |
//! | [`host_worker`] | Runs the host's blocking operations for the async loop |
//! | [`keys`] | Gets the keys to a config's secrets |
//! | [`file_watcher`], [`live_watcher`] | Trigger a reconcile when the host changes |
//! | [`error`], [`timing`] | Why a reconcile can end early, and when the next one is due |
//! | [`reporter`] | Writes annotations, events, [`metrics`] and the [`machine_config_node`] |
//! | [`conditions`] | The steps of an update, as the MachineConfigNode shows them |

mod annotations;
mod api_address;
mod conditions;
mod daemon;
mod decision;
mod drift;
mod error;
mod facts;
mod fetch;
mod file_watcher;
mod hooks;
mod host_worker;
mod keys;
mod live_watcher;
mod machine_config_node;
mod maintenance;
mod metrics;
#[cfg(feature = "model")]
pub mod model;
mod reconciler;
mod reporter;
mod timing;
mod update;

pub(crate) use self::daemon::{Daemon, Options};
