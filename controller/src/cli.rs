//! The controller's commands and their flags.

use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{ArgAction, Args, Parser};
use jiff::SignedDuration;
use mco_common::{StartArgs, parse_duration_flag};
use mco_crds::names::{REMOVAL_TAINTS, UPDATE_TAINT};
use mco_crds::parsed::MaxUnavailable;
use mco_rollout::{StartupTaints, UpdateTaint};

use crate::component::Controller;
use crate::configs::{Bootstrap, GeneratedConfigArgs};
use crate::metrics::Metrics;
use crate::observe::RolloutSettings;

/// Renders each pool's MachineConfigs under the version gate, and rolls the result out to its
/// nodes.
#[derive(Parser)]
#[command(version)]
pub(crate) enum Cli {
    /// Run against a cluster until stopped
    Start(Start),
    /// Render once, from files to files, with no API server
    Bootstrap(Bootstrap),
}

impl Cli {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Start(start) => start.run(),
            Self::Bootstrap(bootstrap) => bootstrap.run(),
        }
    }
}

#[derive(Args)]
pub(crate) struct Start {
    /// How long a pool's inputs must stay unchanged before its nodes start on a new config
    #[arg(
        long,
        value_name = "TIME",
        default_value = "5s",
        value_parser = parse_duration_flag,
        allow_hyphen_values = true
    )]
    settle: Duration,

    /// How many nodes may be unavailable in all pools together, as a number or as a percentage of
    /// their nodes. Each pool's maxUnavailable applies as well. By default there is no such limit
    #[arg(
        long,
        value_name = "N|P%",
        value_parser = parse_max_unavailable,
        allow_hyphen_values = true
    )]
    max_unavailable: Option<MaxUnavailable>,

    /// The key of a further taint that keeps workloads off a new node until it has its config. It
    /// can be repeated. mco-rs.dev/unconfigured, readiness.k8s.io/mco-rs and
    /// startup-taint.cluster-autoscaler.kubernetes.io/mco-rs always count
    #[arg(long, value_name = "KEY", value_parser = parse_startup_taint)]
    startup_taint: Vec<String>,

    /// Taint the nodes that wait for their turn, so that pods prefer the others. Turn this off
    /// under Karpenter, which takes the taint for a hard one
    #[arg(
        long,
        value_name = "BOOL",
        default_value_t = true,
        action = ArgAction::Set,
        num_args = 0..=1,
        default_missing_value = "true"
    )]
    update_taint: bool,

    #[command(flatten)]
    generated_configs: GeneratedConfigArgs,

    #[command(flatten)]
    common: StartArgs,
}

impl Start {
    fn run(self) -> anyhow::Result<()> {
        let rollout_settings = RolloutSettings {
            settle: self.settle.try_into().unwrap_or(SignedDuration::MAX),
            startup_taints: StartupTaints::with(self.startup_taint),
            max_unavailable: self.max_unavailable,
            update_taint: if self.update_taint {
                UpdateTaint::On
            } else {
                UpdateTaint::Off
            },
        };
        let controller = Controller {
            version: self.common.build_version().into(),
            namespace: self.common.namespace().into(),
            rollout_settings,
            generated_config_flags: self.generated_configs.load()?,
            metrics: Metrics::default(),
        };
        mco_common::run(&self.common, &controller)
    }
}

fn parse_max_unavailable(text: &str) -> anyhow::Result<MaxUnavailable> {
    MaxUnavailable::parse(text).context(
        "write a number from 1, such as 3, or a percentage from 1% to 100%; to stop all nodes, \
         pause their pools",
    )
}

fn parse_startup_taint(key: &str) -> anyhow::Result<String> {
    let is_key_character = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte);
    ensure!(
        !key.is_empty() && key.bytes().all(is_key_character),
        "write only the taint's key, such as example.com/unconfigured, with no value or effect"
    );
    // Such a taint comes and goes on nodes that serve, and the controller would keep lifting it.
    let is_in_use = key.starts_with("node.kubernetes.io/") || REMOVAL_TAINTS.contains(&key);
    ensure!(
        !is_in_use && key != UPDATE_TAINT,
        "that taint has another meaning; choose a key of your own"
    );
    Ok(key.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn budget_of(value: &str) -> Result<Option<MaxUnavailable>, clap::Error> {
        let command = Start::augment_args(clap::Command::new("start"));
        let matches = command.try_get_matches_from(["start", "--max-unavailable", value])?;
        Ok(matches.get_one("max_unavailable").copied())
    }

    #[test]
    fn the_budget_over_all_pools_is_a_number_or_a_percentage() {
        assert_eq!(budget_of("3").unwrap().unwrap().for_pool_size(50), 3);
        assert_eq!(budget_of("10%").unwrap().unwrap().for_pool_size(59), 5);
        assert_eq!(budget_of("10%").unwrap().unwrap().for_pool_size(4), 1);
    }

    #[test]
    fn a_bad_budget_is_refused_with_the_flag_and_a_remedy() {
        for value in ["0", "0%", "-1", "101%", "two"] {
            let message = budget_of(value).unwrap_err().to_string();

            assert!(message.contains("--max-unavailable"), "{message}");
            assert!(message.contains("write a number from 1"), "{message}");
        }
    }
}
