//! The output of `rpm-ostree status --json`.

use std::collections::BTreeSet;

use anyhow::Context;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::os_update::deployments::Deployments;
use crate::programs;
use crate::rootfs::Root;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Status {
    /// The first deployment is the next to boot.
    deployments: Vec<Deployment>,
    transaction: Option<IgnoredAny>,
    pub(crate) update_driver: Option<UpdateDriver>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Deployment {
    pub(crate) id: String,
    booted: bool,
    staged: bool,
    container_image_reference: String,
    #[serde(rename = "requested-packages")]
    pub(crate) layered_packages: BTreeSet<String>,
    /// The packages that have been removed from the base image.
    pub(super) requested_base_removals: BTreeSet<String>,
}

/// A service, such as Zincati, that has told rpm-ostree that it updates the OS.
#[derive(Deserialize)]
pub(crate) struct UpdateDriver {
    #[serde(rename = "driver-sd-unit")]
    pub(crate) unit: String,
}

impl Status {
    pub(crate) fn read(root: &Root) -> anyhow::Result<Self> {
        let json = programs::run(root, &["rpm-ostree", "status", "--json"])?;
        serde_json::from_str(&json).context("rpm-ostree status cannot be read")
    }

    pub(super) fn is_busy(&self) -> bool {
        self.transaction.is_some()
    }

    pub(crate) fn booted(&self) -> anyhow::Result<&Deployment> {
        self.deployments
            .iter()
            .find(|deployment| deployment.booted)
            .context("rpm-ostree shows no booted deployment")
    }

    pub(in crate::os_update) fn deployments(&self) -> anyhow::Result<Deployments> {
        let mut deployments = Deployments {
            booted: self.booted()?.id.clone(),
            has_staged: false,
            boot_order: Vec::new(),
        };
        for deployment in &self.deployments {
            if deployment.staged {
                deployments.has_staged = true;
            } else {
                deployments.boot_order.push(deployment.id.clone());
            }
        }
        Ok(deployments)
    }
}

impl Deployment {
    /// The deployment's image, without the transport in front of it.
    pub(crate) fn image(&self) -> &str {
        let reference = &self.container_image_reference;
        for transport in ["docker://", "registry:", "containers-storage:"] {
            if let Some((_, image)) = reference.split_once(transport) {
                return image;
            }
        }
        reference
    }
}
