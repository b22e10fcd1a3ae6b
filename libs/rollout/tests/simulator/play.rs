//! Plays a story's events on a world, and then its ending.

use std::collections::{BTreeMap, BTreeSet};

use mco_crds::Rollback;
use mco_rollout::{Record, Request};
use serde_json::json;

use crate::api::*;
use crate::checker::Broken;
use crate::story::{Event, Object, Pick, Story, Undo};
use crate::world::World;

/// Time enough for any rollout here, with every timeout in it.
const LONG_ENOUGH: i64 = 40_000;
/// With more, the oldest would leave the history.
const MOST_CONFIGS: usize = 7;

pub(crate) struct Player {
    pub(crate) world: World,
    /// For each pool, the configs that its MachineConfigs have rendered to. Undoing a push takes the last off.
    pushed: BTreeMap<PoolName, Vec<String>>,
    export: BTreeMap<PoolName, PoolObject>,
    broken_pools: BTreeSet<PoolName>,
}

impl Player {
    pub(crate) fn new(story: &Story) -> Result<Self, Broken> {
        Ok(Self {
            world: World::new(&story.setup)?,
            pushed: PoolName::ALL
                .into_iter()
                .map(|pool| (pool, vec![pool.config(0)]))
                .collect(),
            export: BTreeMap::new(),
            broken_pools: BTreeSet::new(),
        })
    }

    pub(crate) fn play_steps(&mut self, story: &Story) -> Result<(), Broken> {
        for step in &story.steps {
            self.play(&step.event)?;
            self.world.pass_time(step.then_wait)?;
        }
        Ok(())
    }

    pub(crate) fn play(&mut self, event: &Event) -> Result<(), Broken> {
        match *event {
            Event::Push {
                pool,
                quality,
                needs_drain,
            } => {
                if self.configs_of(pool) < MOST_CONFIGS {
                    self.push(pool, quality, needs_drain);
                }
            }
            Event::UndoPush(pool) => self.undo_push(pool),
            Event::RollBack(pool) => self.roll_back_to_last_good(pool),
            Event::Retry(pool) => self.retry(pool),
            Event::Accept(pool) => self.accept(pool),
            Event::SetPaused(pool, paused) => {
                self.world.say(|| {
                    format!(
                        "Pool {pool} is {}",
                        if paused { "paused" } else { "resumed" }
                    )
                });
                self.world.edit_pool(pool, |object| object.paused = paused);
            }
            Event::SetBudget(pool, budget) => {
                self.world
                    .say(|| format!("The budget of {pool} is set to {budget}"));
                self.world.edit_pool(pool, |object| object.budget = budget);
            }
            Event::SetPolicy(pool, policy) if !self.broken_pools.contains(&pool) => {
                self.set_policy(pool, policy)
            }
            Event::SetPolicy(..) => {}
            Event::Break(pool) => {
                self.broken_pools.insert(pool);
                self.set_policy(
                    pool,
                    Some(PolicySpec {
                        is_invalid: true,
                        ..PolicySpec::default()
                    }),
                );
            }
            Event::AllNotReadyFor(pool, seconds) => {
                self.world
                    .say(|| format!("All nodes of {pool} are NotReady for {seconds}s"));
                for node in self.world.api.members(pool) {
                    self.world
                        .hosts
                        .get_mut(&node.name)
                        .unwrap()
                        .not_ready_until = self.world.api.now + seconds;
                }
            }
            Event::ReplaceUnready => self.replace_unready(),
            Event::Join(pool) => {
                let name = self.world.add_node(pool, "none");
                self.world.say(|| format!("{name} joins {pool}"));
            }
            Event::NotReadyFor(pick, _)
            | Event::DiskPressureFor(pick, _)
            | Event::Die(pick)
            | Event::Delete(pick)
            | Event::Reclaim(pick, _)
            | Event::SetCordon(pick, _)
            | Event::SetHold(pick, _)
            | Event::Relabel(pick)
            | Event::BlockDrainFor(pick, _)
            | Event::RetryNode(pick)
            | Event::RetryByItself(pick) => {
                if let Some(name) = self.resolve(pick) {
                    let what = self.strike(&name, event);
                    self.world.say(|| format!("{name} {what}"));
                }
            }
            Event::Recreate(object, pool) => self.recreate(object, pool)?,
            Event::Replace(pool) => {
                self.world
                    .say(|| format!("Pool {pool} is replaced with its own manifest"));
                self.world.edit_pool(pool, strip);
            }
            Event::Export => self.export(),
            Event::ApplyExport => self.apply_export(),
            Event::Restore { with_backups } => self.restore(with_backups)?,
            Event::Reinstall => self.reinstall(),
            Event::RestartController => {
                self.world.say(|| "The controller restarts".into());
                self.world.restart_controller();
            }
            Event::StaleNodesFor(seconds) if !self.world.controller.is_behind(&self.world.api) => {
                self.world
                    .say(|| format!("The controller's cache of nodes is stale for {seconds}s"));
                self.world.controller.nodes_stale_until = self.world.api.now + seconds;
            }
            Event::StalePoolsFor(seconds) if !self.world.controller.is_behind(&self.world.api) => {
                self.world
                    .say(|| format!("The controller's cache of pools is stale for {seconds}s"));
                self.world.controller.pools_stale_until = self.world.api.now + seconds;
            }
            // No view is more than ten seconds old.
            Event::StaleNodesFor(_) | Event::StalePoolsFor(_) => {}
        }
        Ok(())
    }

