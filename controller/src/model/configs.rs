//! One reconcile of the configs loop, for the model checker.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_common::{Raw, Stored};
use mco_crds::{ControllerConfig, Revision, ValidationOverrides};
use mco_render::Inputs;
use mco_rollout::Fleet;
use serde_json::json;

use super::saved_results::{SavedOutcome, SavedPoolResult, SavedRenderResults};
use super::write::{Write, config_write};
use crate::configs::gate::Open;
use crate::configs::own::Own;
use crate::configs::retention::Retention;
use crate::configs::target::{ConfigWrite, Outcome, PoolRender};
use crate::configs::{Templates, base, gate};
use crate::observe::{CachedPool, ClosedVersionGate, ClusterSnapshot, RenderResults};

/// What the configs loop observes.
pub(super) struct ConfigsLoop<'a> {
    /// The controller's build version.
    pub(super) version: &'a str,
    pub(super) controller_config: Option<&'a Raw<ControllerConfig>>,
    pub(super) revision: Option<&'a Revision>,
    pub(super) snapshot: &'a ClusterSnapshot,
    pub(super) fleet: &'a Fleet,
    pub(super) now: Timestamp,
}

pub(super) struct ConfigsOutcome {
    pub(super) writes: Vec<Write>,
    /// `None` if the reconcile ends before it renders.
    pub(super) results: Option<SavedRenderResults>,
}

impl ConfigsLoop<'_> {
    /// Returns the writes of the first step that has any: the base configs, then the rendered
    /// configs, and then their retention.
    pub(super) fn reconcile(&self) -> ConfigsOutcome {
        let version_gate = gate::check(self.controller_config, self.version);
        if let Ok(open) = &version_gate
            && let Some(write) = self.next_base_config_write(open)
        {
            return ConfigsOutcome {
                writes: vec![write],
                results: None,
            };
        }

        let mut writes = Vec::new();
        let results = self.render_pools(&version_gate, &mut writes);

        if let Ok(open) = &version_gate
            && writes.is_empty()
        {
            writes = self.retention_writes(open, &results.restore());
        }
        ConfigsOutcome {
            writes,
            results: Some(results),
        }
    }

    fn next_base_config_write(&self, open: &Open) -> Option<Write> {
        for role in base::ROLES {
            let existing = self.snapshot.configs.get(&base::name(role));
            let existing = existing.map(|config| config.value());
            if let (slot, Own::Write(config)) =
                base::decide(role, open, &Templates::default(), existing)
            {
                return Some(config_write(&slot.name, json!(config)));
            }
        }
        None
    }

    /// Renders every pool, and adds the writes of the rendered configs to `writes`.
    fn render_pools(
        &self,
        version_gate: &Result<Open, ClosedVersionGate>,
        writes: &mut Vec<Write>,
    ) -> SavedRenderResults {
        let mut pools = BTreeMap::new();
        for (name, pool) in self.snapshot.pools.iter() {
            let render = self.render_pool(pool, version_gate);

            // A pool does not count as rendered until its rendered config has been written.
            let outcome = match render.write {
                Some(write) => {
                    writes.push(rendered_config_write(write));
                    SavedOutcome::Pending
                }
                None => SavedOutcome::new(render.rendering),
            };
            let result = SavedPoolResult {
                outcome,
                configuration: render.configuration,
            };
            pools.insert(name.clone(), result);
        }

        SavedRenderResults {
            revision: self.revision.cloned(),
            pools,
        }
    }

    fn render_pool(
        &self,
        pool: &Stored<CachedPool>,
        version_gate: &Result<Open, ClosedVersionGate>,
    ) -> Outcome {
        let configs = &self.snapshot.configs;
        let sources = configs.values().filter_map(|config| config.source());
        let inputs = match &pool.spec.configs {
            Ok(selector) => Ok(Inputs::select(selector, sources)),
            Err(error) => Err(error),
        };

        let render = PoolRender {
            name: pool.name(),
            pool,
            record: &self.snapshot.load_record(pool).record,
            inputs,
            lacks_generated_config: false,
            configs,
            overrides: &ValidationOverrides::default(),
        };
        render.decide(version_gate)
    }

    fn retention_writes(&self, open: &Open, render_results: &RenderResults) -> Vec<Write> {
        let retention = Retention {
            open,
            view: self.snapshot,
            fleet: self.fleet,
            verdicts: render_results,
            now: self.now,
        };

        let mut writes = Vec::new();
        for (config, upkeep) in retention.decide() {
            // A deletion has no patch, which becomes null here.
            let patch = upkeep.patch(&config).unwrap_or_default();
            writes.push(config_write(config.name(), patch));
        }
        writes
    }
}

fn rendered_config_write(write: ConfigWrite) -> Write {
    match write {
        ConfigWrite::Whole(config) => {
            let name = config.metadata.name.as_deref().unwrap_or_default();
            config_write(name, json!(config))
        }
        ConfigWrite::Stamp { name, patch } => config_write(&name, patch),
    }
}
