//! The optional controller of ClusterVersion `version`. It accepts or refuses requested releases,
//! and keeps the last accepted release, the *target*, applied to the cluster.
//!
//! The operator parses [`Flags`] into [`Settings`], checks the permissions that [`needs`] lists,
//! and calls [`start`].
//!
//! One loop writes the ClusterVersion's status. Whatever is slow runs in three background tasks.
//! Each pass of the loop reads their latest results, and tells them what to work on next.
//!
//! Start reading at `controller`, and go on to `decide`.
//!
//! | Module | Job |
//! |---|---|
//! | `controller` | The loop: it observes, decides, directs the tasks and writes the status. |
//! | `decide` | The pure decision: the next status, and the input of each task. |
//! | `graph` | The task that asks the update graph which updates there are. |
//! | `retrieve` | The task that verifies and loads a requested release. |
//! | `apply` | The task that applies the target, and keeps it applied. |
//! | `verify` | Checks the signatures of a release image. |
//! | `payloads` | Finds a release's files in memory, on disk or in its registry. |
//! | `task` | Runs a background task and holds its latest result. |
//! | `flags` | The command-line flags. |
//! | `model` | Offers the decision to the model checker. |

mod apply;
mod controller;
mod decide;
mod flags;
mod graph;
#[cfg(feature = "model")]
pub mod model;
mod payloads;
mod retrieve;
mod task;
mod verify;

pub use controller::{needs, start};
pub use flags::{Flags, Settings};
