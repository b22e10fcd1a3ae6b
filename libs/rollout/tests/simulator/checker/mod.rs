//! Verifies the promises that [`Promise`] lists.
//!
//! The checker uses nothing of the core. It sees the true state of the cluster, the controller's
//! writes and the stored record as plain JSON, and it keeps a memory of its own. The world calls
//! the methods in `hooks`, which update that memory and call the checks in the other modules.

mod at_rest;
mod budget;
mod consent;
mod evidence;
mod history;
mod hooks;
mod joining;
mod memory;
mod observed;
mod pace;
mod promise;
mod record_json;
mod rounds;
mod tasks;

pub(crate) use self::memory::Checker;
pub(crate) use self::observed::{CacheState, Disruption, ReportedStatus};
pub(crate) use self::promise::{Promise, Violation};
