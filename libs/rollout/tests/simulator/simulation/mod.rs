//! Applies a story's events to a world, and then brings the story to its end.
//!
//! `run` dispatches each event to `administrator`, `maintenance`, `nodes` or `objects`.

mod administrator;
mod ending;
mod maintenance;
mod nodes;
mod objects;
mod run;
mod state;

pub(crate) use self::run::run_story;
pub(crate) use self::state::Simulation;
