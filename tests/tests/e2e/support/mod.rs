//! The steps that the tests are written in.
//!
//! A test makes a [`Cluster`], starts the programs in it, changes something, and waits for the
//! result:
//!
//! ```ignore
//! let cluster = Cluster::new(Masters(1), Workers(2)).await;
//! let _programs = cluster.start_programs().await;
//! let target = cluster.retarget_workers(motd("worker", "hello")).await;
//! cluster.wait_until_done("worker-1", &target).await;
//! ```
//!
//! A pool's *target* is the rendered config that its nodes should run. The *report* is the status
//! of the ClusterOperator `machine-config`. `oc` is OpenShift's `kubectl`, and either will do.
//!
//! Four conventions hold throughout:
//!
//! - Every step panics if it fails. The panic prints the logs of the test's processes.
//! - A step whose name begins with `wait_` watches or polls, and fails after 90 seconds. A wait is
//!   therefore an assertion that something happens, though not that it lasts.
//! - To show that something does *not* happen, a test calls [`Cluster::let_controller_catch_up`]
//!   and then looks. No test sleeps.
//! - Nodes are simulated unless a test adds a [`RealNode`]. A simulated node finishes each update
//!   within moments, except between `cluster.fleet.hold(prefix)` and
//!   `cluster.fleet.release(prefix)`, which apply to the nodes whose names start with `prefix`.

mod catch_up;
mod cli;
mod cluster;
mod cluster_operator;
mod demo;
mod helm;
mod nodes;
mod objects;
mod output;
mod pods;
mod policies;
mod pools;
mod programs;
mod real_nodes;
mod updates;
mod waiting;

pub(crate) use cli::{
    HistoryRow, PLAN_INCOMPLETE, PLAN_NO_CHANGE, PLAN_NODES_CHANGE, PLAN_REFUSED,
};
pub(crate) use cluster::{Cluster, Kind, Masters, Workers};
pub(crate) use cluster_operator::{pool_summary, reported_versions};
pub(crate) use demo::Demo;
pub(crate) use helm::Helm;
pub(crate) use nodes::{STARTUP_TAINT, annotation_of, is_cordoned, is_done, taint_keys};
pub(crate) use objects::*;
pub(crate) use output::{
    SERVE_METRICS, assert_contains, assert_contains_all, http_get, printed_text, squeeze_spaces,
    wait_for_log, wait_for_metric, wait_for_reply,
};
pub(crate) use pods::TestPod;
pub(crate) use programs::{NO_SETTLE, Programs};
pub(crate) use real_nodes::{HostTree, RealNode};
pub(crate) use updates::{NO_NODES, update};
pub(crate) use waiting::{wait_for_some, wait_until};
