//! The update graph, which is a server that says which releases may follow which.
//!
//! [`query`] works out what to ask, [`graph`] reads the answer, and [`lists`] puts the updates in
//! the status. [`risks`] validates and evaluates the risks of conditional updates.

mod graph;
mod lists;
mod query;
mod risks;

pub(crate) use self::graph::{GraphAnswer, GraphError, read_graph};
pub(super) use self::lists::set_lists;
pub(crate) use self::query::GraphQuery;
pub(super) use self::query::GraphState;
