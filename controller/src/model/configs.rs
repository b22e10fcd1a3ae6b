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
use crate::configs::GeneratedConfigFlags;
use crate::configs::generated::{ConfigState, base};
use crate::configs::rendered::pool_render::{ConfigWrite, PoolRender, RenderDecision};
use crate::configs::rendered::retention::Retention;
use crate::configs::version_gate::{self, OpenVersionGate, VersionGate};
use crate::observe::{CachedPool, ClusterSnapshot, RenderResults};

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
        let version_gate = version_gate::check(self.controller_config, self.version);
        if let Ok(gate) = &version_gate
            && let Some(write) = self.next_base_config_write(gate)
        {
            return ConfigsOutcome {
                writes: vec![write],
                results: None,
            };
        }

        let mut writes = Vec::new();
        let results = self.render_pools(&version_gate, &mut writes);

        if let Ok(gate) = &version_gate
            && writes.is_empty()
        {
            writes = self.retention_writes(gate, &results.restore());
        }
        ConfigsOutcome {
            writes,
            results: Some(results),
        }
    }

    fn next_base_config_write(&self, gate: &OpenVersionGate) -> Option<Write> {
        for role in base::ROLES {
            let existing = self.snapshot.configs.get(&base::name(role));
            let existing = existing.map(|config| config.value());
            let planned = base::plan(role, gate, &GeneratedConfigFlags::default(), existing);
            if let ConfigState::NeedsWrite(config) = planned.state {
                return Some(config_write(&planned.identity.name, json!(config)));
            }
        }
        None
    }

    /// Renders every pool, and adds the writes of the rendered configs to `writes`.
    fn render_pools(
        &self,
        version_gate: &VersionGate,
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
                None => SavedOutcome::new(render.outcome),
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

    fn render_pool(&self, pool: &Stored<CachedPool>, version_gate: &VersionGate) -> RenderDecision {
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

    fn retention_writes(
        &self,
        gate: &OpenVersionGate,
        render_results: &RenderResults,
    ) -> Vec<Write> {
        let retention = Retention {
            gate,
            snapshot: self.snapshot,
            fleet: self.fleet,
            render_results,
            now: self.now,
        };

        let mut writes = Vec::new();
        for write in retention.decide() {
            // A deletion has no patch, which becomes null here.
            let patch = write.patch().unwrap_or_default();
            writes.push(config_write(write.config.name(), patch));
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
        ConfigWrite::Metadata { name, patch } => config_write(&name, patch),
    }
}
