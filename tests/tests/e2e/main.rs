//! The real binaries against a real API server. Each test has a control plane of its own.
//!
//! `MCO_TEST_CRDS` names a folder of CRDs to use in place of ours.
#![allow(clippy::unwrap_used, clippy::panic)]

mod api;
mod cluster_operator;
mod crashes;
mod daemon;
mod demo;
mod drain;
mod faults;
mod generators;
mod hosts;
mod install;
mod lifecycle;
mod monitoring;
mod policy;
mod preview;
mod promises;
mod rendering;
mod rollout;
mod support;
mod upgrades;
mod version_gate;
