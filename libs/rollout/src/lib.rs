//! The rollout core of mco-rs. It has no network, no clock and no files.
//!
//! [`decide`] takes a [`Cluster`]: the pools with their policies and gate readings, the [`Fleet`] of
//! nodes, each pool's stored [`Record`], and the time. For each pool it returns the new record, the
//! writes to nodes, and a [`Status`] that says what the pool waits for.
//!
//! Two state machines carry the design. [`Phase`] is how far a rollout has come, and is stored in the
//! record. [`Turn`] is where one node stands in it, and is read from the Node.
//!
//! The controller calls [`decide`] and writes the result. The CLI's `plan` calls [`forecast`], which
//! runs [`decide`] forward.

mod cluster;
mod decide;
mod drain;
mod fleet;
mod forecast;
mod gates;
mod moves;
mod progress;
mod record;
mod settle;
mod status;
mod survey;
mod target;
mod turn;

pub use cluster::{Cluster, Operator, Pool, RenderedConfigs, Rendering};
pub use decide::{Decision, PoolDecision, decide};
pub use drain::DrainStep;
pub use fleet::{Fleet, NodeState, PendingWrite, Role};
pub use forecast::{NodeForecast, PoolForecast, forecast};
pub use gates::{GateQuery, GateReading};
pub use moves::{Action, NodeWrite, WRITES_PER_POOL};
pub use record::{
    Cause, HistoryEntry, Loaded, Phase, PoolAnnotations, Record, Rejecter, Rejection, Request,
    Rollout, Setback, StoredPool,
};
pub use settle::{Settle, SettleTimers};
pub use status::{State, Status};
pub use turn::Turn;