    fn resolve(&self, pick: Pick) -> Option<String> {
        let nodes = &self.world.api.nodes;
        match pick {
            Pick::Any(number) => nodes.keys().nth(number.checked_rem(nodes.len())?).cloned(),
            Pick::Latest => self
                .world
                .starts
                .last()
                .map(|start| start.node.clone())
                .filter(|name| nodes.contains_key(name)),
        }
    }

    /// Makes an event happen to one node, and returns the words for it.
    fn strike(&mut self, name: &str, event: &Event) -> String {
        let world = &mut self.world;
        let now = world.api.now;
        let host = world.hosts.get_mut(name).unwrap();
        match *event {
            Event::NotReadyFor(_, seconds) => {
                host.not_ready_until = now + seconds;
                format!("is NotReady for {seconds}s")
            }
            Event::DiskPressureFor(_, seconds) => {
                host.disk_pressure_until = now + seconds;
                format!("has disk pressure for {seconds}s")
            }
            Event::BlockDrainFor(_, seconds) => {
                host.drain_blocked_until = now + seconds;
                format!("cannot be drained for {seconds}s")
            }
            Event::Die(_) => {
                host.is_dead = true;
                "dies".into()
            }
            Event::RetryByItself(_) => {
                host.failed_on = None;
                "tries any failed update again by itself".into()
            }
            Event::Delete(_) => {
                world.delete_node(name);
                "is deleted".into()
            }
            Event::Reclaim(_, seconds) => {
                host.is_dead = true;
                host.deleted_at = Some(now + seconds);
                let taint = json!({"key": "karpenter.sh/disrupted", "effect": "NoSchedule"});
                world.edit_node(name, |node| node.taints = json!([taint]));
                format!("is reclaimed by an autoscaler, which takes {seconds}s")
            }
            Event::SetCordon(_, cordoned) => {
                world.edit_node(name, |node| node.cordoned = cordoned);
                format!(
                    "is {} by hand",
                    if cordoned { "cordoned" } else { "uncordoned" }
                )
            }
            Event::SetHold(_, held) => {
                world.edit_node(name, |node| node.held = held);
                format!("{} the hold label", if held { "gets" } else { "loses" })
            }
            Event::Relabel(_) => {
                let role = match world.api.nodes[name].role {
                    PoolName::Worker => PoolName::Infra,
                    PoolName::Infra => PoolName::Worker,
                    PoolName::Master => PoolName::Master,
                };
                world.edit_node(name, |node| node.role = role);
                format!("is labelled for {role}")
            }
            _ => {
                if world.api.nodes[name].has_failed() {
                    world.edit_node(name, |node| node.set(RETRY, "requested"));
                }
                "is retried, if it has failed".into()
            }
        }
    }

