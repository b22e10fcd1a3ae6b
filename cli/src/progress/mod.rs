//! Describes where each pool and node stands, for `status` and `wait`.
//!
//! Nothing is decided here. A node's state comes from the rollout core, and a pool's state comes
//! from the types, statuses and reasons of its conditions. A condition's message is only shown.

mod maintenance;
mod node;
mod notes;
mod patching;
mod pool;
mod urgency;

pub(crate) use self::maintenance::{describe_pending_updates, describe_required_reboot};
pub(crate) use self::node::{CANARY_NOTE, NodeView};
pub(crate) use self::patching::describe_patching;
pub(crate) use self::pool::{PoolView, pool_views};
pub(crate) use self::urgency::Urgency;
