//! The life of a process, from its command line to its shutdown. Start with [`lifecycle`].

pub(crate) mod access;
pub(crate) mod args;
mod connect;
pub(crate) mod context;
pub(crate) mod entry;
mod lease;
pub(crate) mod lifecycle;
mod logging;
mod preflight;
mod retry;
mod server;
