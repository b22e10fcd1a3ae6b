//! Runs the real `kubectl-mco` on files. Whatever needs a cluster is in the end-to-end tests.
//!
//! Most modules are named after the command that they test. These apply to several commands:
//!
//! | Module | What it tests |
//! |---|---|
//! | [`reading`] | The forms in which manifests may be saved, and files that are no manifests |
//! | [`node_configs`] | NodeConfigs in files, with no cluster |
//! | [`butane`] | Butane configs |
//! | [`repository`] | Overlays, patches, templates and policies |
//! | [`limits`] | Input that is too large or too deep |
//! | [`terminal`] | Escaping, colour, pipes and shell completion |
//!
//! Start with [`support`], which shows what a test looks like.
#![allow(clippy::unwrap_used, clippy::panic)]

mod butane;
mod convert;
mod create;
mod diff;
mod explain;
mod limits;
mod node_configs;
mod plan;
mod reading;
mod release;
mod repository;
mod support;
mod terminal;
mod validate;
