//! A fleet simulator, which runs the rollout core against a cluster that misbehaves.
//!
//! A *story* is a small cluster and a list of events, such as a bad config, a dying node or a
//! restart of the controller. A seed determines the whole story. While the story runs, a checker
//! verifies the promises in `checker::Promise`. To *push* a config is to change a pool's
//! MachineConfigs, so that they render to a new one.
//!
//! `cargo test` runs a quick set of seeds, and `cargo simulate` runs 100,000. Set `MCO_SEEDS` to
//! `7` or `0..500` to run others. A failure prints the shortest story that still shows it.
//!
//! Start reading at `scenarios/`, whose stories are written out. Each module uses only those that
//! follow it in this table. All times are in whole seconds.
//!
//! | Module | Job |
//! |---|---|
//! | `scenarios`, `promises`, `forecast` | The tests |
//! | `seeds` | Runs many seeds in parallel |
//! | `simulation` | Applies a story's events to a world |
//! | `world` | Advances the time, and lets the hosts and the controller act |
//! | `story` | The events, and how a seed picks them |
//! | `checker` | Verifies the promises, without using the core |
//! | `controller`, `host`, `os` | Models of the controller's caches, and of a machine with its daemon |
//! | `api` | The objects in the simulated API server |
#![cfg(test)]

mod api;
mod checker;
mod controller;
mod forecast;
mod host;
mod os;
mod promises;
mod scenarios;
mod seeds;
mod simulation;
mod story;
mod world;
