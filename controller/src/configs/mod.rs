//! The loop that writes MachineConfigs: the gate, then the base configs, then each pool's rendered config and target.

mod base;
mod bootstrap;
mod gate;
mod memo;
mod target;
mod templates;
mod warnings;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use jiff::Timestamp;
use mco_common::{ApiError, Context, Next, Raw, Reconciler, Snapshot, Stored, Wake};
use mco_crds::{ControllerConfig, Revision, ValidationOverrides, names};
use mco_render::{Inputs, Source};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

use self::base::Base;
pub(crate) use self::bootstrap::Bootstrap;
pub(crate) use self::gate::Closed;
use self::gate::Open;
use self::memo::Memo;
use self::target::Facts;
pub(crate) use self::templates::Templates;
use self::writes::Writer;
use crate::metrics::Metrics;
use crate::observe::{Caches, Config, Pool};

const POOLS_AT_ONCE: usize = 8;

/// What this loop tells the others.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Verdicts {
    /// The ControllerConfig that they were reached under. Under any other they vouch for nothing.
    pub(crate) revision: Option<Revision>,
    pub(crate) closed: Option<Closed>,
    pub(crate) pools: BTreeMap<String, Verdict>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Verdict {
    /// The rendered config that nodes may be aimed at.
    pub(crate) aim: Option<String>,
    /// When the pool's inputs last changed.
    pub(crate) changed: Instant,
    /// Why the pool cannot be rendered.
    pub(crate) fault: Option<String>,
}

/// The revision of the ControllerConfig in the cache: `None` while the watch is behind, `Some(None)` if there is none.
pub(crate) fn current_revision(caches: &Caches) -> Option<Option<Revision>> {
    Some(
        caches
            .controller_configs
            .snapshot()?
            .get(names::CONTROLLER_CONFIG)
            .map(|config| Revision::of(&config.metadata)),
    )
}

pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    version: &str,
    templates: Arc<Templates>,
    metrics: &Metrics,
) -> watch::Receiver<Verdicts> {
    let (verdicts, receiver) = watch::channel(Verdicts::default());
    let configs = Configs {
        writer: Writer { caches: caches.clone(), cluster: context.cluster().clone() },
        version: version.into(),
        templates,
        memos: BTreeMap::new(),
        verdicts,
        blocked: metrics.render_blocked.clone(),
    };
    let wake = Wake::default()
        .on(caches.controller_configs.changes())
        .on(caches.configs.changes())
        .on(caches.pools.changes())
        .on(caches.machine_configurations.changes());
    context.reconcile(configs, wake);
    warnings::start(context, caches);
    receiver
}

struct Configs {
    writer: Writer,
    version: String,
    templates: Arc<Templates>,
    memos: BTreeMap<String, Memo>,
    verdicts: watch::Sender<Verdicts>,
    blocked: Gauge,
}

impl Reconciler for Configs {
    const NAME: &'static str = "configs";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let caches = &self.writer.caches;
        let (Some(controller_configs), Some(configs), Some(pools), Some(overrides)) = (
            caches.controller_configs.snapshot(),
            caches.configs.snapshot(),
            caches.pools.snapshot(),
            caches.overrides(),
        ) else {
            return Ok(Next::default());
        };
        let controller_config = controller_configs.get(names::CONTROLLER_CONFIG).map(|config| &**config);
        let gate = gate::check(controller_config.map(|config| &**config), &self.version);

        let (mut faulty, mut retry) = (Vec::new(), Ok(()));
        if let Ok(open) = &gate
            && self.write_base_configs(open, &configs, &mut faulty, &mut retry).await?
        {
            // No pool may render before all base configs are current. Their echo brings the next pass.
            return Ok(Next::default());
        }
        let revision = controller_config.map(|config| Revision::of(&config.metadata));
        let rendered = self.render_pools(&gate, revision, &pools, &configs, &faulty, &overrides).await;
        let reported = self.report(controller_config, gate.as_ref().map(|_| &*faulty)).await;
        rendered.and(reported).and(retry).map(|()| Next::default())
    }
}

