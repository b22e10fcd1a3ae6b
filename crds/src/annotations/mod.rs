//! Typed values of the annotations that our programs keep on Nodes and MachineConfigPools.
//!
//! The keys of these annotations are in [`crate::names::annotation`].

pub(crate) mod daemon_state;
pub(crate) mod drain_request;
pub(crate) mod host_facts;
pub(crate) mod maintenance;
pub(crate) mod node_report;
pub(crate) mod pool;
pub(crate) mod refresh;
pub(crate) mod retry;
pub(crate) mod tasks;
pub(crate) mod trust_store;
pub(crate) mod turn;
