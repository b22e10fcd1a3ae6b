//! The real binary, offline. What needs a cluster is in the end-to-end tests.
#![allow(clippy::unwrap_used, clippy::panic)]

mod create;
mod diff;
mod explain;
mod habits;
mod limits;
mod plan;
mod reading;
mod release;
mod support;
mod validate;