impl Configs {
    /// Returns whether anything was written. A base config that cannot be made goes into `faulty`.
    async fn write_base_configs(
        &self,
        open: &Open,
        configs: &Snapshot<Config>,
        faulty: &mut Vec<Source>,
        retry: &mut Result<(), ApiError>,
    ) -> Result<bool, ApiError> {
        let mut wrote = false;
        for role in base::ROLES {
            let existing = configs.get(&base::name(role)).map(|config| &***config);
            match base::decide(role, open, &self.templates, existing) {
                Base::Current => {}
                Base::Faulty(source) => faulty.push(source),
                Base::Write(config) => match self.writer.put(open, configs, *config).await {
                    Ok(()) => wrote = true,
                    Err(error) if error.is_lasting() => {
                        faulty.push(base::faulty(role, &error.to_string(), "it is tried again"));
                        *retry = Err(error);
                    }
                    Err(error) => return Err(error),
                },
            }
        }
        Ok(wrote)
    }

    async fn render_pools(
        &mut self,
        gate: &Result<Open, Closed>,
        revision: Option<Revision>,
        pools: &Snapshot<Pool>,
        configs: &Snapshot<Config>,
        faulty: &[Source],
        overrides: &ValidationOverrides,
    ) -> Result<(), ApiError> {
        let foreign = gate.as_ref().map(|open| foreign_sources(open, configs)).unwrap_or_default();
        let stand_ins = || faulty.iter().chain(&foreign);
        let stored = configs.values().filter_map(|config| config.source());
        let sources: Vec<_> =
            stored.filter(|source| stand_ins().all(|other| other.name() != source.name())).chain(stand_ins()).collect();

        self.memos.retain(|name, _| pools.contains_key(name));
        let mut work = Vec::new();
        for (name, pool) in pools.iter() {
            let inputs = pool.spec.configs.as_ref().map(|selector| Inputs::select(selector, sources.iter().copied()));
            let facts = Facts { name, pool, inputs, configs, overrides };
            let memo = self.memos.entry(name.clone()).or_default();
            work.extend(memo.decide(&facts, gate, revision.as_ref()).map(|decision| (Arc::clone(pool), decision)));
        }
        // Before the writes, so that no further node starts towards a target that is about to be replaced.
        self.publish(gate, &revision);

        let writer = &self.writer;
        let writes: Vec<_> =
            work.into_iter().map(|(pool, decision)| writer.carry_out(gate, configs, pool, decision)).collect();
        let outcomes: Vec<_> = futures::stream::iter(writes).buffer_unordered(POOLS_AT_ONCE).collect().await;
        let mut result = Ok(());
        for (pool, outcome) in outcomes {
            if let Some(memo) = self.memos.get_mut(pool.name()) {
                memo.note(&outcome);
            }
            result = result.and(outcome);
        }
        self.publish(gate, &revision);
        result
    }

    fn publish(&self, gate: &Result<Open, Closed>, revision: &Option<Revision>) {
        let pools = self.memos.iter().map(|(name, memo)| (name.clone(), memo.verdict())).collect();
        let new = Verdicts { revision: revision.clone(), closed: gate.as_ref().err().cloned(), pools };
        self.blocked.set(new.closed.is_some().into());
        self.verdicts.send_if_modified(|old| {
            match &new.closed {
                Some(closed) if old.closed != new.closed => {
                    tracing::info!(reason = closed.reason, "{}", closed.message)
                }
                None if old.closed.is_some() => tracing::info!(version = self.version, "the version gate is open"),
                _ => {}
            }
            std::mem::replace(old, new) != *old
        });
    }

    async fn report(
        &self,
        config: Option<&Stored<Raw<ControllerConfig>>>,
        outcome: Result<&[Source], &Closed>,
    ) -> Result<(), ApiError> {
        let Some(config) = config else { return Ok(()) };
        let status = base::status(config.status(), &**config, &self.version, outcome, Timestamp::now());
        if status == config.status() {
            return Ok(());
        }
        self.writer.caches.controller_configs.patch_status(config, &status).await
    }
}

/// MachineConfigs that another version generated and that we do not regenerate, each with an error added.
fn foreign_sources(open: &Open, configs: &Snapshot<Config>) -> Vec<Source> {
    let bases = base::ROLES.map(base::name);
    let sources = configs
        .values()
        .filter_map(|config| config.source())
        .filter(|source| bases.iter().all(|base| base != source.name()));
    sources.filter_map(|source| source.refused_by(open.version())).collect()
}
