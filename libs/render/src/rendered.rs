//! Rendered configs: the result of a render, and a summary of one that a cluster already has.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::diagnostic::Diagnostic;
use mco_crds::names::{annotation, pool_of};
use mco_crds::{MachineConfig, MachineConfigSpec};

use crate::host::{Digest, HostConfig};
use crate::item::ItemError;
use crate::reconcilable::Baseline;

/// The result of a render.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendered {
    /// `rendered-<pool>-<32 hex>`, or the name of the pool's target if that means the same.
    pub name: String,
    /// The merged spec.
    pub spec: MachineConfigSpec,
    /// What the spec means on a node.
    pub host: HostConfig,
    /// The digest of `host`.
    pub digest: Digest,
    /// Warnings about the config as a whole. Warnings about one source are on that source.
    pub warnings: Vec<Diagnostic>,
    /// The errors that did not stop the render, because they lie in sources that are
    /// [accepted elsewhere](crate::Source::accepted_elsewhere).
    pub tolerated_errors: Vec<Diagnostic>,
    /// Whether a user's MachineConfig chose another OS image than the cluster's.
    pub os_image_overridden: bool,
}

impl Rendered {
    /// The config as an API object. It lacks the owner and the version annotations, which only a
    /// controller can add.
    pub fn to_machine_config(&self) -> MachineConfig {
        let mut config = MachineConfig::new(&self.name, self.spec.clone());
        if self.os_image_overridden {
            let key = annotation::OS_IMAGE_OVERRIDDEN.to_owned();
            config.metadata.annotations = Some(BTreeMap::from([(key, "true".to_owned())]));
        }
        config
    }
}

/// What a render needs to know about a pool's target, the rendered config that the pool's
/// `spec.configuration` names. It holds no file contents, so it is cheap to keep.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    name: String,
    digest: Digest,
    baseline: Baseline,
    faults: Vec<ItemError>,
    secret_versions: BTreeSet<String>,
}

impl Target {
    /// Summarises the rendered config called `name`. `host` is what its spec means on a node.
    pub fn new(name: &str, host: &HostConfig) -> Self {
        Self {
            name: name.into(),
            digest: host.digest(),
            baseline: Baseline::new(host),
            faults: host.faults.0.clone(),
            secret_versions: host.node_items.secret_versions(),
        }
    }

    /// The name of the rendered config.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The digest of what the rendered config means.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Whether the config was rendered for `pool`. Another pool's config never counts as a target,
    /// even if it means the same.
    pub fn is_for(&self, pool: &str) -> bool {
        pool_of(&self.name) == Some(pool)
    }

    /// Whether the config puts nothing on a host.
    pub fn is_empty(&self) -> bool {
        self.digest == HostConfig::default().digest()
    }

    /// The versions of the Secrets' values that the config's files need.
    pub fn secret_versions(&self) -> &BTreeSet<String> {
        &self.secret_versions
    }

    pub(crate) fn baseline(&self) -> &Baseline {
        &self.baseline
    }

    pub(crate) fn has_fault(&self, fault: &ItemError) -> bool {
        self.faults.contains(fault)
    }
}

/// Whether a MachineConfig is the output of a render.
///
/// Callers must not make a [`Source`](crate::Source) of such a MachineConfig, even if a pool's
/// selector matches it. [`Inputs`](crate::Inputs) does not check this.
pub fn is_rendered(metadata: &ObjectMeta) -> bool {
    let owners = metadata.owner_references.as_deref().unwrap_or_default();
    let is_controlled_by_pool = owners
        .iter()
        .any(|owner| owner.kind == "MachineConfigPool" && owner.controller == Some(true));
    let has_rendered_name = metadata.name.as_deref().and_then(pool_of).is_some();
    is_controlled_by_pool || has_rendered_name
}
