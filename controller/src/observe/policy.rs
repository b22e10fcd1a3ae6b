//! A RolloutPolicy as the controller caches it.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Raw;
use mco_crds::parsed::ValidatedRolloutPolicy;
use mco_crds::{RolloutPolicy, RolloutPolicyStatus};
use mco_render::Diagnostic;

use super::pool::spec_as_json;

/// A rollout policy has the name of the pool that it applies to.
#[derive(Debug)]
pub(crate) struct CachedPolicy {
    /// The policy's metadata, without its annotations.
    pub(crate) metadata: ObjectMeta,
    /// The validated spec, or its first error.
    pub(crate) spec: Result<ValidatedRolloutPolicy, Diagnostic>,
    pub(crate) status: RolloutPolicyStatus,
    /// A hash that changes when the spec is edited, or the policy is deleted and created again.
    pub(crate) spec_version: u64,
}

impl CachedPolicy {
    pub(crate) fn new(raw: Raw<RolloutPolicy>) -> Self {
        let mut hasher = DefaultHasher::new();
        raw.metadata.uid.hash(&mut hasher);
        raw.metadata.generation.hash(&mut hasher);

        Self {
            spec: ValidatedRolloutPolicy::read(&spec_as_json(&raw)),
            status: raw.status(),
            spec_version: hasher.finish(),
            metadata: ObjectMeta {
                annotations: None,
                ..raw.metadata
            },
        }
    }
}
