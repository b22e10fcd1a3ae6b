//! A rendered config: freshly made, or found in a cluster.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::names::{annotation, pool_of};
use mco_crds::{MachineConfig, MachineConfigSpec};

use crate::reconcilable::Baseline;
use crate::{Diagnostic, Digest, HostConfig};

/// The result of a render.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendered {
    /// `rendered-<pool>-<32 hex>`, or the current target's name if that means the same.
    pub name: String,
    /// The merged spec.
    pub spec: MachineConfigSpec,
    /// What it means on a node.
    pub host: HostConfig,
    /// The digest of `host`.
    pub digest: Digest,
    /// Warnings about the whole. Those about one source are on that source.
    pub warnings: Vec<Diagnostic>,
    /// Whether a user's MachineConfig chose the OS image.
    pub os_image_overridden: bool,
}

impl Rendered {
    /// As an object, without the owner and the versions that only a controller can add.
    pub fn to_machine_config(&self) -> MachineConfig {
        let mut config = MachineConfig::new(&self.name, self.spec.clone());
        config.metadata.annotations = self
            .os_image_overridden
            .then(|| [(annotation::OS_IMAGE_OVERRIDDEN.into(), "true".into())].into());
        config
    }
}

/// The little that a render needs to know of an existing rendered config.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    name: String,
    digest: Digest,
    baseline: Baseline,
}

impl Target {
    /// Summarises the rendered config `name`.
    pub fn new(name: &str, host: &HostConfig) -> Self {
        Self {
            name: name.into(),
            digest: host.digest(),
            baseline: Baseline::of(host),
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The digest of what it means.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Whether it was rendered for this pool. Another pool's config is never a target, even if it means the same.
    pub fn is_for(&self, pool: &str) -> bool {
        pool_of(&self.name) == Some(pool)
    }

    /// Whether it puts nothing on a host.
    pub fn is_empty(&self) -> bool {
        self.digest == HostConfig::default().digest()
    }

    pub(crate) fn baseline(&self) -> &Baseline {
        &self.baseline
    }
}

/// Whether a MachineConfig is the output of a render. Such a one is never an input, whatever a selector says.
pub fn is_rendered(metadata: &ObjectMeta) -> bool {
    let mut owners = metadata.owner_references.iter().flatten();
    owners.any(|owner| owner.kind == "MachineConfigPool" && owner.controller == Some(true))
        || metadata.name.as_deref().and_then(pool_of).is_some()
}
