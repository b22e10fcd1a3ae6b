//! One poll of `wait`: reads the cluster, picks the pools to wait for, and assesses each of them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use mco_manifests::{Kind, Manifests, Object};

use super::assess::assess_pool;
use super::state::WaitState;
use crate::input::{Connection, Generators, Scope};
use crate::output::Output;
use crate::progress::pool_views;
use crate::snapshot::{Pool, Snapshot};

/// A failure must last this long to count, because a pool that this very change repairs stays
/// degraded for a moment.
const FAILURE_GRACE_PERIOD: Duration = Duration::from_secs(3);

/// What one poll has read from the cluster.
pub(super) struct Observation {
    /// The KubeletConfigs and ContainerRuntimeConfigs, from which MachineConfigs are generated. An
    /// account that may not list them is assumed to have changed none.
    generators: Option<Generators>,
    snapshot: Snapshot,
}

impl Observation {
    /// Reads the generators, then the MachineConfigs, then the pools and the nodes. Each kind is
    /// made from the one before it, so in this order no result is older than its inputs.
    pub(super) fn read(connection: &Connection) -> anyhow::Result<Self> {
        let generators = connection.read_generators()?;
        let snapshot = connection.read(Scope::All, &mut Vec::new())?;
        Ok(Self {
            generators,
            snapshot,
        })
    }
}

/// The state of every pool that is waited for.
pub(super) struct PollResult {
    pools: Vec<PolledPool>,
}

struct PolledPool {
    name: String,
    state: WaitState,
}

impl PollResult {
    pub(super) fn is_done(&self) -> bool {
        let mut pools = self.pools.iter();
        pools.all(|pool| matches!(pool.state, WaitState::Done { .. }))
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for pool in &self.pools {
            lines.push(format!("pool {}: {}", pool.name, pool.state));
        }
        lines
    }
}

/// What is waited for, and what has to be remembered from one poll to the next.
pub(super) struct Poller<'a> {
    /// The pools that the user has named, if any.
    pool_names: &'a [String],
    files: Manifests,
    /// For each pool that had failed at the last poll, when that failure was first seen.
    failed_since: BTreeMap<String, Instant>,
}

impl<'a> Poller<'a> {
    pub(super) fn new(pool_names: &'a [String], files: Manifests) -> Self {
        Self {
            pool_names,
            files,
            failed_since: BTreeMap::new(),
        }
    }

    /// Fails if a pool does not render, or if its failure has outlasted the grace period.
    pub(super) fn assess_pools(
        &mut self,
        observation: &Observation,
        output: &mut Output,
    ) -> anyhow::Result<PollResult> {
        let snapshot = &observation.snapshot;
        let views = pool_views(snapshot);
        let pending_input = self.pending_input(observation);

        let mut pools = Vec::new();
        for pool in self.select_pools(snapshot)? {
            let name = pool.name().to_owned();
            let state = if let Some(state) = &pending_input {
                state.clone()
            } else if let Some(view) = views.iter().find(|view| view.name == name) {
                assess_pool(snapshot, &pool, view, &mut output.problems)
            } else {
                WaitState::PoolMissing
            };

            // An error in the render ends the command, and its warnings are of no interest here.
            output.fail_on_errors()?;
            output.problems.clear();

            self.track_failure(&name, &state)?;
            pools.push(PolledPool { name, state });
        }
        Ok(PollResult { pools })
    }

    /// Finds an input that is not up to date yet. While there is one, every pool waits for it.
    fn pending_input(&self, observation: &Observation) -> Option<WaitState> {
        if let Some(manifest) = self.find_unapplied(&observation.snapshot) {
            return Some(WaitState::NotApplied {
                kind: manifest.kind,
                name: manifest.name.clone(),
            });
        }

        let generators = observation.generators.as_ref()?;
        let generator = generators.find_pending(&observation.snapshot)?;
        Some(WaitState::NotGenerated(generator))
    }

    fn find_unapplied(&self, snapshot: &Snapshot) -> Option<&Object> {
        let mut manifests = self.files.objects.values();
        manifests
            .find(|manifest| snapshot.is_unapplied(manifest))
            .map(Rc::as_ref)
    }

    fn select_pools<'s>(&self, snapshot: &'s Snapshot) -> anyhow::Result<Vec<Pool<'s>>> {
        if !self.pool_names.is_empty() {
            let names = self.pool_names.iter();
            return names.map(|name| snapshot.pool(name)).collect();
        }

        // The files narrow down the pools only if they hold nothing but MachineConfigs, and only
        // once those are in the cluster.
        let mut pools: Vec<_> = snapshot.pools().collect();
        if self.has_only_machine_configs() && self.find_unapplied(snapshot).is_none() {
            pools.retain(|pool| self.files_concern(snapshot, pool));
        }
        ensure!(
            !pools.is_empty(),
            "no pool selects these MachineConfigs, so they reach no node; check their role labels"
        );
        Ok(pools)
    }

    fn has_only_machine_configs(&self) -> bool {
        let machine_configs = self.files.of(Kind::MachineConfig).count();
        machine_configs > 0 && machine_configs == self.files.objects.len()
    }

    /// Whether the pool selects a config from the files, or last rolled one out. The second case
    /// covers a config that leaves the pool through a change of its labels.
    fn files_concern(&self, snapshot: &Snapshot, pool: &Pool) -> bool {
        let selected = snapshot.sources_of(pool);
        if selected.iter().any(|source| self.has_config(source.name())) {
            return true;
        }
        let rolled_out = pool.status().configuration.source;
        rolled_out
            .iter()
            .any(|source| self.has_config(&source.name))
    }

    fn has_config(&self, name: &str) -> bool {
        self.files.get(Kind::MachineConfig, name).is_some()
    }

    /// Records when a pool's failure was first seen, and returns an error once it has lasted.
    fn track_failure(&mut self, pool_name: &str, state: &WaitState) -> anyhow::Result<()> {
        let WaitState::Failed(failure) = state else {
            self.failed_since.remove(pool_name);
            return Ok(());
        };

        let entry = self.failed_since.entry(pool_name.to_owned());
        let failed_since = entry.or_insert_with(Instant::now);
        if failed_since.elapsed() >= FAILURE_GRACE_PERIOD {
            bail!("pool {pool_name} {failure}");
        }
        Ok(())
    }
}
