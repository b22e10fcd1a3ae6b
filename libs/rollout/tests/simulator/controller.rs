//! The controller's shell around the core: caches that may be stale, and nothing else that survives a restart.

use std::collections::{BTreeMap, VecDeque};

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::diagnostic::Diagnostic;
use mco_crds::parsed::{Policy, Spec};
use mco_crds::{MachineConfigPoolStatus, RenderedFrom, Revision};
use mco_rollout::{
    Cluster, Decision, Fleet, GateReading, Loaded, Operator, Pool, PoolAnnotations, Record,
    RenderedConfigs, Rendering, SettleTimers, StoredPool,
};
use serde_json::json;

use crate::api::{self, Api, NodeObject, PoolName, PoolObjects, timestamp};

#[derive(Clone)]
pub(crate) enum NodeEvent {
    Changed(NodeObject),
    Deleted(String),
}

/// One pool's objects as last seen, parsed.
#[derive(Clone)]
pub(crate) struct CachedPool {
    pub(crate) objects: PoolObjects,
    pub(crate) annotations: PoolAnnotations,
    spec: Spec,
    policy: Option<Result<Policy, Diagnostic>>,
    policy_version: u64,
    backup: Option<Record>,
}

#[derive(Clone)]
pub(crate) struct Controller {
    pub(crate) fleet: Fleet,
    /// The events that the watch has not delivered yet.
    pub(crate) node_events: VecDeque<NodeEvent>,
    pub(crate) nodes_stale_until: i64,
    pub(crate) pools: BTreeMap<PoolName, CachedPool>,
    pub(crate) pools_stale_until: i64,
    timers: SettleTimers,
    gate_readings: BTreeMap<PoolName, GateReading>,
    /// When its last decision expires.
    pub(crate) alarm: Option<i64>,
}

impl RenderedConfigs for Api {
    fn exists(&self, name: &str) -> bool {
        Api::exists(self, name)
    }

    fn is_empty(&self, _: &str) -> bool {
        false
    }
}

impl Controller {
    pub(crate) fn start(api: &Api) -> Self {
        let mut controller = Self {
            fleet: Fleet::default(),
            node_events: api
                .nodes
                .values()
                .cloned()
                .map(NodeEvent::Changed)
                .collect(),
            nodes_stale_until: 0,
            pools: BTreeMap::new(),
            pools_stale_until: 0,
            timers: SettleTimers::new(SignedDuration::from_secs(api::SETTLE), timestamp(api.now)),
            gate_readings: BTreeMap::new(),
            alarm: Some(api.now),
        };
        controller.catch_up(api);
        controller.fleet.end_list();
        controller
    }

    /// Whether a cache lacks something that has happened.
    pub(crate) fn is_behind(&self, api: &Api) -> bool {
        !self.node_events.is_empty()
            || api
                .pools
                .iter()
                .any(|(name, objects)| self.pools[name].objects != *objects)
    }

    /// Brings the caches up to date that are not stale. Returns whether any changed.
    pub(crate) fn catch_up(&mut self, api: &Api) -> bool {
        let mut has_changed = self.pools_stale_until <= api.now && self.read_pools(api);
        while self.nodes_stale_until <= api.now
            && let Some(event) = self.node_events.pop_front()
        {
            has_changed |= match event {
                NodeEvent::Changed(node) => self.fleet.observe(
                    serde_json::from_value(node.to_json()).unwrap(),
                    timestamp(api.now),
                ),
                NodeEvent::Deleted(name) => self.fleet.remove(&name),
            };
        }
        has_changed
    }

    fn read_pools(&mut self, api: &Api) -> bool {
        let mut has_changed = false;
        for (name, objects) in &api.pools {
            let cached = self.pools.get(name);
            if cached.is_none_or(|cached| cached.objects != *objects) {
                self.pools
                    .insert(*name, CachedPool::read(*name, objects, cached));
                has_changed = true;
            }
        }
        if has_changed {
            let existing = self
                .pools
                .iter()
                .filter(|(_, cached)| cached.objects.pool.is_some());
            let selectors =
                existing.map(|(name, cached)| (name.as_str(), cached.spec.nodes.clone().ok()));
            self.fleet.set_selectors(selectors.collect());
            let mut orders = BTreeMap::new();
            for (name, cached) in &self.pools {
                if let Some(Ok(policy)) = &cached.policy {
                    orders.insert(name.to_string(), policy.order.clone());
                }
            }
            self.fleet.set_orders(orders);
        }
        has_changed
    }

