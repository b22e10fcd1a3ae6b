//! Follows the rollout under way: what became of its nodes, whether it has failed, and which phase
//! comes next. The steps are in `track`. Those for a round are in `round`.

mod batch;
mod canary;
mod completion;
mod failure;
mod round;
mod setbacks;
mod track;

pub(crate) use self::canary::soak_end;
pub(crate) use self::failure::Failure;
pub(crate) use self::round::track_round;
pub(crate) use self::setbacks::timeout_start;
pub(crate) use self::track::{note_nodes_unhealthy_since_update, track_rollout};
