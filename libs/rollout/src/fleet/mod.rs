//! All nodes of a cluster, grouped by pool and by what decisions need to know of them.
//!
//! However large a pool is, its nodes share a handful of distinct [`NodeState`] values. The cost
//! of a decision therefore depends on the number of those groups and not on the number of nodes,
//! and a watch event only moves one node from one group to another.

mod cache;
mod causes;
mod duties;
mod groups;
mod newness;
mod node_state;
mod settings;
mod turn;
mod unhealthy;

pub use self::cache::Fleet;
pub(crate) use self::cache::{NO_POOL, NodeDetails};
pub use self::causes::{TurnCause, TurnCauses};
pub(crate) use self::duties::PatchStage;
pub use self::duties::PoolDuties;
pub use self::newness::StartupTaints;
pub use self::node_state::{NodeState, PendingWrite, PoolRelation};
pub(crate) use self::node_state::{has_waived_drain, is_in_update, is_waiting_for_host};
pub use self::turn::Turn;
pub(crate) use self::unhealthy::{Onset, UnhealthyPeriod};
