//! What the steps of a decision need to know of one pool, worked out from the input.

mod context;
mod health;
mod health_gates;
mod holds;
mod new_nodes;
mod nodes;
mod patch_schedule;
mod priority;

pub(crate) use self::context::PoolContext;
pub(crate) use self::health_gates::{GateState, HealthGates};
pub(crate) use self::holds::{Holds, largest_odd_up_to};
pub(crate) use self::new_nodes::{JoinRules, JoinStep};
pub(crate) use self::nodes::{Group, PoolNodes};
pub use self::patch_schedule::PatchSchedule;
pub(crate) use self::patch_schedule::counts_from;
pub(crate) use self::priority::{Prioritizer, Priority};
