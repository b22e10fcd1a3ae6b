//! One module for each command. Each `run` returns the exit status.

pub(crate) mod completion;
pub(crate) mod create;
pub(crate) mod diff;
pub(crate) mod explain;
pub(crate) mod history;
pub(crate) mod plan;
pub(crate) mod release;
pub(crate) mod render;
pub(crate) mod status;
pub(crate) mod steer;
pub(crate) mod validate;
pub(crate) mod wait;
