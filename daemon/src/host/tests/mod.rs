//! Tests of whole updates, with a temporary folder as the host's root.
//!
//! They use a disruption policy under which nothing needs systemd. The end-to-end tests cover
//! restarts and reboots, on real systemd.

mod drift;
mod facts;
mod files;
mod kubelet;
mod layouts;
mod node_configs;
mod properties;
mod support;
mod transaction;
mod units;
mod upgrades;
mod users;
mod validation;
