//! The merge patches that the controller sends to Nodes.
//!
//! A decision asks for each [`NodeAction`], because those need a view of the whole pool. The later
//! steps of a drain concern one node only, so the controller finds each [`DrainStep`] by itself.

mod action;
mod annotations;
mod drain;
mod joining;
mod node_write;
mod protection;
mod tasks;

pub use self::action::NodeAction;
pub(crate) use self::action::{mark_of_turn, mark_of_turn_in_round};
pub use self::drain::DrainStep;
pub(crate) use self::drain::{drain_started, is_waiting_for_controller};
pub use self::node_write::NodeWrite;
pub use self::protection::has_left_load_balancers;
pub(crate) use self::tasks::{PatchTask, TaskChange, Tasks};
