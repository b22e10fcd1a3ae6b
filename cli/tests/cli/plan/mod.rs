//! `kubectl mco plan`, against a saved dump of the cluster that [`dump`] builds.

mod dump;
mod exit_status;
mod openshift;
mod other_commands;
mod output;
mod waves;
