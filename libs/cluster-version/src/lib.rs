//! The optional controller of ClusterVersion `version`. It accepts or refuses requested releases,
//! and keeps the last accepted release, the *target*, applied to the cluster.
//!
//! - A *release* is one container image that holds the manifests of one version of the platform.
//!   Its files are called its *payload*.
//! - The target is what `status.desired` shows. The code also calls it the *current* release, in
//!   contrast to a requested one, even while the cluster is still updating to it.
//! - An object of the release is *done* when it is applied and healthy. The target is *completed*
//!   once one pass has found all its objects done.
//! - The *update graph* is a server that says which releases may follow which.
//! - *Upstream* is OpenShift's cluster-version-operator, whose API and messages this crate follows.
//!   The field `spec.upstream` is something else: the URL of the update graph.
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
//! | `graph` | The task that polls the update graph. `decide` interprets the answer. |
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
