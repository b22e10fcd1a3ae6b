//! The eight promises about rollouts, tested on the real programs. The manual states them in
//! full, and each has a module here, except that promise 5 has two.
//!
//! Cases in which hours must pass are tested by the simulator in `libs/rollout`.

mod absence;
mod budget;
mod earlier_release;
mod failures;
mod isolation;
mod last_good;
mod other_writers;
mod undoing;
mod waits;
