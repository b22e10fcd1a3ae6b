//! Rollout policies, and the commands that follow and steer a rollout.
//!
//! A RolloutPolicy is named after its pool. Its status has a state, such as `Soaking` or
//! `GateClosed`, which these tests wait for.

mod canary;
mod commands;
mod gates;
mod history;
mod maintenance;
mod pace;
mod refresh;
mod tasks;
