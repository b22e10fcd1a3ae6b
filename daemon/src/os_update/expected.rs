//! What a config expects of the running system, and the check that the system has it.

use std::collections::BTreeSet;

use mco_render::HostConfig;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::{bootc, kernel_arguments, packages, rpm_ostree};
use crate::rootfs::Root;

/// The JSON of this type is part of the stored state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ExpectedOs {
    /// The kernel arguments, in order. The host may have others besides.
    arguments: Vec<String>,
    /// The OS image. If this is empty, any image will do.
    image: String,
    /// The packages that must be layered over the image.
    packages: BTreeSet<String>,
}

/// What the backend reports about the running system.
#[derive(Default)]
struct BootedImage {
    image: String,
    layered_packages: BTreeSet<String>,
}

impl ExpectedOs {
    pub(super) fn of(config: &HostConfig) -> Self {
        Self {
            arguments: config.kernel_arguments().to_vec(),
            image: config.os_image().to_owned(),
            packages: packages::layered_by(config),
        }
    }

    pub(super) fn ignore_arguments(&mut self, is_ignored: impl Fn(&str) -> bool) {
        self.arguments.retain(|argument| !is_ignored(argument));
    }

    /// Whether any running system will do.
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Describes the first way in which the running system falls short, if it does.
    pub(crate) fn describe_mismatch(&self, root: &Root) -> anyhow::Result<Option<String>> {
        if !self.arguments.is_empty() {
            let running = kernel_arguments::read_running(root)?;
            let missing = kernel_arguments::missing(&running, &self.arguments);
            if !missing.is_empty() {
                let mismatch = format!("missing expected kernel arguments: {missing:?}");
                return Ok(Some(mismatch));
            }
        }

        if self.image.is_empty() && self.packages.is_empty() {
            return Ok(None);
        }
        let booted = BootedImage::read(root)?;
        if !self.image.is_empty() && self.image != booted.image {
            return Ok(Some(format!(
                "expected target osImageURL {:?}, have {:?}",
                self.image, booted.image
            )));
        }

        let missing = &self.packages - &booted.layered_packages;
        if !missing.is_empty() {
            return Ok(Some(format!("missing expected packages: {missing:?}")));
        }
        Ok(None)
    }
}

impl BootedImage {
    fn read(root: &Root) -> anyhow::Result<Self> {
        match Backend::detect(root) {
            Some(Backend::RpmOstree) => {
                let status = rpm_ostree::Status::read(root)?;
                let deployment = status.booted()?;
                Ok(Self {
                    image: deployment.image().to_owned(),
                    layered_packages: deployment.layered_packages.clone(),
                })
            }
            Some(Backend::Bootc) => Ok(Self {
                image: bootc::Status::read(root)?.booted_image().to_owned(),
                layered_packages: BTreeSet::new(),
            }),
            Some(Backend::Grubby | Backend::Grub) | None => Ok(Self::default()),
        }
    }
}
