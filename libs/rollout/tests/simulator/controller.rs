//! What the controller keeps in memory around the core: its caches, which may be stale, its settle
//! timers and its readings of health gates. None of that survives a restart.

use std::collections::{BTreeMap, VecDeque};

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::diagnostic::Diagnostic;
use mco_crds::parsed::{MaxUnavailable, ValidatedPoolSpec, ValidatedRolloutPolicy};
use mco_crds::{MachineConfigPoolStatus, RenderedFrom, Revision};
use mco_rollout::{
    Cluster, ControllerKind, Decision, Fleet, HealthGateQuery, HealthGateReading, LoadedRecord,
    Pool, PoolAnnotations, PoolDuties, PoolObservation, Record, RenderOutcome, RenderedConfigs,
    SettleTimers, StoredPool, UpdateTaint,
};
use serde_json::json;

use crate::api::{Api, NodeObject, PoolName, PoolObject, PoolObjects, SETTLE, timestamp};

/// An event in the watch of Nodes.
#[derive(Clone)]
pub(crate) enum WatchEvent {
    Changed(NodeObject),
    Deleted(String),
}

#[derive(Clone)]
pub(crate) struct Controller {
    pub(crate) fleet: Fleet,
    /// The events that the watch of Nodes has not delivered yet.
    pub(crate) undelivered: VecDeque<WatchEvent>,
    pub(crate) nodes_stale_until: i64,
    pub(crate) pools: BTreeMap<PoolName, CachedPool>,
    pub(crate) pools_stale_until: i64,
    timers: SettleTimers,
    gate_readings: BTreeMap<PoolName, HealthGateReading>,
    /// When the controller decides again, even if no cache has changed.
    pub(crate) decision_expires: Option<i64>,
}

impl Controller {
    pub(crate) fn start(api: &Api) -> Self {
        let listed_nodes = api.nodes.values().cloned();
        let mut controller = Self {
            fleet: Fleet::default(),
            undelivered: listed_nodes.map(WatchEvent::Changed).collect(),
            nodes_stale_until: 0,
            pools: BTreeMap::new(),
            pools_stale_until: 0,
            timers: SettleTimers::new(SignedDuration::from_secs(SETTLE), timestamp(api.now)),
            gate_readings: BTreeMap::new(),
            decision_expires: Some(api.now),
        };
        let flag = api.cluster_budget.map(|budget| budget.to_string());
        let cluster_budget = flag.and_then(|flag| MaxUnavailable::parse(&flag));
        controller.fleet.set_max_unavailable(cluster_budget);
        controller.sync_caches(api);
        controller.fleet.end_list();
        controller
    }

    /// Whether a cache lacks something that has happened.
    pub(crate) fn is_behind(&self, api: &Api) -> bool {
        let mut pools = api.pools.iter();
        !self.undelivered.is_empty()
            || pools.any(|(name, objects)| self.pools[name].objects != *objects)
    }

    /// Updates each cache that is not being kept stale. Returns whether any of them changed.
    pub(crate) fn sync_caches(&mut self, api: &Api) -> bool {
        let mut has_changed = false;
        if self.pools_stale_until <= api.now {
            has_changed |= self.sync_pools(api);
        }
        if self.nodes_stale_until <= api.now {
            while let Some(event) = self.undelivered.pop_front() {
                has_changed |= match event {
                    WatchEvent::Changed(node) => self.observe_node(&node, api.now),
                    WatchEvent::Deleted(name) => self.fleet.remove(&name),
                };
            }
        }
        has_changed
    }

    /// Parses a Node from its JSON, as the real controller does, and puts it in the cache.
    pub(crate) fn observe_node(&mut self, node: &NodeObject, now: i64) -> bool {
        let parsed = serde_json::from_value(node.to_json()).unwrap();
        self.fleet.observe(parsed, timestamp(now))
    }

    fn sync_pools(&mut self, api: &Api) -> bool {
        let mut has_changed = false;
        for (name, objects) in &api.pools {
            let cached = self.pools.get(name);
            if cached.is_none_or(|cached| cached.objects != *objects) {
                let parsed = CachedPool::parse(*name, objects, cached);
                self.pools.insert(*name, parsed);
                has_changed = true;
            }
        }
        if has_changed {
            self.sort_nodes_into_pools();
        }
        has_changed
    }

    fn sort_nodes_into_pools(&mut self) {
        let mut selectors = BTreeMap::new();
        let mut orders = BTreeMap::new();
        for (name, cached) in &self.pools {
            if cached.objects.pool.is_some() {
                selectors.insert(name.as_str(), cached.spec.nodes.clone().ok());
            }
            if let Some(Ok(policy)) = &cached.policy {
                orders.insert(name.to_string(), policy.order.clone());
            }
        }
        self.fleet.set_selectors(selectors.into_iter().collect());
        self.fleet.set_orders(orders);
    }

    pub(crate) fn decide(&mut self, api: &Api) -> Decision {
        let decision = self.with_cluster(api, mco_rollout::decide);
        self.decision_expires = decision.expires.map(|time| time.as_second());
        decision
    }

