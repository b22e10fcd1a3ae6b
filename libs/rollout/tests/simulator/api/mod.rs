//! The objects of the simulated cluster, as its API server holds them.
//!
//! These types share no code with the product, so that the checker can rely on them.

pub(crate) mod annotation;
mod config;
mod maintenance;
mod node;
mod policy;
mod pool;
mod server;
mod time;

pub(crate) use self::config::{ConfigEffect, NO_CONFIG, Output, RenderedConfig, UpdateKind};
pub(crate) use self::maintenance::{PACKAGE, PatchOrder, Platform, Release, Tasks};
pub(crate) use self::node::{Condition, NodeObject, REMOVAL_TAINT, STARTUP_TAINT};
pub(crate) use self::policy::{DRAIN_TIMEOUT, FREEZE_END, PAUSE, PatchSpec, PolicySpec, SOAK};
pub(crate) use self::pool::{PoolName, PoolObject, PoolObjects};
pub(crate) use self::server::Api;
pub(crate) use self::time::{SETTLE, timestamp};
