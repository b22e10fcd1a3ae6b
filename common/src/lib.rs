//! What every mco-rs process needs.
//!
//! [`run`] takes a process from its flags to leadership, and hands it a [`Context`]. There the process opens a
//! [`Store`] for each resource that it reads, and starts a [`Reconciler`] for each thing that it writes.

mod api;
mod backoff;
mod process;
mod reconciler;

pub use api::cluster::{Cluster, Endpoint};
pub use api::error::ApiError;
pub use api::events::Event;
pub use api::raw::Raw;
pub use api::store::{Snapshot, Store, Stored};
pub use api::watch::{Change, watch_labelled, watch_while_needed};
pub use backoff::Backoff;
pub use mco_crds::text::{counted, listing};
pub use process::args::{BuildVersion, StartArgs, duration, main};
pub use process::context::Context;
pub use process::preflight::Need;
pub use process::{Component, run};
pub use reconciler::{Next, Reconciler, Wake};