    /// Builds the core's input from the caches, and passes it to `run`.
    pub(crate) fn with_cluster<T>(&mut self, api: &Api, run: impl FnOnce(&Cluster) -> T) -> T {
        let now = timestamp(api.now);
        let pool_names = self.existing_pool_names();
        self.timers
            .observe_fleet(&mut self.fleet, |name| pool_names.contains(&name), now);

        let mut pools = Vec::new();
        for (name, cached) in &self.pools {
            let Some(object) = &cached.objects.pool else {
                continue;
            };
            let render_outcome = cached.render_outcome();
            let observation = PoolObservation {
                name: name.as_str(),
                uid: &object.uid.to_string(),
                has_policy: cached.policy.is_some(),
                configs_version: 0,
                render_outcome: &render_outcome,
            };
            let settle = self.timers.observe_pool(&observation, now);
            pools.push(Pool {
                name: name.as_str(),
                spec: &cached.spec,
                policy: cached.policy.as_ref(),
                policy_version: cached.policy_version,
                loaded: cached.load_record(object),
                render_outcome,
                runtime_configs: None,
                settle,
                gate_reading: self.gate_readings.get(name),
            });
        }

        self.fleet.set_duties(PoolDuties::of_pools(&pools));
        run(&Cluster {
            pools: &pools,
            fleet: &self.fleet,
            configs: api,
            poolless_settle: self.timers.poolless(now),
            controller: ControllerKind::McoRs,
            update_taint: UpdateTaint::On,
            now,
        })
    }

    fn existing_pool_names(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for (name, cached) in &self.pools {
            if cached.objects.pool.is_some() {
                names.push(name.as_str());
            }
        }
        names
    }

    /// Reads the health gates that a decision asks for. Returns whether any reading is new.
    pub(crate) fn read_health_gates(&mut self, decision: &Decision, api: &Api) -> bool {
        let mut has_new_reading = false;
        for name in PoolName::ALL {
            if let Some(pool_decision) = decision.pools.get(name.as_str())
                && let Some(query) = &pool_decision.gate_query
            {
                let reading = read_health_gate(name, query, api);
                has_new_reading |= self.gate_readings.get(&name) != Some(&reading);
                self.gate_readings.insert(name, reading);
            } else {
                self.gate_readings.remove(&name);
            }
        }
        has_new_reading
    }
}

fn read_health_gate(pool: PoolName, query: &HealthGateQuery, api: &Api) -> HealthGateReading {
    let mut closed = BTreeMap::new();
    if api.is_health_gate_closed(pool) {
        closed.insert("app".to_owned(), "Gate app is closed".to_owned());
    }
    HealthGateReading {
        query: query.clone(),
        read_at: timestamp(api.now),
        closed,
    }
}

impl RenderedConfigs for Api {
    fn exists(&self, name: &str) -> bool {
        self.has_config(name)
    }

    fn is_empty(&self, _name: &str) -> bool {
        false
    }
}

/// One pool's objects as the controller last saw them, and what it parsed from them.
#[derive(Clone)]
pub(crate) struct CachedPool {
    pub(crate) objects: PoolObjects,
    pub(crate) annotations: PoolAnnotations,
    spec: ValidatedPoolSpec,
    policy: Option<Result<ValidatedRolloutPolicy, Diagnostic>>,
    policy_version: u64,
    backup: Option<Record>,
}

impl CachedPool {
    fn parse(name: PoolName, objects: &PoolObjects, previous: Option<&Self>) -> Self {
        let pool = objects.pool.clone().unwrap_or_default();
        let spec = json!({
            "nodeSelector": {"matchLabels": {name.as_str(): ""}},
            "maxUnavailable": pool.budget,
            "paused": pool.paused,
        });
        let metadata = ObjectMeta {
            annotations: Some(pool.annotations),
            ..ObjectMeta::default()
        };

        let unchanged = previous.filter(|previous| previous.objects.policy == objects.policy);
        let policy = match unchanged {
            Some(previous) => previous.policy.clone(),
            None => objects
                .policy
                .map(|policy| ValidatedRolloutPolicy::read(&policy.to_json())),
        };
        let policy_version = match previous {
            Some(previous) if unchanged.is_some() => previous.policy_version,
            Some(previous) => previous.policy_version + 1,
            None => 0,
        };

        Self {
            objects: objects.clone(),
            annotations: PoolAnnotations::read(&metadata),
            spec: ValidatedPoolSpec::read(&spec),
            policy,
            policy_version,
            backup: objects.backup.as_deref().and_then(Record::parse),
        }
    }

    fn render_outcome(&self) -> RenderOutcome {
        RenderOutcome::Rendered(RenderedFrom {
            config: self.objects.rendered.clone(),
            controller_config: Revision::default(),
        })
    }

    fn load_record(&self, pool: &PoolObject) -> LoadedRecord {
        let stored = StoredPool {
            annotations: &self.annotations,
            target: &pool.target,
            status: &MachineConfigPoolStatus::default(),
            policy_status: None,
            backup: self.backup.as_ref(),
        };
        stored.load(Vec::new)
    }
}
