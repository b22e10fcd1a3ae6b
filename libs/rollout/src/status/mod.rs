//! Says what a pool is doing, or what it waits for.
//!
//! `select` chooses which status applies, and `messages` words it. When the nodes themselves keep
//! the pool from moving, `blocked` names them. `round` has the words for refreshes, reboots
//! and patches, and `patching` those for provers and failed patches. `hosts` has those for a turn
//! that its own host holds up.

mod blocked;
mod findings;
mod hosts;
mod joining;
mod messages;
mod node_lists;
mod patching;
mod round;
mod select;
mod state;

pub(crate) use self::findings::Findings;
pub(crate) use self::select::select_status;
pub use self::state::{RolloutState, RolloutStatus};
