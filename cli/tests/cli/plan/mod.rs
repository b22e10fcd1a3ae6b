//! `kubectl mco plan`, against a saved dump of the cluster that [`dump`] builds.

mod causes;
mod dump;
mod exit_status;
mod generators;
mod hosts;
mod incomplete;
mod maintenance;
mod markdown;
mod node_configs;
mod node_labels;
mod openshift;
mod other_commands;
mod output;
mod waves;
