//! The steps that decide which config a pool is to run, and when a rollout to it begins.
//!
//! A config passes through three fields of the record. It is `wanted` once the pool's inputs ask
//! for it, the `target` unless it has been rejected, and the `rollout`'s target once the pool has
//! settled. A round changes none of these fields.

mod begin;
mod choose;
mod patching;
mod request;
mod round;
mod wanted;

pub(crate) use self::begin::begin_rollout;
pub(crate) use self::choose::choose_target;
pub(crate) use self::patching::begin_patch_round;
pub use self::request::RequestError;
pub(crate) use self::request::apply_request;
pub(crate) use self::round::begin_round;
pub(crate) use self::wanted::{note_runtime_configs, note_wanted_config};
