//! The controller's commands and their flags.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::{Args, Parser};
use mco_common::{StartArgs, parse_duration_flag};
use mco_render::generators::GeneratorSettings;

use crate::component::Controller;
use crate::configs::{Bootstrap, GeneratedConfigFlags, Templates};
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

    /// Templates for the base configs: DIR/{common,master,worker}/{files,units}/...
    #[arg(long, value_name = "DIR")]
    templates: Option<PathBuf>,

    /// The directory on each node to write KubeletConfigs to; it must be the kubelet's --config-dir
    #[arg(
        long,
        value_name = "DIR",
        default_value = "/etc/kubernetes/kubelet.conf.d",
        value_parser = parse_absolute_dir
    )]
    kubelet_config_dir: String,

    #[command(flatten)]
    common: StartArgs,
}

impl Start {
    fn run(self) -> anyhow::Result<()> {
        let generated_config_flags = GeneratedConfigFlags {
            templates: Arc::new(Templates::load(self.templates.as_deref())?),
            generator_settings: GeneratorSettings::new(self.kubelet_config_dir),
        };
        let controller = Controller {
            version: self.common.build_version().into(),
            namespace: self.common.namespace().into(),
            settle: self.settle,
            generated_config_flags,
            metrics: Metrics::default(),
        };
        mco_common::run(&self.common, &controller)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("write an absolute path with no . or .. in it")]
struct InvalidDirectory;

/// Accepts a normalized absolute path, and returns it without trailing slashes.
fn parse_absolute_dir(path: &str) -> Result<String, InvalidDirectory> {
    let path = path.trim_end_matches('/');
    let Some(below_root) = path.strip_prefix('/') else {
        return Err(InvalidDirectory);
    };

    for component in below_root.split('/') {
        if matches!(component, "" | "." | "..") {
            return Err(InvalidDirectory);
        }
    }
    Ok(path.to_owned())
}
