//! What every mco-rs process needs: a client, caches, reconcile loops, leader election, metrics
//! and shutdown.
//!
//! Start with [`run`]. It takes a [`Component`] from its flags to leadership, and then hands it a
//! [`Context`]. With that context the component opens a [`Store`] for each resource that it reads,
//! and starts a [`Reconciler`] for each thing that it writes.
//!
//! | Module | What it holds |
//! |---|---|
//! | `process` | The life of a process: flags, start-up checks, the Lease, signals |
//! | `reconciler` | The loop that runs a reconcile whenever one of its inputs changes |
//! | `cache` | Watches, and the stores that they fill |
//! | `api` | Single requests to the API server, their errors, and events |
//! | `backoff`, `metrics`, `readiness` | Small parts that the modules above share |
//!
//! Each module uses only those below it in this table.

mod api;
mod backoff;
mod cache;
mod deprecated;
mod metrics;
mod process;
mod readiness;
mod reconciler;

pub use api::cluster::Cluster;
pub use api::discovery::DiscoveredKind;
pub use api::endpoint::Endpoint;
pub use api::error::ApiError;
pub use api::events::Event;
pub use api::raw::{Raw, SpecError};
pub use backoff::Backoff;
pub use cache::change::Change;
pub use cache::freshness::Freshness;
pub use cache::store::{Snapshot, Store, Stored};
pub use cache::watch::{watch_after_list, watch_labelled, watch_until_failure, watch_while_needed};
#[expect(deprecated, reason = "these names are kept for existing callers")]
pub use deprecated::{Need, Next, Wake, duration};
pub use mco_crds::text::{counted, listing};
pub use mco_kubeconfig::ServerAddress;
pub use process::access::RequiredAccess;
pub use process::args::{BuildVersion, InvalidDurationFlag, StartArgs, parse_duration_flag};
pub use process::context::Context;
pub use process::entry::main;
pub use process::lifecycle::{Component, run};
pub use reconciler::{Reconciler, Requeue, Triggers, reconcile_span};
