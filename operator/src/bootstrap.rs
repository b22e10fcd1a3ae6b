//! `bootstrap`: the sync, from files to files.

use std::path::PathBuf;

use anyhow::{Context, bail};
use clap::Args;
use kube::ResourceExt;
use mco_common::BuildVersion;
use mco_crds::{MachineConfigPool, names};
use mco_manifests::Kind;
use serde_json::json;

use crate::controller_config::{OsImageData, desired};
use crate::release::ReleaseArgs;

#[derive(Args)]
pub(crate) struct Bootstrap {
    /// Where to write; the ControllerConfig and the pools go to DIR/bootstrap/manifests
    #[arg(long, value_name = "DIR")]
    dest_dir: PathBuf,
    /// Your own manifests: the OS image's ConfigMap is read, and a pool master or worker in them is not written again
    #[arg(long, value_name = "DIR")]
    manifest_dir: Vec<PathBuf>,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    version: BuildVersion,
}

impl Bootstrap {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let mut manifests = mco_manifests::read(&self.manifest_dir, true);
        if let Some(errors) = manifests.take_errors() {
            bail!("{errors}");
        }
        let data = manifests
            .get(Kind::ConfigMap, names::OS_IMAGE_CONFIG_MAP)
            .map(|map| map.value["data"].clone());
        let os_images: Option<OsImageData> = serde_json::from_value(data.unwrap_or_default())
            .with_context(|| {
                format!(
                    "put each value in the data of ConfigMap {} in quotes",
                    names::OS_IMAGE_CONFIG_MAP
                )
            })?;
        let config = desired(
            None,
            &self.release.resolve(self.version.get()),
            os_images.as_ref(),
        )
        .map_err(anyhow::Error::msg)?;

        let pools = MachineConfigPool::built_in().into_iter().filter(|pool| {
            manifests
                .get(Kind::MachineConfigPool, &pool.name_any())
                .is_none()
        });
        let pools = pools.map(|pool| {
            (
                format!("{}.machineconfigpool.yaml", pool.name_any()),
                json!(pool),
            )
        });
        let objects = pools.chain([(
            "machineconfigcontroller-controllerconfig.yaml".into(),
            json!(config),
        )]);
        Ok(mco_manifests::write_tree(
            &self.dest_dir.join("bootstrap/manifests"),
            objects,
        )?)
    }
}
