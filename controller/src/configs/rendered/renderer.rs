//! The step of a reconcile that renders the pools, writes their rendered configs, and publishes the
//! results for the other loops.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use mco_common::ApiError;
use mco_render::{Inputs, Source};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

use super::cache::RenderCache;
use super::pool_render::{ConfigWrite, PoolRender};
use crate::configs::generated::RegenerationResult;
use crate::configs::observation::Observation;
use crate::configs::version_gate::OpenVersionGate;
use crate::configs::writer::ConfigWriter;
use crate::observe::{Caches, RenderInputs, RenderResults};

const MAX_CONCURRENT_WRITES: usize = 8;

/// A rendered config counts as large from this size of its JSON on.
const LARGE_CONFIG_BYTES: usize = 128 << 10;

pub(in crate::configs) struct Renderer {
    writer: ConfigWriter,
    /// The last render of each pool, by pool name.
    last_renders: BTreeMap<String, RenderCache>,
    results: watch::Sender<RenderResults>,
    last_render_inputs: watch::Sender<Option<RenderInputs>>,
    /// The metric that is 1 while the version gate is closed.
    render_blocked: Gauge,
}

/// The pools whose rendered configs need a write.
#[derive(Default)]
struct NeededWrites<'a> {
    small: Vec<(PoolRender<'a>, ConfigWrite)>,
    /// One change can give every pool a new large config. So that those are never in memory together,
    /// each is dropped, and is rendered again when it is its turn to be written.
    large: Vec<PoolRender<'a>>,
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
        let of_other_versions = generated.sources_of_other_versions(observation);
        let sources = generated.sources(&observation.snapshot.configs, &of_other_versions);
        let writes = self.render_changed_pools(observation, generated, &sources);

        // Publishing before the writes keeps further nodes from starting towards a target that is
        // about to be replaced.
        self.publish(observation, generated);

        let Ok(gate) = &observation.version_gate else {
            return Vec::new();
        };
        if writes.small.is_empty() && writes.large.is_empty() {
            return Vec::new();
        }

        let finished_writes = self.write_all(gate, writes).await;
        let errors = self.note_write_results(finished_writes);
        self.publish(observation, generated);
        errors
    }

    /// Renders the pools whose inputs have changed, and returns the writes that they need.
    fn render_changed_pools<'a>(
        &mut self,
        observation: &'a Observation,
        generated: &RegenerationResult,
        sources: &[&'a Source],
    ) -> NeededWrites<'a> {
        let pools = &observation.snapshot.pools;
        let configs = &observation.snapshot.configs;
        let version_gate = &observation.version_gate;
        let revision = observation.revision();

        self.last_renders.retain(|name, _| pools.contains_key(name));

        let mut writes = NeededWrites::default();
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
            match cache.render_if_changed(&render, version_gate, revision.as_ref()) {
                Some(write) if is_large(&write) => writes.large.push(render),
                Some(write) => writes.small.push((render, write)),
                None => {}
            }
        }
        writes
    }

    /// Makes the small writes several at a time, and then the large ones one by one.
    async fn write_all(
        &self,
        gate: &OpenVersionGate,
        writes: NeededWrites<'_>,
    ) -> Vec<FinishedWrite> {
        let mut requests = Vec::new();
        for (render, write) in writes.small {
            requests.push(self.write_one(gate, render, write));
        }
        let mut finished: Vec<_> = futures::stream::iter(requests)
            .buffer_unordered(MAX_CONCURRENT_WRITES)
            .collect()
            .await;

        for render in writes.large {
            // A render is a pure function, so this gives the same write as before. If it gave none, the
            // pool would stay pending.
            if let Some(write) = render.decide_with_open_gate(gate).write {
                finished.push(self.write_one(gate, render, write).await);
            }
        }
        finished
    }

    async fn write_one(
        &self,
        gate: &OpenVersionGate,
        render: PoolRender<'_>,
        write: ConfigWrite,
    ) -> FinishedWrite {
        let writer = &self.writer;
        let result = match write {
            ConfigWrite::Whole(config) => {
                writer
                    .create_or_replace(gate, render.configs, *config)
                    .await
            }
            ConfigWrite::Metadata { name, patch } => match render.configs.get(&name) {
                Some(stored) => writer.patch(gate, stored, patch).await,
                None => Ok(()),
            },
        };
        FinishedWrite {
            pool: render.name.to_owned(),
            result,
        }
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

fn is_large(write: &ConfigWrite) -> bool {
    let ConfigWrite::Whole(config) = write else {
        return false;
    };
    serde_json::to_vec(config).is_ok_and(|json| json.len() >= LARGE_CONFIG_BYTES)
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
