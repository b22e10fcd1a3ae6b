//! The loop that writes MachineConfigs: the gate, then the generated configs, then each pool's rendered config and target.

pub(crate) mod base;
mod bootstrap;
pub(crate) mod gate;
mod generated;
mod memo;
pub(crate) mod own;
pub(crate) mod retention;
pub(crate) mod target;
mod templates;
mod warnings;
mod writes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use jiff::Timestamp;
use mco_common::{ApiError, Context, Next, Raw, Reconciler, Snapshot, Stored, Wake};
use mco_crds::{ControllerConfig, Revision, ValidationOverrides, names};
use mco_render::{Inputs, Source};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

pub(crate) use self::bootstrap::Bootstrap;
pub(crate) use self::gate::Closed;
use self::gate::Open;
use self::memo::Memo;
use self::own::{Own, Slot};
use self::target::Facts;
pub(crate) use self::templates::Templates;
use self::writes::Writer;
use crate::metrics::Metrics;
use crate::observe::{Caches, Config, Pool};

const POOLS_AT_ONCE: usize = 8;

/// What the flags say about generated configs.
pub(crate) struct Setup {
    pub(crate) templates: Templates,
    pub(crate) kubelet_config_dir: String,
}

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
    setup: Arc<Setup>,
    metrics: &Metrics,
) -> watch::Receiver<Verdicts> {
    let (verdicts, receiver) = watch::channel(Verdicts::default());
    let configs = Configs {
        writer: Writer {
            caches: caches.clone(),
            cluster: context.cluster().clone(),
        },
        version: version.into(),
        setup,
        memos: BTreeMap::new(),
        verdicts,
        blocked: metrics.render_blocked.clone(),
    };
    let wake = Wake::default()
        .on(caches.controller_configs.changes())
        .on(caches.configs.changes())
        .on(caches.pools.changes())
        .on(caches.machine_configurations.changes())
        .on(caches.kubelet_configs.changes())
        .on(caches.runtime_configs.changes());
    context.reconcile(configs, wake);
    warnings::start(context, caches);
    receiver
}

struct Configs {
    writer: Writer,
    version: String,
    setup: Arc<Setup>,
    memos: BTreeMap<String, Memo>,
    verdicts: watch::Sender<Verdicts>,
    blocked: Gauge,
}

struct Regenerated {
    wrote: bool,
    /// Stand-ins for the MachineConfigs that could not be made.
    faulty: Vec<Source>,
    retry: Result<(), ApiError>,
}