    fn replace_unready(&mut self) {
        let unready: Vec<_> = self
            .world
            .api
            .nodes
            .values()
            .filter(|node| !node.ready.is_good)
            .cloned()
            .collect();
        for node in unready {
            self.world.delete_node(&node.name);
            let new = self.world.add_node(node.role, "none");
            self.world
                .say(|| format!("{} is not Ready, and is replaced by {new}", node.name));
        }
    }

    fn configs_of(&self, pool: PoolName) -> usize {
        self.world
            .api
            .configs
            .keys()
            .filter(|name| name.contains(pool.as_str()))
            .count()
    }

    pub(crate) fn push(&mut self, pool: PoolName, quality: Quality, needs_drain: bool) {
        let name = pool.config(self.configs_of(pool));
        self.world.say(|| {
            format!(
                "{name} is pushed: {quality:?}, {}",
                if needs_drain {
                    "with a reboot"
                } else {
                    "with a restart"
                }
            )
        });
        self.world.api.configs.insert(
            name.clone(),
            Config {
                quality,
                needs_drain,
                exists: true,
            },
        );
        self.pushed.get_mut(&pool).unwrap().push(name.clone());
        self.render(pool, name);
    }

    fn undo_push(&mut self, pool: PoolName) {
        let pushed = self.pushed.get_mut(&pool).unwrap();
        if pushed.len() > 1 {
            pushed.pop();
            let earlier = pushed[pushed.len() - 1].clone();
            self.world.say(|| {
                format!("The last change is deleted, so that the inputs render to {earlier}")
            });
            self.render(pool, earlier);
        }
    }

    fn render(&mut self, pool: PoolName, config: String) {
        self.world.api.configs.get_mut(&config).unwrap().exists = true;
        self.world.objects(pool).rendered = config;
    }

    fn set_policy(&mut self, pool: PoolName, policy: Option<PolicySpec>) {
        self.world.say(|| {
            format!(
                "The policy of {pool} is set to {}",
                json!(policy.map(PolicySpec::to_json))
            )
        });
        self.world.objects(pool).policy = policy;
    }

    /// As the CLI reads it.
    fn record(&self, pool: PoolName) -> Option<Record> {
        Record::parse(
            self.world.api.pools[&pool]
                .pool
                .as_ref()?
                .annotations
                .get(RECORD)?,
        )
    }

    fn ask(&mut self, pool: PoolName, request: &Request) {
        self.world.edit_pool(pool, |object| {
            merge_annotations(&mut object.annotations, &request.patch())
        });
    }

    fn roll_back_to_last_good(&mut self, pool: PoolName) {
        if let Some(record) = self.record(pool).filter(|record| record.rollback.is_none())
            && let Some(good) = record.last_good_before(&record.target)
        {
            self.roll_back(pool, &record.wanted, good);
        }
    }

    fn roll_back(&mut self, pool: PoolName, from: &str, to: &str) {
        self.world
            .say(|| format!("An administrator rolls {pool} back from {from} to {to}"));
        self.world.checker.allows_again(pool, to);
        self.ask(
            pool,
            &Request::Rollback(Rollback {
                from: from.into(),
                to: to.into(),
                reason: "by hand".into(),
            }),
        );
    }

