//! A pool, as the controller keeps it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Raw;
use mco_crds::{MachineConfigPool, MachineConfigPoolStatus, PoolHistory, RenderedFrom, Rollback};
use mco_render::pool::Spec;
use serde_json::Value;

#[derive(Debug)]
pub(crate) struct Pool {
    pub(crate) metadata: ObjectMeta,
    pub(crate) spec: Spec,
    pub(crate) rendered_from: Option<RenderedFrom>,
    pub(crate) rollback: Option<Rollback>,
    pub(crate) history: Option<PoolHistory>,
    pub(crate) status: MachineConfigPoolStatus,
}

impl Pool {
    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.metadata.labels.as_ref()?.get(key).map(String::as_str)
    }

    pub(crate) fn new(raw: Raw<MachineConfigPool>) -> Self {
        // What is not even JSON that we can follow reads as a spec of the wrong type.
        let mut spec = Spec::read(&raw.spec().unwrap_or_else(Value::String));
        spec.paused |= raw.metadata.deletion_timestamp.is_some();
        Self {
            spec,
            rendered_from: RenderedFrom::of(&raw.metadata),
            rollback: Rollback::of(&raw.metadata),
            history: PoolHistory::of(&raw.metadata),
            status: raw.status(),
            metadata: ObjectMeta {
                annotations: None,
                ..raw.metadata
            },
        }
    }
}
