//! A pool and its RolloutPolicy, as the controller keeps them.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Raw;
use mco_crds::names::label;
use mco_crds::parsed::{Policy, Spec};
use mco_crds::{MachineConfigPool, MachineConfigPoolStatus, RolloutPolicy, RolloutPolicyStatus};
use mco_render::Diagnostic;
use mco_rollout::PoolAnnotations;
use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Pool {
    pub(crate) metadata: ObjectMeta,
    pub(crate) spec: Spec,
    pub(crate) annotations: PoolAnnotations,
    pub(crate) status: MachineConfigPoolStatus,
}

impl Pool {
    pub(crate) fn new(raw: Raw<MachineConfigPool>) -> Self {
        // What is not even JSON that we can follow reads as a spec of the wrong type.
        let mut spec = Spec::read(&raw.spec().unwrap_or_else(Value::String));
        spec.paused |= raw.metadata.deletion_timestamp.is_some();
        Self {
            spec,
            annotations: PoolAnnotations::read(&raw.metadata),
            status: raw.status(),
            metadata: ObjectMeta {
                annotations: None,
                ..raw.metadata
            },
        }
    }

    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }

    pub(crate) fn is_being_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether it takes the MachineConfigs that we generate for this role.
    pub(crate) fn selects_role(&self, role: &str) -> bool {
        let Ok(selector) = &self.spec.configs else {
            return false;
        };
        selector.matches(|key| (key == label::ROLE).then_some(role))
    }
}

#[derive(Debug)]
pub(crate) struct PoolPolicy {
    pub(crate) metadata: ObjectMeta,
    pub(crate) policy: Result<Policy, Diagnostic>,
    pub(crate) status: RolloutPolicyStatus,
    /// Changes whenever its spec does.
    pub(crate) spec_version: u64,
}

impl PoolPolicy {
    pub(crate) fn new(raw: Raw<RolloutPolicy>) -> Self {
        let mut spec_version = DefaultHasher::new();
        (&raw.metadata.uid, raw.metadata.generation).hash(&mut spec_version);
        Self {
            policy: Policy::read(&raw.spec().unwrap_or_else(Value::String)),
            status: raw.status(),
            spec_version: spec_version.finish(),
            metadata: ObjectMeta {
                annotations: None,
                ..raw.metadata
            },
        }
    }
}
