//! A pool, reduced to what the report needs.

use mco_common::Raw;
use mco_crds::names::{self, condition, label};
use mco_crds::{
    MachineConfigPool, MachineConfigPoolSpec, MachineConfigPoolStatus, RenderedFrom, Revision,
};

#[derive(Debug)]
pub(crate) struct Pool {
    /// Whether an upgrade waits for it.
    pub(crate) required: bool,
    target: String,
    paused: bool,
    rendered_from: Option<RenderedFrom>,
    /// Whether the status describes the current spec.
    observed: bool,
    status: MachineConfigPoolStatus,
}

impl Pool {
    pub(crate) fn new(raw: Raw<MachineConfigPool>) -> Self {
        // An unreadable spec has no target, so it never counts as finished. The controller reports it.
        let spec: MachineConfigPoolSpec = raw.spec().unwrap_or_default();
        let mut status: MachineConfigPoolStatus = raw.status();
        status.configuration.source = Vec::new();
        let labelled = raw
            .metadata
            .labels
            .as_ref()
            .is_some_and(|labels| labels.contains_key(label::REQUIRED_FOR_UPGRADE));
        Self {
            required: labelled || raw.metadata.name.as_deref() == Some(names::MASTER),
            target: spec.configuration.name,
            paused: spec.paused,
            rendered_from: RenderedFrom::of(&raw.metadata),
            observed: raw.metadata.generation == Some(status.observed_generation),
            status,
        }
    }

    pub(crate) fn is_degraded(&self) -> bool {
        let conditions = [
            condition::DEGRADED,
            condition::NODE_DEGRADED,
            condition::RENDER_DEGRADED,
        ];
        conditions
            .into_iter()
            .any(|type_| self.status.conditions.holds(type_))
    }

    /// Why the pool does not yet run a config rendered from `written`; `None` once it does.
    ///
    /// Looking `Updated` is not enough: a pool still does before the controller has seen the new ControllerConfig.
    pub(crate) fn lag(&self, written: &Revision) -> Option<String> {
        let MachineConfigPoolStatus {
            conditions,
            configuration,
            ready_machine_count,
            machine_count,
            ..
        } = &self.status;
        let rendered = self
            .rendered_from
            .as_ref()
            .is_some_and(|from| from.controller_config == *written && from.config == self.target);
        let finished = self.observed
            && configuration.name == self.target
            && conditions.holds(condition::UPDATED);
        Some(match () {
            () if rendered && finished => return None,
            () if self.is_degraded() => "is degraded".into(),
            () if !rendered && conditions.holds(condition::RENDER_BLOCKED) => {
                "is held by the version gate".into()
            }
            () if !rendered => "has not been rendered by the controller yet".into(),
            () if self.paused => "is paused; unpause it to go on".into(),
            () if !self.observed => "is about to update".into(),
            () => format!("has {ready_machine_count} of {machine_count} nodes updated and ready"),
        })
    }

    /// Its line in `status.extension`.
    pub(crate) fn summary(&self) -> String {
        let MachineConfigPoolStatus {
            conditions,
            machine_count: all,
            ..
        } = &self.status;
        if let Some(cause) = conditions.holding(condition::RENDER_DEGRADED) {
            format!(
                "pool is degraded because rendering fails with {:?}: {:?}",
                cause.reason, cause.message
            )
        } else if let Some(cause) = conditions.holding(condition::NODE_DEGRADED) {
            format!(
                "pool is degraded because nodes fail with {:?}: {:?}",
                cause.reason, cause.message
            )
        } else if let Some(cause) = conditions.holding(condition::DEGRADED) {
            format!(
                "pool is degraded because of {:?}: {:?}",
                cause.reason, cause.message
            )
        } else if conditions.holds(condition::UPDATED) {
            format!(
                "all {all} nodes are at latest configuration {}",
                self.status.configuration.name
            )
        } else if conditions.holds(condition::UPDATING) {
            let (updated, ready) = (
                self.status.updated_machine_count,
                self.status.ready_machine_count,
            );
            format!(
                "{updated} (ready {ready}) out of {all} nodes are updating to latest configuration {}",
                self.target
            )
        } else if self.paused && !self.target.is_empty() {
            format!(
                "pool is paused and will not update to configuration {}",
                self.target
            )
        } else {
            "pool is waiting for the controller to render it".into()
        }
    }
}
