//! Reading from and writing to the API server.

pub(crate) mod cluster;
pub(crate) mod error;
pub(crate) mod events;
pub(crate) mod raw;
pub(crate) mod store;
pub(crate) mod watch;
