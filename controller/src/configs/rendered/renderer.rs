//! The step of a reconcile that renders the pools, writes their rendered configs, and publishes the
//! results for the other loops.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use mco_common::{ApiError, Snapshot};
use mco_render::Inputs;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

use super::cache::RenderCache;
use super::pool_render::{ConfigWrite, PoolRender};
use crate::configs::generated::RegenerationResult;
use crate::configs::observation::Observation;
use crate::configs::version_gate::OpenVersionGate;
use crate::configs::writer::ConfigWriter;
use crate::observe::{CachedConfig, Caches, RenderInputs, RenderResults};

const MAX_CONCURRENT_WRITES: usize = 8;

pub(in crate::configs) struct Renderer {
    writer: ConfigWriter,
    /// The last render of each pool, by pool name.
    last_renders: BTreeMap<String, RenderCache>,
    results: watch::Sender<RenderResults>,
    last_render_inputs: watch::Sender<Option<RenderInputs>>,
    /// The metric that is 1 while the version gate is closed.
    render_blocked: Gauge,
}

/// A write that the rendered config of `pool` needs.
struct PoolWrite {
    pool: String,
    write: ConfigWrite,
}

struct FinishedWrite {
    pool: String,
    result: Result<(), ApiError>,
}

impl Renderer {
    pub(in crate::configs) fn new(caches: &Caches, render_blocked: Gauge) -> Self {
        Self {
            writer: ConfigWriter::new(caches),
            last_renders: BTreeMap::new(),
            results: caches.render_results.clone(),
            last_render_inputs: caches.last_render_inputs.clone(),
            render_blocked,
        }
    }

    /// Returns the errors of the writes that failed.
    pub(in crate::configs) async fn render_pools(
        &mut self,
        observation: &Observation,
        generated: &RegenerationResult,
    ) -> Vec<ApiError> {
        let writes = self.render_changed_pools(observation, generated);

        // Publishing before the writes keeps further nodes from starting towards a target that is
        // about to be replaced.
        self.publish(observation, generated);

        let Ok(gate) = &observation.version_gate else {
            return Vec::new();
        };
        if writes.is_empty() {
            return Vec::new();
        }

        let stored_configs = &observation.snapshot.configs;
        let finished_writes = self.write_all(gate, stored_configs, writes).await;
        let errors = self.note_write_results(finished_writes);
        self.publish(observation, generated);
        errors
    }

    /// Renders the pools whose inputs have changed, and returns the writes that they need.
    fn render_changed_pools(
        &mut self,
        observation: &Observation,
        generated: &RegenerationResult,
    ) -> Vec<PoolWrite> {
        let pools = &observation.snapshot.pools;
        let configs = &observation.snapshot.configs;
        let of_other_versions = generated.sources_of_other_versions(observation);
        let sources = generated.sources(configs, &of_other_versions);
        let version_gate = &observation.version_gate;
        let revision = observation.revision();

        self.last_renders.retain(|name, _| pools.contains_key(name));

        let mut writes = Vec::new();
        for (name, pool) in pools.iter() {
            let Some(record) = observation.records.get(name) else {
                continue;
            };
            let inputs = match &pool.spec.configs {
                Ok(selector) => Ok(Inputs::select(selector, sources.iter().copied())),
                Err(error) => Err(error),
            };
            let render = PoolRender {
                name,
                pool,
                record,
                inputs,
                lacks_generated_config: generated.is_outdated_for(pool),
                configs,
                overrides: &observation.validation_overrides,
            };

            let cache = self.last_renders.entry(name.clone()).or_default();
            if let Some(write) = cache.render_if_changed(&render, version_gate, revision.as_ref()) {
                let pool = name.clone();
                writes.push(PoolWrite { pool, write });
            }
        }
        writes
    }

    /// Makes the writes, several at a time. The results are in the order in which they finished.
    async fn write_all(
        &self,
        gate: &OpenVersionGate,
        stored_configs: &Snapshot<CachedConfig>,
        writes: Vec<PoolWrite>,
    ) -> Vec<FinishedWrite> {
        let mut requests = Vec::new();
        for write in writes {
            requests.push(self.write_one(gate, stored_configs, write));
        }
        futures::stream::iter(requests)
            .buffer_unordered(MAX_CONCURRENT_WRITES)
            .collect()
            .await
    }

    async fn write_one(
        &self,
        gate: &OpenVersionGate,
        stored_configs: &Snapshot<CachedConfig>,
        PoolWrite { pool, write }: PoolWrite,
    ) -> FinishedWrite {
        let writer = &self.writer;
        let result = match write {
            ConfigWrite::Whole(config) => {
                writer
                    .create_or_replace(gate, stored_configs, *config)
                    .await
            }
            ConfigWrite::Metadata { name, patch } => match stored_configs.get(&name) {
                Some(stored) => writer.patch(gate, stored, patch).await,
                None => Ok(()),
            },
        };
        FinishedWrite { pool, result }
    }

    /// Tells each pool's cache how its write went, and returns the errors.
    fn note_write_results(&mut self, finished_writes: Vec<FinishedWrite>) -> Vec<ApiError> {
        let mut errors = Vec::new();
        for finished in finished_writes {
            if let Some(cache) = self.last_renders.get_mut(&finished.pool) {
                cache.note_write_result(&finished.result);
            }
            if let Err(error) = finished.result {
                errors.push(error);
            }
        }
        errors
    }

    /// Publishes the state of the version gate and each pool's result. The results trigger the
    /// other loops only if they differ from those that were published before.
    fn publish(&self, observation: &Observation, generated: &RegenerationResult) {
        let mut pools = BTreeMap::new();
        for (name, cache) in &self.last_renders {
            if let Some(mut result) = cache.result() {
                result.runtime_configs = generated.runtime_configs_of(name);
                pools.insert(name.clone(), result);
            }
        }
        let results = RenderResults {
            revision: observation.revision(),
            closed_gate: observation.version_gate.as_ref().err().cloned(),
            pools: Arc::new(pools),
        };

        self.render_blocked
            .set(results.closed_gate.is_some().into());
        self.results.send_if_modified(|published| {
            log_version_gate_change(published, &results, &observation.controller_version);
            let has_changed = *published != results;
            *published = results;
            has_changed
        });

        // This comes last, because it allows nodes to start on the strength of the results.
        let inputs = observation.render_inputs.clone();
        self.last_render_inputs.send_replace(Some(inputs));
    }
}

fn log_version_gate_change(old: &RenderResults, new: &RenderResults, controller_version: &str) {
    if old.closed_gate == new.closed_gate {
        return;
    }
    match &new.closed_gate {
        Some(closed) => tracing::info!(reason = closed.reason.as_str(), "{}", closed.message),
        None => tracing::info!(version = controller_version, "the version gate is open"),
    }
}
