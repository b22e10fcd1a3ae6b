//! The `bootstrap` subcommand, which writes to files what the sync loop would write to a cluster.

use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use kube::ResourceExt;
use mco_common::BuildVersion;
use mco_crds::MachineConfigPool;
use mco_crds::names::OS_IMAGE_CONFIG_MAP;
use mco_manifests::{Kind, Manifests, Subfolders};
use serde_json::json;

use crate::controller_config;
use crate::os_images::ConfigMapData;
use crate::release::ReleaseArgs;

const OUTPUT_FOLDER: &str = "bootstrap/manifests";
const CONTROLLER_CONFIG_FILE: &str = "machineconfigcontroller-controllerconfig.yaml";

#[derive(Args)]
pub(crate) struct BootstrapCommand {
    /// Where to write. The ControllerConfig and the pools go to DIR/bootstrap/manifests
    #[arg(long, value_name = "DIR")]
    dest_dir: PathBuf,
    /// Your own manifests. The OS image's ConfigMap is read from them, and a pool master or worker
    /// among them replaces the built-in one
    #[arg(long, value_name = "DIR")]
    manifest_dir: Vec<PathBuf>,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    version: BuildVersion,
}

impl BootstrapCommand {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let mut manifests = mco_manifests::read_paths(&self.manifest_dir, Subfolders::Include);
        manifests.fail_on_errors()?;

        let os_image_data = os_image_data(&manifests)?;
        let release = self.release.resolve(self.version.get());
        let config = controller_config::desired(None, &release, os_image_data.as_ref())?;

        let mut files = Vec::new();
        for pool in MachineConfigPool::built_in() {
            let name = pool.name_any();
            if manifests.get(Kind::MachineConfigPool, &name).is_none() {
                files.push((format!("{name}.machineconfigpool.yaml"), json!(pool)));
            }
        }
        files.push((CONTROLLER_CONFIG_FILE.into(), json!(config)));

        mco_manifests::write_tree(&self.dest_dir.join(OUTPUT_FOLDER), files)?;
        Ok(())
    }
}

/// The data of the OS image ConfigMap, if the manifests have that ConfigMap and it has data.
fn os_image_data(manifests: &Manifests) -> anyhow::Result<Option<ConfigMapData>> {
    let Some(config_map) = manifests.get(Kind::ConfigMap, OS_IMAGE_CONFIG_MAP) else {
        return Ok(None);
    };
    serde_json::from_value(config_map.value["data"].clone()).with_context(|| {
        format!("put each value in the data of ConfigMap {OS_IMAGE_CONFIG_MAP} in quotes")
    })
}