    pub(crate) fn decide(&mut self, api: &Api) -> Decision {
        let decision = self.with_cluster(api, mco_rollout::decide);
        self.alarm = decision.expires.map(|time| time.as_second());
        decision
    }

    pub(crate) fn with_cluster<T>(&mut self, api: &Api, run: impl FnOnce(&Cluster) -> T) -> T {
        let now = timestamp(api.now);
        let exists = |name: &str| {
            self.pools
                .iter()
                .any(|(own, it)| own.as_str() == name && it.objects.pool.is_some())
        };
        self.timers.observe_fleet(&mut self.fleet, exists, now);
        let mut pools = Vec::new();
        for (name, cached) in &self.pools {
            let Some(object) = &cached.objects.pool else {
                continue;
            };
            let rendered = RenderedFrom {
                config: cached.objects.rendered.clone(),
                controller_config: Revision::default(),
            };
            let rendering = Rendering::Rendered(rendered);
            let uid = object.uid.to_string();
            pools.push(Pool {
                name: name.as_str(),
                spec: &cached.spec,
                policy: cached.policy.as_ref(),
                policy_version: cached.policy_version,
                loaded: cached.load(),
                runtime_configs: None,
                settle: self.timers.observe_pool(
                    name.as_str(),
                    &uid,
                    cached.policy.is_some(),
                    0,
                    &rendering,
                    now,
                ),
                rendering,
                gate_reading: self.gate_readings.get(name),
            });
        }
        run(&Cluster {
            pools: &pools,
            fleet: &self.fleet,
            configs: api,
            poolless_settle: self.timers.poolless(now),
            operator: Operator::Ours,
            now,
        })
    }

    /// Looks at the gates that a decision asks about. Returns whether there is a new reading.
    pub(crate) fn read_gates(&mut self, decision: &Decision, api: &Api) -> bool {
        let mut has_news = false;
        for name in PoolName::ALL {
            let Some(query) = decision
                .pools
                .get(name.as_str())
                .and_then(|decided| decided.gate_query.clone())
            else {
                self.gate_readings.remove(&name);
                continue;
            };
            let why = ("app".to_owned(), "Gate app is closed".to_owned());
            let closed = api
                .is_gate_closed(name)
                .then_some(why)
                .into_iter()
                .collect();
            let reading = GateReading {
                query,
                at: timestamp(api.now),
                closed,
            };
            has_news |= self.gate_readings.get(&name) != Some(&reading);
            self.gate_readings.insert(name, reading);
        }
        has_news
    }
}

impl CachedPool {
    fn read(name: PoolName, objects: &PoolObjects, earlier: Option<&Self>) -> Self {
        let pool = objects.pool.clone().unwrap_or_default();
        let spec = json!({
            "nodeSelector": {"matchLabels": {name.as_str(): ""}},
            "maxUnavailable": pool.budget,
            "paused": pool.paused,
        });
        let (policy, policy_version) = match earlier {
            Some(earlier) if earlier.objects.policy == objects.policy => {
                (earlier.policy.clone(), earlier.policy_version)
            }
            _ => (
                objects.policy.map(|policy| Policy::read(&policy.to_json())),
                earlier.map_or(0, |earlier| earlier.policy_version + 1),
            ),
        };
        Self {
            annotations: PoolAnnotations::read(&ObjectMeta {
                annotations: Some(pool.annotations),
                ..ObjectMeta::default()
            }),
            spec: Spec::read(&spec),
            backup: objects.backup.as_deref().and_then(Record::parse),
            objects: objects.clone(),
            policy,
            policy_version,
        }
    }

    pub(crate) fn load(&self) -> Loaded {
        let stored = StoredPool {
            annotations: &self.annotations,
            target: self.objects.pool.as_ref().map_or("", |pool| &pool.target),
            status: &MachineConfigPoolStatus::default(),
            policy_status: None,
            backup: self.backup.as_ref(),
        };
        stored.load(Vec::new)
    }
}
