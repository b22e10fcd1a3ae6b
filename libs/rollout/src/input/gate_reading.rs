//! The exchange about a rollout policy's health gates. A decision returns a query, the controller
//! reads the gates, and the next decision gets the reading.

use std::collections::BTreeMap;

use jiff::Timestamp;

/// Asks for a reading of a pool's health gates.
///
/// The query changes whenever a node finishes its update. A reading counts only for the query that
/// it answers, so the next node never starts on a reading from before the last node finished.
#[derive(Clone, Debug, PartialEq)]
pub struct HealthGateQuery {
    pub(crate) policy_version: u64,
    pub(crate) rollout_id: u64,
    pub(crate) updated_nodes: usize,
    pub(crate) in_service_nodes: usize,
    /// For each round, how many nodes have finished a turn in it and have had none since. Such a
    /// turn can leave both counts above as they were before it.
    pub(crate) finished_in_rounds: BTreeMap<u64, usize>,
}

/// One reading of all of a rollout policy's health gates.
#[derive(Clone, Debug, PartialEq)]
pub struct HealthGateReading {
    /// The query that this reading answers.
    pub query: HealthGateQuery,
    /// When the controller began to read the gates.
    pub read_at: Timestamp,
    /// The name of each closed gate, with a sentence that says why it is closed.
    pub closed: BTreeMap<String, String>,
}