    fn retry(&mut self, pool: PoolName) {
        if let Some(record) = self.record(pool) {
            self.world
                .say(|| format!("An administrator retries {}", record.wanted));
            self.world.checker.allows_again(pool, &record.wanted);
            self.ask(
                pool,
                &Request::Retry {
                    config: record.wanted,
                },
            );
        }
    }

    fn accept(&mut self, pool: PoolName) {
        let api = &self.world.api;
        let missing = api
            .members(pool)
            .map(|node| node.get(CURRENT))
            .filter(|config| !api.exists(config));
        let configs: BTreeSet<_> = missing.map(str::to_owned).collect();
        let control_plane_nodes = api
            .nodes
            .values()
            .filter(|node| node.role == PoolName::Master)
            .count();
        self.world
            .say(|| format!("An administrator accepts what {pool} is missing"));
        self.world.checker.accepts(pool, &configs);
        self.ask(
            pool,
            &Request::Accept {
                configs,
                control_plane_nodes,
            },
        );
    }

    fn recreate(&mut self, object: Object, pool: PoolName) -> Result<(), Broken> {
        self.world
            .say(|| format!("The {object:?} of {pool} is deleted, and made again 3s later"));
        // A controller that sees the deletion late sees the return late too, which is no longer within the settle time.
        if self
            .world
            .controller
            .nodes_stale_until
            .max(self.world.controller.pools_stale_until)
            > self.world.api.now
        {
            self.world.pass_time(10)?;
        }
        let before = self.world.api.pools[&pool].clone();
        match object {
            Object::Config => self.render(pool, self.pushed[&pool][0].clone()),
            Object::Policy => self.world.objects(pool).policy = None,
            Object::Pool => self.world.objects(pool).pool = None,
        }
        self.world.pass_time(3)?;
        let uid = self.world.next_number();
        match object {
            Object::Config => self.render(pool, before.rendered),
            Object::Policy => self.world.objects(pool).policy = before.policy,
            Object::Pool => {
                self.world.objects(pool).pool =
                    before.pool.map(|object| PoolObject { uid, ..object });
                self.world.edit_pool(pool, strip);
            }
        }
        Ok(())
    }

    fn export(&mut self) {
        self.world.say(|| "The pools are exported".into());
        for (name, objects) in &self.world.api.pools {
            self.export
                .extend(objects.pool.clone().map(|pool| (*name, pool)));
        }
    }

    fn apply_export(&mut self) {
        self.world.say(|| "The last export is applied".into());
        for (name, old) in self.export.clone() {
            self.world.edit_pool(name, |pool| {
                pool.annotations.extend(old.annotations);
                pool.target = old.target;
            });
        }
    }

    fn restore(&mut self, with_backups: bool) -> Result<(), Broken> {
        // A backup that is made in the moment after a pool was overwritten has only the other copy.
        self.world.pass_time(11)?;
        self.world.say(|| {
            format!(
                "All is restored with new UIDs, {} the ConfigMaps",
                if with_backups { "with" } else { "without" }
            )
        });
        for pool in PoolName::ALL {
            let uid = self.world.next_number();
            self.world.edit_pool(pool, |object| object.uid = uid);
            if !with_backups {
                self.world.objects(pool).backup = None;
            }
        }
        self.world.restart_controller();
        self.world.pass_time(1)
    }

    fn reinstall(&mut self) {
        self.world
            .say(|| "The product is removed and installed again".into());
        for config in self.world.api.configs.values_mut() {
            config.exists = false;
        }
        self.export.clear();
        self.broken_pools.clear();
        for pool in PoolName::ALL {
            let uid = self.world.next_number();
            let object = PoolObject {
                uid,
                version: uid,
                budget: 1,
                ..PoolObject::default()
            };
            *self.world.objects(pool) = PoolObjects {
                pool: Some(object),
                ..PoolObjects::default()
            };
            self.pushed.insert(pool, vec![pool.config(0)]);
            self.render(pool, pool.config(0));
        }
        self.world.checker.forgets_the_installation();
        self.world.restart_controller();
    }

