//! The flags that turn this on.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use mco_release::PullSpec;
use mco_web::Web;

use super::retrieve::cache::Cache;

/// The operator's flags for upgrades.
#[derive(Args)]
#[command(next_help_heading = "Upgrades", about = None)]
pub struct Flags {
    /// Apply the release in ClusterVersion "version", and upgrade it on request. It needs wide rights
    #[arg(long)]
    manage_cluster_version: bool,
    /// The first release. Once there is a history, that decides
    #[arg(long, value_name = "IMAGE")]
    release_image: Option<PullSpec>,
    /// Keep pulled releases here, so that a restart needs no registry [default: in memory]
    #[arg(long, value_name = "DIR")]
    payload_cache: Option<PathBuf>,
    /// How long a registry, a signature store or the update graph may be silent
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = mco_common::duration)]
    pull_timeout: Duration,
}

/// The flags, once they have been checked.
pub struct Settings {
    pub(super) release_image: Option<String>,
    pub(super) cache: Option<Cache>,
    pub(super) web: Web,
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
        let open = |folder: PathBuf| {
            Cache::open(&folder)
                .with_context(|| format!("choose another --payload-cache than {folder:?}"))
        };
        Ok(Some(Settings {
            release_image: self.release_image.map(|image| image.to_string()),
            cache: self.payload_cache.map(open).transpose()?,
            web: Web::new(self.pull_timeout),
        }))
    }
}
