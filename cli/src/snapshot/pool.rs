//! One MachineConfigPool of a snapshot.

use mco_crds::names::{MASTER, WORKER, condition, label};
use mco_crds::parsed::ValidatedPoolSpec;
use mco_crds::{MachineConfigPoolStatus, Selector};
use mco_manifests::Object;
use mco_render::Source;
use mco_rollout::PoolAnnotations;
use serde::Deserialize;

/// A role that is at most this many edits away from a built-in one is taken for a typing mistake.
const MAX_TYPO_DISTANCE: usize = 2;

/// A MachineConfigPool with its validated spec.
pub(crate) struct Pool<'a> {
    pub(crate) object: &'a Object,
    /// In this form of the spec, `configs` and `nodes` are the two selectors, or their errors.
    pub(crate) spec: ValidatedPoolSpec,
}

impl<'a> Pool<'a> {
    pub(crate) fn new(object: &'a Object) -> Self {
        Self {
            object,
            spec: ValidatedPoolSpec::read(&object.spec()),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.object.name
    }

    /// The name of the pool's target. It is empty until a controller has rendered the pool.
    pub(crate) fn target(&self) -> &str {
        &self.spec.target.name
    }

    /// Whether the cluster has this pool. A snapshot has the built-in pools even if it does not.
    pub(crate) fn is_in_cluster(&self) -> bool {
        let value = &self.object.value;
        !value["metadata"]["uid"].is_null() || !value["status"].is_null()
    }

    pub(crate) fn selects(&self, source: &Source) -> bool {
        match &self.spec.configs {
            Ok(selector) => selector.matches(|key| source.label(key)),
            Err(_) => false,
        }
    }

    /// Whether the pool selects a MachineConfig whose only label is this role.
    pub(crate) fn selects_role(&self, role: &str) -> bool {
        match &self.spec.configs {
            Ok(selector) => selector.matches(|key| (key == label::ROLE).then_some(role)),
            Err(_) => false,
        }
    }

    /// Whether a selector of pools matches this one's labels.
    pub(crate) fn is_matched_by(&self, selector: &Selector) -> bool {
        let labels = self.object.metadata().labels.unwrap_or_default();
        selector.matches(|key| labels.get(key).map(String::as_str))
    }

    /// This reads the JSON, so that it works even if the rest of a dump's status does not parse.
    pub(crate) fn has_true_condition(&self, type_: &str) -> bool {
        let mut conditions = self.object.value["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        conditions.any(|condition| condition["type"] == type_ && condition["status"] == "True")
    }

    /// Whether the controller cannot render the pool's present MachineConfigs.
    pub(crate) fn is_render_degraded(&self) -> bool {
        self.has_true_condition(condition::RENDER_DEGRADED)
    }

    pub(crate) fn status(&self) -> MachineConfigPoolStatus {
        MachineConfigPoolStatus::deserialize(&self.object.value["status"]).unwrap_or_default()
    }

    /// Whether the status describes the present spec.
    pub(crate) fn is_observed(&self) -> bool {
        let value = &self.object.value;
        value["status"]["observedGeneration"] == value["metadata"]["generation"]
    }

    pub(crate) fn annotations(&self) -> PoolAnnotations {
        PoolAnnotations::read(&self.object.metadata())
    }
}

/// A hint for a role that no pool selects, if it seems to be meant for a built-in pool.
pub(crate) fn intended_role(role: &str) -> Option<String> {
    for built_in_role in [MASTER, WORKER] {
        if strsim::osa_distance(&role.to_lowercase(), built_in_role) <= MAX_TYPO_DISTANCE {
            return Some(format!("did you mean the role {built_in_role}?"));
        }
    }
    (role == "control-plane").then(|| format!("the control plane's role is {MASTER}"))
}
