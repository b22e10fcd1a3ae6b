//! The operator's flags that turn the ClusterVersion controller on and configure it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use mco_release::PullSpec;
use mco_web::HttpClient;

use crate::payloads::Cache;

/// The operator's flags for upgrades.
#[derive(Args)]
#[command(next_help_heading = "Upgrades", about = None)]
pub struct Flags {
    /// Apply the release in ClusterVersion "version", and upgrade it on request. This needs wide
    /// permissions
    #[arg(long)]
    manage_cluster_version: bool,
    /// The release to install first. It is ignored once the ClusterVersion has a history
    #[arg(long, value_name = "IMAGE")]
    release_image: Option<PullSpec>,
    /// Keep pulled releases here, so that a restart needs no registry [default: in memory]
    #[arg(long, value_name = "DIR")]
    payload_cache: Option<PathBuf>,
    /// How long to wait for a registry, a signature store or the update graph that sends nothing
    #[arg(
        long,
        value_name = "TIME",
        default_value = "30s",
        value_parser = mco_common::parse_duration_flag
    )]
    pull_timeout: Duration,
}

/// The flags, once they have been checked.
pub struct Settings {
    pub(crate) release_image: Option<String>,
    pub(crate) cache: Option<Cache>,
    pub(crate) http: HttpClient,
}

impl Flags {
    /// Checks the flags. Returns `None` unless `--manage-cluster-version` is given.
    pub fn settings(self) -> anyhow::Result<Option<Settings>> {
        if !self.manage_cluster_version {
            return Ok(None);
        }
        ensure!(
            !self.pull_timeout.is_zero(),
            "--pull-timeout must be more than 0s"
        );
        let cache = match &self.payload_cache {
            Some(folder) => Some(open_cache(folder)?),
            None => None,
        };
        Ok(Some(Settings {
            release_image: self.release_image.as_ref().map(PullSpec::to_string),
            cache,
            http: HttpClient::new(self.pull_timeout),
        }))
    }
}

fn open_cache(folder: &Path) -> anyhow::Result<Cache> {
    Cache::open(folder).with_context(|| format!("choose another --payload-cache than {folder:?}"))
}