impl Regenerated {
    /// A write that is refused for good holds only the pools that it concerns.
    fn note(&mut self, slot: &Slot, written: Result<(), ApiError>) -> Result<(), ApiError> {
        match written {
            Ok(()) => self.wrote = true,
            Err(error) if error.is_lasting() => {
                self.faulty
                    .push(slot.faulty(&error.to_string(), "it is tried again"));
                self.retry = Err(error);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

impl Reconciler for Configs {
    const NAME: &'static str = "configs";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let caches = &self.writer.caches;
        let (
            Some(controller_configs),
            Some(configs),
            Some(pools),
            Some(overrides),
            Some(generators),
        ) = (
            caches.controller_configs.snapshot(),
            caches.configs.snapshot(),
            caches.pools.snapshot(),
            caches.overrides(),
            caches.generators(),
        )
        else {
            return Ok(Next::default());
        };
        let controller_config = controller_configs
            .get(names::CONTROLLER_CONFIG)
            .map(|config| &**config);
        let gate = gate::check(controller_config.map(|config| &**config), &self.version);

        let Regenerated {
            wrote,
            faulty,
            retry,
        } = match &gate {
            Ok(open) => {
                let (generators, kubelet_config_dir) =
                    (&generators[..], &*self.setup.kubelet_config_dir);
                self.regenerate(&generated::Facts {
                    open,
                    generators,
                    pools: &pools,
                    configs: &configs,
                    kubelet_config_dir,
                })
                .await?
            }
            Err(_) => Regenerated {
                wrote: false,
                faulty: Vec::new(),
                retry: Ok(()),
            },
        };
        if wrote {
            // No pool may render before all generated configs are current. Their echo brings the next pass.
            return Ok(Next::default());
        }
        let revision = controller_config.map(|config| Revision::of(&config.metadata));
        let rendered = self
            .render_pools(&gate, revision, &pools, &configs, &faulty, &overrides)
            .await;
        let reported = self
            .report(controller_config, gate.as_ref().map(|_| &*faulty))
            .await;
        let tidied = match (&gate, &rendered) {
            (Ok(open), Ok(())) => self.tidy(open).await,
            _ => Ok(()),
        };
        let mut next = Next::default();
        // Nodes wake this loop only through their pools' status, and some are in no pool.
        next.at_latest = Some(Duration::from_secs(30));
        rendered.and(reported).and(retry).and(tidied).map(|()| next)
    }
}

impl Configs {
    /// Brings the MachineConfigs that we generate up to date, and reports on the objects that they come from.
    async fn regenerate(&self, facts: &generated::Facts<'_>) -> Result<Regenerated, ApiError> {
        let (open, configs) = (facts.open, facts.configs);
        let bases = base::ROLES.map(|role| {
            base::decide(
                role,
                open,
                &self.setup.templates,
                configs.get(&base::name(role)).map(|config| &***config),
            )
        });
        let decision = facts.decide();
        let mut done = Regenerated {
            wrote: false,
            faulty: Vec::new(),
            retry: Ok(()),
        };
        for (slot, own) in bases.into_iter().chain(decision.configs) {
            match own {
                Own::Current => {}
                Own::Faulty(source) => done.faulty.push(source),
                Own::Write(config) => {
                    done.note(&slot, self.writer.put(open, configs, *config).await)?
                }
            }
        }
        for config in decision.obsolete {
            done.note(&Slot::of(&config), self.writer.delete(open, &config).await)?;
        }
        for (generator, outcome) in facts.generators.iter().zip(decision.outcomes) {
            let failure = outcome.map_or_else(Some, |names| {
                let own = done
                    .faulty
                    .iter()
                    .filter(|source| names.iter().any(|name| name == source.name()));
                own.flat_map(Source::diagnostics)
                    .find(|found| found.is_error())
                    .map(ToString::to_string)
            });
            let reported = self.writer.report_on(generator, failure.as_deref()).await;
            done.retry = done.retry.and(reported);
        }
        Ok(done)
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
        let foreign = gate
            .as_ref()
            .map(|open| foreign_sources(open, configs, faulty))
            .unwrap_or_default();
        let stand_ins = || faulty.iter().chain(&foreign);
        let stored = configs.values().filter_map(|config| config.source());
        let sources: Vec<_> = stored
            .filter(|source| stand_ins().all(|other| other.name() != source.name()))
            .chain(stand_ins())
            .collect();

        self.memos.retain(|name, _| pools.contains_key(name));
        let mut work = Vec::new();
        for (name, pool) in pools.iter() {
            let inputs = pool
                .spec
                .configs
                .as_ref()
                .map(|selector| Inputs::select(selector, sources.iter().copied()));
            let facts = Facts {
                name,
                pool,
                inputs,
                configs,
                overrides,
            };
            let memo = self.memos.entry(name.clone()).or_default();
            work.extend(
                memo.decide(&facts, gate, revision.as_ref())
                    .map(|decision| (Arc::clone(pool), decision)),
            );
        }
        // Before the writes, so that no further node starts towards a target that is about to be replaced.
        self.publish(gate, &revision);

        let writer = &self.writer;
        let writes: Vec<_> = work
            .into_iter()
            .map(|(pool, decision)| writer.carry_out(gate, configs, pool, decision))
            .collect();
        let outcomes: Vec<_> = futures::stream::iter(writes)
            .buffer_unordered(POOLS_AT_ONCE)
            .collect()
            .await;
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

    /// Protects and prunes rendered configs. It is part of this loop, so that it never sees a render half done.
    async fn tidy(&self, open: &Open) -> Result<(), ApiError> {
        let caches = &self.writer.caches;
        let (Some(configs), Some(policies)) =
            (caches.configs.snapshot(), caches.policies.snapshot())
        else {
            return Ok(());
        };
        let verdicts = self.verdicts.borrow().clone();
        let decide = |pools: &_, fleet: &mut _| {
            retention::Facts {
                configs: &configs,
                pools,
                policies: &policies,
                fleet,
                verdicts: &verdicts,
            }
            .decide()
        };
        // A few at a time, so that no render waits long. Their echoes bring the next pass.
        let cares = caches.with_fleet(decide).unwrap_or_default();
        let writes: Vec<_> = cares
            .iter()
            .take(POOLS_AT_ONCE)
            .map(|(config, care)| self.writer.take_care(open, config, *care))
            .collect();
        futures::future::join_all(writes)
            .await
            .into_iter()
            .collect()
    }

    fn publish(&self, gate: &Result<Open, Closed>, revision: &Option<Revision>) {
        let pools = self
            .memos
            .iter()
            .map(|(name, memo)| (name.clone(), memo.verdict()))
            .collect();
        let new = Verdicts {
            revision: revision.clone(),
            closed: gate.as_ref().err().cloned(),
            pools,
        };
        self.blocked.set(new.closed.is_some().into());
        self.verdicts.send_if_modified(|old| {
            match &new.closed {
                Some(closed) if old.closed != new.closed => {
                    tracing::info!(reason = closed.reason, "{}", closed.message)
                }
                None if old.closed.is_some() => {
                    tracing::info!(version = self.version, "the version gate is open")
                }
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
        let status = base::status(
            config.status(),
            &**config,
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
}

/// MachineConfigs that another version generated and that we do not regenerate, each with an error added.
fn foreign_sources(open: &Open, configs: &Snapshot<Config>, faulty: &[Source]) -> Vec<Source> {
    let sources = configs
        .values()
        .filter_map(|config| config.source())
        .filter(|source| faulty.iter().all(|other| other.name() != source.name()));
    sources
        .filter_map(|source| source.refused_by(open.version()))
        .collect()
}
