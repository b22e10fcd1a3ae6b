//! A MachineConfigPool as the controller caches it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Raw;
use mco_crds::names::label;
use mco_crds::parsed::ValidatedPoolSpec;
use mco_crds::{MachineConfigPool, MachineConfigPoolStatus};
use mco_render::Diagnostic;
use mco_render::node_config::warn_of_open_pool;
use mco_rollout::PoolAnnotations;
use serde_json::Value;

#[derive(Debug)]
pub(crate) struct CachedPool {
    /// The pool's metadata, without its annotations. Ours are parsed into `annotations`.
    pub(crate) metadata: ObjectMeta,
    pub(crate) spec: ValidatedPoolSpec,
    /// The pool's stored record, and any request to change it, as from `kubectl mco rollback`.
    pub(crate) annotations: PoolAnnotations,
    pub(crate) status: MachineConfigPoolStatus,
}

impl CachedPool {
    pub(crate) fn new(raw: Raw<MachineConfigPool>) -> Self {
        let mut spec = ValidatedPoolSpec::read(&spec_as_json(&raw));
        // No further node starts in a pool that is being deleted.
        if raw.metadata.deletion_timestamp.is_some() {
            spec.paused = true;
        }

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

    /// The warning that the pool gets if it has secrets.
    pub(crate) fn warning_about_secrets(&self, name: &str) -> Option<Diagnostic> {
        warn_of_open_pool(name, self.spec.nodes.as_ref().ok()?)
    }

    /// Whether the pool selects the MachineConfigs that the controller generates for `role`, whose
    /// only label is that role.
    pub(crate) fn selects_role(&self, role: &str) -> bool {
        let Ok(selector) = &self.spec.configs else {
            return false;
        };
        selector.matches(|key| if key == label::ROLE { Some(role) } else { None })
    }
}

/// An object's spec, ready for validation.
///
/// A spec that cannot be parsed at all, such as one that is nested too deeply, becomes a string
/// that holds the error. Validation then refuses it as a spec of the wrong type.
pub(super) fn spec_as_json<K>(raw: &Raw<K>) -> Value {
    match raw.parse_spec() {
        Ok(spec) => spec,
        Err(error) => Value::String(error.to_string()),
    }
}
