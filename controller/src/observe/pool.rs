//! A pool, with each part of its spec checked on its own so that a fault in one stops only what depends on it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Raw;
use mco_crds::{
    LabelSelector, MachineConfigPool, MachineConfigPoolSpec, MachineConfigPoolStatus, PoolConfiguration, RenderedFrom,
    Selector,
};
use mco_render::pool::Budget;

#[derive(Debug)]
pub(crate) struct Pool {
    pub(crate) metadata: ObjectMeta,
    pub(crate) configs: Result<Selector, String>,
    pub(crate) nodes: Result<Selector, String>,
    pub(crate) budget: Result<Budget, String>,
    pub(crate) paused: bool,
    pub(crate) target: PoolConfiguration,
    pub(crate) rendered_from: Option<RenderedFrom>,
    pub(crate) status: MachineConfigPoolStatus,
}

impl Pool {
    pub(crate) fn new(raw: Raw<MachineConfigPool>) -> Self {
        let read = raw.spec::<MachineConfigPoolSpec>().map_err(|problem| format!("{problem}; correct it"));
        let selector = |field: &str, pick: fn(&MachineConfigPoolSpec) -> &Option<LabelSelector>| {
            Selector::new(pick(read.as_ref()?).as_ref()).map_err(|problem| format!("spec.{field}.{problem}"))
        };
        let configs = selector("machineConfigSelector", |spec| &spec.machine_config_selector);
        let nodes = selector("nodeSelector", |spec| &spec.node_selector);
        let budget = read
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|spec| Budget::new(spec.max_unavailable.as_ref()).map_err(|e| e.to_string()));
        let spec = read.unwrap_or_default();
        Self {
            configs,
            nodes,
            budget,
            paused: spec.paused || raw.metadata.deletion_timestamp.is_some(),
            target: spec.configuration,
            rendered_from: RenderedFrom::of(&raw.metadata),
            status: raw.status(),
            metadata: ObjectMeta { annotations: None, labels: None, ..raw.metadata },
        }
    }

    /// The budget, unless a fault in the spec holds the rollout.
    pub(crate) fn rollout_budget(&self) -> Result<Budget, &String> {
        self.nodes.as_ref().and(self.budget.as_ref()).copied()
    }
}
