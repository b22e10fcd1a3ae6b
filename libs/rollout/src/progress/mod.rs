//! Follows the rollout under way: what became of its nodes, whether it has failed, and which phase
//! comes next. The steps are in `track`. Those for a round are in `round`.

mod batch;
mod canary;
mod completion;
mod failure;
mod pace;
mod patching;
mod round;
mod setbacks;
mod track;

pub(crate) use self::canary::soak_end;
pub(crate) use self::failure::Failure;
pub(crate) use self::pace::note_finished_turns;
pub(crate) use self::patching::{
    blame_patch_before_new_target, blame_patch_for_rollout, blame_patch_for_round, track_patching,
};
pub(crate) use self::round::track_round;
pub(crate) use self::setbacks::timeout_start;
pub(crate) use self::track::{note_nodes_unhealthy_since_update, track_rollout};