    /// Ends all trouble that no config has caused. The hosts and their Nodes catch up as time passes.
    pub(crate) fn mend_nodes(&mut self) {
        self.world
            .say(|| "Every node is mended, uncordoned and let go".into());
        for name in self.world.api.nodes.keys().cloned().collect::<Vec<_>>() {
            let host = self.world.hosts.get_mut(&name).unwrap();
            if host.deleted_at.is_some() {
                self.world.delete_node(&name);
                continue;
            }
            host.is_dead = false;
            host.not_ready_until = 0;
            host.disk_pressure_until = 0;
            host.drain_blocked_until = 0;
            self.world.edit_node(&name, |node| {
                node.held = false;
                node.cordoned &= node.get(CORDON) == "ours";
            });
        }
    }

    /// The administrator takes every bad config back. Each pool must then come to rest on the right one.
    pub(crate) fn play_ending(&mut self, undo: Undo) -> Result<(), Broken> {
        self.world.pass_time(20)?;
        self.mend_nodes();
        for pool in PoolName::ALL {
            self.world.edit_pool(pool, |object| object.paused = false);
            if let Some(policy) = &mut self.world.objects(pool).policy {
                policy.is_frozen = false;
            }
        }
        self.world.pass_time(100)?;
        for pool in PoolName::ALL {
            self.accept(pool);
        }
        self.world.pass_time(20)?;

        let sound: Vec<_> = PoolName::ALL
            .into_iter()
            .filter(|pool| !self.broken_pools.contains(pool))
            .collect();
        let mut expected = BTreeMap::new();
        for pool in &sound {
            expected.insert(*pool, self.undo(*pool, undo)?);
        }
        self.world.pass_time(LONG_ENOUGH)?;
        for pool in &sound {
            // Only a rollback is promised to get past a gate that the bad config closed.
            if self.world.reports[pool].state == "GateClosed" {
                expected.insert(*pool, self.roll_back_to_first(*pool));
            }
        }
        self.world.pass_time(LONG_ENOUGH)?;
        let has_faulty_pool = !self.broken_pools.is_empty();
        self.world.checker.at_the_end(
            &self.world.api,
            &expected,
            &self.world.reports,
            has_faulty_pool,
        )
    }

    /// Returns the config that the pool must end on.
    fn undo(&mut self, pool: PoolName, undo: Undo) -> Result<String, Broken> {
        match undo {
            Undo::Edit => self.push(pool, Quality::Good, true),
            Undo::Rollback if self.world.api.pools[&pool].rendered != pool.config(0) => {
                return Ok(self.roll_back_to_first(pool));
            }
            Undo::Rollback | Undo::Deletion => {
                self.world
                    .say(|| format!("Every change to {pool} is deleted"));
                self.render(pool, pool.config(0));
                self.world.pass_time(2 * SETTLE)?;
                self.clear_old_failures(pool)?;
            }
        }
        Ok(self.world.api.pools[&pool].rendered.clone())
    }

    /// The first config may have been rejected or halted for a node's own trouble, which is over now.
    fn clear_old_failures(&mut self, pool: PoolName) -> Result<(), Broken> {
        self.retry(pool);
        self.world.pass_time(2 * SETTLE)
    }

    pub(crate) fn roll_back_to_first(&mut self, pool: PoolName) -> String {
        let first = pool.config(0);
        let rendered = self.world.api.pools[&pool].rendered.clone();
        let running = self
            .world
            .api
            .members(pool)
            .map(|node| node.get(DESIRED))
            .find(|config| *config != first);
        let from = if rendered == first {
            running.unwrap_or_default().to_owned()
        } else {
            rendered
        };
        self.roll_back(pool, &from, &first);
        first
    }
}

/// Leaves only what the pool's own manifest has.
fn strip(pool: &mut PoolObject) {
    pool.annotations.clear();
    pool.target.clear();
}
