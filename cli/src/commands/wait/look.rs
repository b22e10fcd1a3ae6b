//! One look of `wait`: picks the pools to wait for, and assesses each of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use mco_manifests::Manifests;

use super::assess::assess_pool;
use super::files::{Concern, find_unapplied};
use super::node_configs::PendingNodeConfigs;
use super::observation::Observation;
use super::state::WaitState;
use crate::output::Output;
use crate::progress::pool_views;
use crate::snapshot::{Pool, Snapshot};

/// A failure must last this long to count, because a pool that this very change repairs stays
/// degraded for a moment.
const FAILURE_GRACE_PERIOD: Duration = Duration::from_secs(3);

/// The state of every pool that is waited for.
pub(super) struct Assessment {
    pools: Vec<AssessedPool>,
    /// What the account may not read, and is therefore not waited for.
    notes: Vec<String>,
}

struct AssessedPool {
    name: String,
    state: WaitState,
}

impl Assessment {
    pub(super) fn is_done(&self) -> bool {
        let mut pools = self.pools.iter();
        pools.all(|pool| matches!(pool.state, WaitState::Done { .. }))
    }

    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines = self.notes.clone();
        for pool in &self.pools {
            lines.push(format!("pool {}: {}", pool.name, pool.state));
        }
        lines
    }
}

/// What is waited for, and what has to be remembered from one look to the next.
pub(super) struct Waiter<'a> {
    /// The pools that the user has named, if any.
    pool_names: &'a [String],
    files: &'a Manifests,
    /// For each pool that had failed at the last look, when that failure was first seen.
    failed_since: BTreeMap<String, Instant>,
    /// The pools in which a look has found reboots or patches to wait for.
    pools_with_tasks: BTreeSet<String>,
}

impl<'a> Waiter<'a> {
    pub(super) fn new(pool_names: &'a [String], files: &'a Manifests) -> Self {
        Self {
            pool_names,
            files,
            failed_since: BTreeMap::new(),
            pools_with_tasks: BTreeSet::new(),
        }
    }

    /// Fails if a pool does not render, or if its failure has outlasted the grace period.
    pub(super) fn assess_pools(
        &mut self,
        observation: &Observation,
        output: &mut Output,
    ) -> anyhow::Result<Assessment> {
        let snapshot = &observation.snapshot;
        let views = pool_views(snapshot);
        let pending_input = self.pending_input(observation);
        let node_configs = PendingNodeConfigs::find(snapshot);

        let mut pools = Vec::new();
        for pool in self.select_pools(snapshot)? {
            let name = pool.name().to_owned();
            let mut state = if let Some(state) = &pending_input {
                state.clone()
            } else if let Some(state) = node_configs.state_of(&pool) {
                state
            } else if let Some(view) = views.iter().find(|view| view.name == name) {
                assess_pool(snapshot, &pool, view, &mut output.problems)
            } else {
                WaitState::PoolMissing
            };

            // An error in the render ends the command, and its warnings are of no interest here.
            output.fail_on_errors()?;
            output.problems.clear();

            self.track_failure(&name, &state)?;
            self.track_tasks(&name, &mut state);
            pools.push(AssessedPool { name, state });
        }
        let notes = observation.notes.clone();
        Ok(Assessment { pools, notes })
    }

    /// When the next failure will have lasted long enough to count. No watch reports that moment.
    pub(super) fn next_end_of_grace(&self) -> Option<Instant> {
        let now = Instant::now();
        let failures = self.failed_since.values();
        let ends = failures.map(|since| *since + FAILURE_GRACE_PERIOD);
        ends.filter(|end| *end > now).min()
    }

    /// Finds an input that is not up to date yet. While there is one, every pool waits for it.
    fn pending_input(&self, observation: &Observation) -> Option<WaitState> {
        if let Some(manifest) = find_unapplied(self.files, &observation.snapshot) {
            return Some(WaitState::NotApplied {
                kind: manifest.kind,
                name: manifest.name.clone(),
            });
        }

        let generators = observation.generators.as_ref()?;
        let generator = generators.find_pending(&observation.snapshot)?;
        Some(WaitState::NotGenerated(generator.to_string()))
    }

    fn select_pools<'s>(&self, snapshot: &'s Snapshot) -> anyhow::Result<Vec<Pool<'s>>> {
        if !self.pool_names.is_empty() {
            let names = self.pool_names.iter();
            return names.map(|name| snapshot.pool(name)).collect();
        }

        let mut pools: Vec<_> = snapshot.pools().collect();
        if let Some(concern) = Concern::of(self.files, snapshot) {
            pools.retain(|pool| concern.includes(pool));
        }
        ensure!(
            !pools.is_empty(),
            "no pool selects these configs, so they reach no node; check their roles"
        );
        Ok(pools)
    }

    /// Remembers that a pool has had reboots or patches, so that its last line can say that they are
    /// over. Its config alone would not show that.
    fn track_tasks(&mut self, pool_name: &str, state: &mut WaitState) {
        match state {
            WaitState::Updating { tasks_left, .. } if tasks_left.is_some() => {
                self.pools_with_tasks.insert(pool_name.to_owned());
            }
            WaitState::Done { has_had_tasks, .. } => {
                *has_had_tasks = self.pools_with_tasks.contains(pool_name);
            }
            _ => {}
        }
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
