//! Chooses the writes to one pool's nodes: the drains to admit, the nodes to start, and the taints.
//!
//! A node starts only if it passes three levels of checks:
//!
//! 1. No [`StopReason`] applies to its whole pool.
//! 2. The pool's [`StartRules`] find no [`Obstacle`] for a node of its priority.
//! 3. No [`Limit`] has been reached. The [`Scheduler`] uses up the limits as it picks nodes.
//!
//! The turns of a round pass through the same checks, and wait in the same queue. `task_rules`
//! says which reboots and patches a turn carries.
//!
//! New nodes pass through none of this. `joining` has their writes.

mod candidate;
mod cluster_budget;
mod control_plane_budget;
mod joining;
mod marks;
mod obstacle;
mod pool_budget;
mod queue;
mod round_rules;
mod rules;
mod scheduler;
mod stop;
mod task_rules;
mod zones;

pub(crate) use self::candidate::Candidate;
pub(crate) use self::cluster_budget::SharedBudgets;
pub(crate) use self::control_plane_budget::ControlPlaneBudget;
pub(crate) use self::obstacle::Obstacle;
pub(crate) use self::rules::StartRules;
pub(crate) use self::scheduler::{Limit, Scheduled, Scheduler};
pub(crate) use self::stop::StopReason;
pub(crate) use self::zones::keeps_zone_busy;
