//! Single requests to the API server. Start with [`cluster::Cluster`], the client.

pub(crate) mod cluster;
mod connections;
pub(crate) mod discovery;
pub(crate) mod endpoint;
pub(crate) mod error;
pub(crate) mod events;
mod probe;
pub(crate) mod raw;
mod throttling;
