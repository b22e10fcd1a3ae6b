//! Tests of the decision, each of which drives a [`simulation::Simulation`] through a scenario.

mod desired_update;
mod history;
mod preconditions;
mod progress;
mod simulation;
mod update_graph;
