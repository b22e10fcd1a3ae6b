//! The loop that writes MachineConfigs: the gate, then the generated configs, then each pool's rendered config.

pub(crate) mod base;
mod bootstrap;
pub(crate) mod gate;
mod generated;
mod generator_stores;
mod memo;
pub(crate) mod own;
mod regenerate;
pub(crate) mod retention;
pub(crate) mod target;
mod templates;
mod warnings;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::join_all;
use jiff::Timestamp;
use mco_common::{ApiError, Context, Next, Raw, Reconciler, Stored, Wake};
use mco_crds::{ControllerConfig, Revision, ValidationOverrides, names};
use mco_render::Inputs;
use mco_rollout::Record;
use prometheus_client::metrics::gauge::Gauge;

pub(crate) use self::bootstrap::Bootstrap;
use self::gate::Open;
use self::generated::Generation;
use self::generator_stores::GeneratorStores;
use self::memo::Memo;
use self::regenerate::Generated;
use self::retention::Retention;
use self::target::{ConfigWrite, PoolRender};
pub(crate) use self::templates::Templates;
use self::writes::Writer;
use crate::generators::Generator;
use crate::metrics::Metrics;
use crate::observe::{Caches, ClosedVersionGate, ClusterSnapshot, RenderResults};

const WRITES_AT_ONCE: usize = 8;
/// Nodes wake this loop only through their pools' status, and some are in no pool.
const RESYNC: Duration = Duration::from_secs(30);

/// What the flags say about generated configs.
pub(crate) struct Setup {
    pub(crate) templates: Templates,
    pub(crate) kubelet_config_dir: String,
}

pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    version: &str,
    setup: Arc<Setup>,
    metrics: &Metrics,
) {
    let generators = GeneratorStores::open(context);
    let configs = Configs {
        writer: Writer {
            caches: caches.clone(),
            generators: generators.clone(),
            cluster: context.cluster().clone(),
        },
        version: version.into(),
        setup,
        memos: BTreeMap::new(),
        failed_upkeep: BTreeMap::new(),
        blocked: metrics.render_blocked.clone(),
    };
    let wake = Wake::default()
        .on(caches.controller_configs.changes())
        .on(caches.configs.changes())
        .on(caches.pools.changes())
        .on(caches.policies.changes())
        .on(caches.backups.changes())
        .on(caches.machine_configurations.changes())
        .on(generators.kubelet_configs.changes())
        .on(generators.runtime_configs.changes());
    context.reconcile(configs, wake);
    warnings::start(context, caches);
}

struct Configs {
    writer: Writer,
    version: String,
    setup: Arc<Setup>,
    memos: BTreeMap<String, Memo>,
    /// When the upkeep of a rendered config last failed. Those that never did go first.
    failed_upkeep: BTreeMap<String, Instant>,
    blocked: Gauge,
}

/// What one pass works from.
struct Observed {
    view: ClusterSnapshot,
    /// By pool.
    records: BTreeMap<String, Record>,
    controller_config: Option<Arc<Stored<Raw<ControllerConfig>>>>,
    gate: Result<Open, ClosedVersionGate>,
    overrides: ValidationOverrides,
    generators: Vec<Arc<Stored<Generator>>>,
}

impl Observed {
    fn revision(&self) -> Option<Revision> {
        self.controller_config
            .as_ref()
            .map(|config| Revision::of(&config.metadata))
    }
}

impl Reconciler for Configs {
    const NAME: &'static str = "configs";

    /// Every step runs whatever the others return, so that a fault stays in its pool.
    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let Some(observed) = self.observe() else {
            return Ok(Next::default());
        };
        let generated = self.regenerate(&observed).await;
        let mut errors = self.render_pools(&observed, &generated).await;
        errors.extend(self.report(&observed, &generated).await.err());
        errors.extend(self.tidy(&observed).await);
        errors.extend(generated.errors);

        // A routine error is not logged, and must not hide one that is.
        if let Some(error) = errors.into_iter().min_by_key(ApiError::is_routine) {
            return Err(error);
        }
        let mut next = Next::default();
        next.at_latest = Some(RESYNC);
        Ok(next)
    }
}

impl Configs {
    /// `None` while a watch is behind.
    fn observe(&self) -> Option<Observed> {
        let caches = &self.writer.caches;
        let view = caches.snapshot()?;
        let controller_config = caches
            .controller_configs
            .snapshot()?
            .get(names::CONTROLLER_CONFIG)
            .cloned();
        let records = view
            .pools
            .iter()
            .map(|(name, pool)| (name.clone(), view.load_record(pool).record))
            .collect();
        Some(Observed {
            gate: gate::check(
                controller_config.as_deref().map(|config| &**config),
                &self.version,
            ),
            overrides: caches.validation_overrides()?,
            generators: self.writer.generators.snapshot()?,
            controller_config,
            records,
            view,
        })
    }

    async fn regenerate(&self, observed: &Observed) -> Generated {
        let generation = Generation {
            generators: &observed.generators,
            view: &observed.view,
            records: &observed.records,
            kubelet_config_dir: &self.setup.kubelet_config_dir,
        };
        match &observed.gate {
            Ok(open) => {
                Generated::write(&self.writer, open, &self.setup.templates, &generation).await
            }
            Err(_) => Generated::inspect(&generation),
        }
    }

