//! The controller's commands and their flags.

use std::time::Duration;

use clap::{Args, Parser};
use mco_common::{StartArgs, parse_duration_flag};

use crate::component::Controller;
use crate::configs::{Bootstrap, GeneratedConfigArgs};
use crate::metrics::Metrics;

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

    #[command(flatten)]
    generated_configs: GeneratedConfigArgs,

    #[command(flatten)]
    common: StartArgs,
}

impl Start {
    fn run(self) -> anyhow::Result<()> {
        let controller = Controller {
            version: self.common.build_version().into(),
            namespace: self.common.namespace().into(),
            settle: self.settle,
            generated_config_flags: self.generated_configs.load()?,
            metrics: Metrics::default(),
        };
        mco_common::run(&self.common, &controller)
    }
}
