//! One module for each command.
//!
//! A module's `Args` are the command's flags, and their doc comments are its help. Its `run` lists
//! the command's steps, and returns the exit status.

pub(crate) mod accept;
pub(crate) mod completion;
pub(crate) mod convert;
pub(crate) mod create;
pub(crate) mod describe;
pub(crate) mod diff;
pub(crate) mod drift;
pub(crate) mod explain;
pub(crate) mod history;
pub(crate) mod pause;
pub(crate) mod plan;
pub(crate) mod reboot;
pub(crate) mod release;
pub(crate) mod release_hosts;
pub(crate) mod render;
pub(crate) mod retry;
pub(crate) mod rollback;
pub(crate) mod status;
pub(crate) mod validate;
pub(crate) mod wait;