    async fn render_pools(&mut self, observed: &Observed, generated: &Generated) -> Vec<ApiError> {
        let due = self.render(observed, generated);
        // Before the writes, so that no further node starts towards a target that is about to be replaced.
        self.publish(observed, generated);
        let Ok(open) = &observed.gate else {
            return Vec::new();
        };

        let mut writes = Vec::new();
        for (pool, write) in due {
            let written = self
                .writer
                .write_rendered(open, &observed.view.configs, write);
            writes.push(async move { (pool, written.await) });
        }
        let outcomes: Vec<_> = futures::stream::iter(writes)
            .buffer_unordered(WRITES_AT_ONCE)
            .collect()
            .await;
        if outcomes.is_empty() {
            return Vec::new();
        }
        let mut errors = Vec::new();
        for (pool, outcome) in outcomes {
            if let Some(memo) = self.memos.get_mut(&pool) {
                memo.note(&outcome);
            }
            errors.extend(outcome.err());
        }
        self.publish(observed, generated);
        errors
    }

    /// Renders the pools whose inputs have changed, and returns the writes that are due, by pool.
    fn render(&mut self, observed: &Observed, generated: &Generated) -> Vec<(String, ConfigWrite)> {
        let ClusterSnapshot { pools, configs, .. } = &observed.view;
        let foreign = match &observed.gate {
            Ok(open) => generated.foreign_sources(open, configs),
            Err(_) => Vec::new(),
        };
        let sources = generated.sources(configs, &foreign);
        let revision = observed.revision();

        self.memos.retain(|name, _| pools.contains_key(name));
        let mut due = Vec::new();
        for ((name, pool), record) in pools.iter().zip(observed.records.values()) {
            let render = PoolRender {
                name,
                pool,
                record,
                inputs: pool
                    .spec
                    .configs
                    .as_ref()
                    .map(|selector| Inputs::select(selector, sources.iter().copied())),
                lacks_generated_config: generated.is_lacking_for(pool),
                configs,
                overrides: &observed.overrides,
            };
            let memo = self.memos.entry(name.clone()).or_default();
            if let Some(write) = memo.render(&render, &observed.gate, revision.as_ref()) {
                due.push((name.clone(), write));
            }
        }
        due
    }

    fn publish(&self, observed: &Observed, generated: &Generated) {
        let mut pools = BTreeMap::new();
        for (name, memo) in &self.memos {
            let Some(mut verdict) = memo.verdict() else {
                continue;
            };
            if let Some(by_pool) = &generated.runtime_configs {
                verdict.runtime_configs = Some(by_pool.get(name).cloned().unwrap_or_default());
            }
            pools.insert(name.clone(), verdict);
        }
        let closed = observed.gate.as_ref().err().cloned();
        let new = RenderResults {
            revision: observed.revision(),
            closed_gate: closed,
            pools: Arc::new(pools),
        };

        self.blocked.set(new.closed_gate.is_some().into());
        self.writer.caches.render_results.send_if_modified(|old| {
            match &new.closed_gate {
                Some(closed) if old.closed_gate != new.closed_gate => {
                    tracing::info!(reason = closed.reason.as_str(), "{}", closed.message)
                }
                None if old.closed_gate.is_some() => {
                    tracing::info!(version = self.version, "the version gate is open")
                }
                _ => {}
            }
            std::mem::replace(old, new) != *old
        });
    }

    /// Writes the ControllerConfig's status.
    async fn report(&self, observed: &Observed, generated: &Generated) -> Result<(), ApiError> {
        let Some(config) = &observed.controller_config else {
            return Ok(());
        };
        if observed.gate.is_ok() && generated.has_outdated_base() {
            return Ok(());
        }
        let outcome = observed.gate.as_ref().map(|_| generated.faulty.as_slice());
        let status = base::status(
            config.status(),
            config.value(),
            &self.version,
            outcome,
            Timestamp::now(),
        );
        if status == config.status() {
            return Ok(());
        }
        self.writer
            .caches
            .controller_configs
            .patch_status(config, &status)
            .await
    }

    /// Protects and prunes rendered configs. It is part of this loop, so that it never sees a render half done.
    async fn tidy(&mut self, observed: &Observed) -> Vec<ApiError> {
        let Ok(open) = &observed.gate else {
            return Vec::new();
        };
        let caches = &self.writer.caches;
        let verdicts = caches.render_results.borrow().clone();
        let needs = caches.with_fleet(|view, fleet| {
            Retention {
                open,
                view: &view,
                fleet,
                verdicts: &verdicts,

                now: Timestamp::now(),
            }
            .decide()
        });
        let mut needs = needs.unwrap_or_default();

        // A few at a time, so that no render waits long. Their echoes bring the next pass.
        self.failed_upkeep
            .retain(|name, _| needs.iter().any(|(config, _)| config.name() == name));
        needs.sort_by_key(|(config, _)| self.failed_upkeep.get(config.name()).copied());
        needs.truncate(WRITES_AT_ONCE);
        let writes: Vec<_> = needs
            .iter()
            .map(|(config, upkeep)| self.writer.keep_up(open, config, upkeep))
            .collect();
        let mut errors = Vec::new();
        for ((config, _), outcome) in needs.iter().zip(join_all(writes).await) {
            if let Err(error) = outcome {
                self.failed_upkeep
                    .insert(config.name().to_owned(), Instant::now());
                errors.push(error);
            }
        }
        errors
    }
}
