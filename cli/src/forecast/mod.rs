//! From a cluster before and after a change to what happens in each pool and on each node.
//!
//! The renderer says what each pool's config would be. The rollout core, run forward, says which nodes
//! then move and in which waves.

mod openshift;

use std::collections::BTreeMap;

use mco_crds::names::{NO_CONFIG, WORKER};
use mco_crds::parsed::{self, Node, NodeSelectors};
use mco_manifests::{Kind, Problem};
use mco_render::plan::{Action, Disruption, Plan, Policy};
use mco_render::{HostConfig, Rendered, Severity};
use mco_rollout::Fleet;

use crate::input::{Pool, Rollouts, State};

pub(crate) struct PoolForecast {
    pub(crate) name: String,
    /// Its target now; `None` for a new pool.
    pub(crate) from: Option<String>,
    pub(crate) to: String,
    pub(crate) old: HostConfig,
    pub(crate) new: HostConfig,
    pub(crate) plan: Plan,
    pub(crate) paused: bool,
    /// How many of its nodes may be down at once.
    pub(crate) at_once: usize,
    pub(crate) policy: Option<parsed::Policy>,
    /// Those that lack the new target, in their order.
    pub(crate) nodes: Vec<NodeForecast>,
    /// How the pool comes to rest, which is why a node has no wave.
    pub(crate) ends: mco_rollout::RolloutStatus,
}

pub(crate) struct NodeForecast {
    pub(crate) name: String,
    pub(crate) from: String,
    /// The pool that it is in now, if that is another.
    pub(crate) joins_from: Option<String>,
    pub(crate) disruption: Disruption,
    pub(crate) actions: Vec<Action>,
    pub(crate) is_canary: bool,
    pub(crate) is_held: bool,
    /// From 1; `None` if it gets no turn until something else changes.
    pub(crate) wave: Option<usize>,
}

/// A pool that the change touches, rendered.
struct Touched<'a> {
    pool: Pool<'a>,
    /// Its target now; `None` for a new pool.
    from: Option<String>,
    old: HostConfig,
    /// What its MachineConfigs render to after the change.
    rendered: String,
    new: HostConfig,
    gains_nodes: bool,
}

struct Change<'a> {
    before: &'a State,
    after: &'a State,
    selectors_before: NodeSelectors,
    disruption: Policy,
}

/// The pools that get another target, gain nodes, or are let go on with a rollout.
pub(crate) fn forecast(
    before: &State,
    after: &State,
    problems: &mut Vec<Problem>,
) -> Vec<PoolForecast> {
    let disruption = Policy::new(&after.machine_configuration(problems).node_disruption_policy);
    let change = Change {
        before,
        after,
        selectors_before: before.node_selectors(),
        disruption,
    };
    let mut rollouts = Rollouts::after_change(before, after);
    problems.extend(
        before
            .nodes
            .iter()
            .filter_map(|node| change.orphaned(node, &rollouts.fleet)),
    );

    let mut touched = Vec::new();
    for pool in after.pools() {
        touched.extend(change.render(pool, &rollouts.fleet, problems));
    }
    if touched.is_empty() {
        return Vec::new();
    }
    for pool in &touched {
        rollouts.suppose_rendered(pool.pool.name(), &pool.rendered);
    }

    let without_change = Rollouts::of(before).forecast();
    let with_change = rollouts.forecast();
    // A paused pool is shown with the waves that it will have once it is resumed.
    let mut once_resumed = if rollouts.suppose_unpaused() {
        rollouts.forecast()
    } else {
        with_change.clone()
    };

    let mut forecasts = Vec::new();
    for pool in touched {
        let name = pool.pool.name();
        let moves_anyway = |node: &String| {
            without_change
                .get(name)
                .is_some_and(|it| it.nodes.contains_key(node))
        };
        let moves_more_nodes = with_change
            .get(name)
            .is_some_and(|it| !it.nodes.keys().all(moves_anyway));
        if let Some(rollout) = once_resumed.remove(name) {
            forecasts.extend(change.pool_forecast(
                pool,
                rollout,
                moves_more_nodes,
                &rollouts.fleet,
                problems,
            ));
        }
    }
    forecasts
}

impl Change<'_> {
    fn orphaned(&self, node: &Node, fleet: &Fleet) -> Option<Problem> {
        let name = node.turn.name();
        if fleet.pool_of(name).is_some() || self.selectors_before.membership(node).pool.is_none() {
            return None;
        }
        let problem = match fleet.other_selecting_pools(name) {
            [] => format!("node {name} would be in no pool, and get no more updates"),
            rivals => {
                format!(
                    "node {name} would be in the custom pools {}, so none would update it",
                    rivals.join(" and ")
                )
            }
        };
        Some(Problem::new(
            Severity::Warning,
            &problem,
            "change the selectors, or its labels",
        ))
    }

    /// `None` for a pool that the change does not touch, or that cannot be rendered.
    fn render<'a>(
        &self,
        pool: Pool<'a>,
        fleet: &Fleet,
        problems: &mut Vec<Problem>,
    ) -> Option<Touched<'a>> {
        let name = pool.name();
        let gains_nodes = members(fleet, name)
            .iter()
            .any(|node| self.joins_from(node, name).is_some());
        let earlier = self.before.pool(name).ok();
        if !gains_nodes
            && earlier
                .as_ref()
                .is_some_and(|earlier| self.is_untouched(earlier, &pool))
        {
            return None;
        }
        problems.extend(
            pool.spec
                .rollout_budget()
                .err()
                .map(|fault| Problem::of(fault, pool.object)),
        );
        let rendered = self
            .after
            .render(&pool, self.before.images(name), problems)?;

        let previous = earlier.as_ref().and_then(|earlier| {
            self.before
                .render(earlier, self.before.images(name), &mut Vec::new())
        });
        let current = earlier
            .as_ref()
            .and_then(|earlier| self.current(earlier, previous.as_ref()));
        let (from, old) = match current {
            Some((from, old)) => (Some(from), old),
            None => (None, self.config_of_workers()),
        };
        let plan = Plan::new(&old, &rendered.host, &self.disruption);
        if let Some(previous) = previous.filter(|_| self.before.is_openshift()) {
            problems.extend(openshift::differences(
                pool.object,
                &previous.spec,
                &rendered.spec,
                &plan,
            ));
        }
        let kept_name = from.clone().filter(|_| plan.changes().is_empty());
        Some(Touched {
            from,
            old,
            rendered: kept_name.unwrap_or(rendered.name),
            new: rendered.host,
            gains_nodes,
            pool,
        })
    }

    /// `None` if the pool keeps its target, and no node moves that would not have.
    fn pool_forecast(
        &self,
        touched: Touched,
        rollout: mco_rollout::PoolForecast,
        moves_more_nodes: bool,
        fleet: &Fleet,
        problems: &mut Vec<Problem>,
    ) -> Option<PoolForecast> {
        let Touched {
            pool,
            from,
            old,
            rendered,
            mut new,
            gains_nodes,
        } = touched;
        let name = pool.name();
        let to = rollout.target.clone();
        if to != rendered {
            let problem = format!(
                "its MachineConfigs render to {rendered}, which was rolled back, so its target is {to}"
            );
            let remedy = format!("change them, or run kubectl mco retry {name}");
            problems.push(
                pool.object
                    .problem(Severity::Warning, &[], &problem, &remedy),
            );
            new = self.before.stored(&to).unwrap_or_else(|| old.clone());
        }

        let mut behind = members(fleet, name);
        behind.retain(|node| *node.desired != *to);
        let was_held = self
            .before
            .pool(name)
            .is_ok_and(|earlier| earlier.spec.paused || earlier.spec.rollout_budget().is_err());
        let is_released = was_held && !pool.spec.paused && !behind.is_empty();
        let is_retargeted = from.as_ref() != Some(&to);
        if !(is_retargeted || gains_nodes || is_released || moves_more_nodes)
            || pool.spec.rollout_budget().is_err()
        {
            return None;
        }
        let policy = self
            .after
            .policy(name)
            .transpose()
            .map_err(|problem| problems.push(*problem))
            .ok()?;
        Some(PoolForecast {
            name: name.into(),
            plan: Plan::new(&old, &new, &self.disruption),
            nodes: self.node_forecasts(name, &behind, &rollout, &old, &new),
            paused: pool.spec.paused,
            at_once: rollout.max_unavailable,
            ends: rollout.final_status,
            from,
            to,
            old,
            new,
            policy,
        })
    }

    /// A pool's target and what it means. Where a dump lacks the rendered config, a fresh render stands in for it.
    fn current(&self, pool: &Pool, fresh: Option<&Rendered>) -> Option<(String, HostConfig)> {
        let name = Some(&pool.spec.target.name)
            .filter(|name| !name.is_empty())
            .or(fresh.map(|fresh| &fresh.name))?;
        Some((
            name.clone(),
            self.before
                .stored(name)
                .or_else(|| Some(fresh?.host.clone()))?,
        ))
    }

    /// A new pool's nodes mostly come from `worker`, so that is what its config is compared with.
    fn config_of_workers(&self) -> HostConfig {
        let current = self
            .before
            .pool(WORKER)
            .ok()
            .and_then(|worker| self.current(&worker, None));
        current.map(|(_, host)| host).unwrap_or_default()
    }

    /// Whether the change has nothing to do with the pool, whose own troubles are then beside the point.
    fn is_untouched(&self, earlier: &Pool, pool: &Pool) -> bool {
        let sources_before = self
            .before
            .inputs(earlier)
            .map(|inputs| inputs.sources().to_vec());
        let sources_after = self
            .after
            .inputs(pool)
            .map(|inputs| inputs.sources().to_vec());
        let overrides = |state: &State| {
            state
                .machine_configuration(&mut Vec::new())
                .irreconcilable_validation_overrides
        };
        let policy = |state: &State| {
            state
                .manifests
                .get(Kind::RolloutPolicy, pool.name())
                .map(|policy| policy.spec())
        };
        earlier.object.spec() == pool.object.spec()
            && sources_before == sources_after
            && overrides(self.before) == overrides(self.after)
            && policy(self.before) == policy(self.after)
    }

    /// The pool that a node is in now, if that is another. It is empty for none.
    fn joins_from(&self, node: &Node, pool: &str) -> Option<String> {
        let before = self.selectors_before.membership(node).pool;
        (before.as_deref() != Some(pool)).then(|| before.as_deref().unwrap_or_default().to_owned())
    }

    /// Each node starts from its own config, which need not be the pool's.
    fn node_forecasts(
        &self,
        pool: &str,
        nodes: &[&Node],
        rollout: &mco_rollout::PoolForecast,
        old: &HostConfig,
        new: &HostConfig,
    ) -> Vec<NodeForecast> {
        let mut plans = BTreeMap::new();
        let mut forecasts = Vec::new();
        for node in nodes {
            let from = &*node.desired;
            let plan = plans.entry(from).or_insert_with(|| {
                let own = if from == NO_CONFIG {
                    Some(HostConfig::default())
                } else {
                    self.before.stored(from)
                };
                Plan::new(own.as_ref().unwrap_or(old), new, &self.disruption)
            });
            let turn = rollout.nodes.get(node.turn.name());
            forecasts.push(NodeForecast {
                name: node.turn.name().into(),
                from: from.into(),
                joins_from: self.joins_from(node, pool),
                disruption: plan.disruption(),
                actions: plan.actions(),
                is_canary: turn.is_some_and(|turn| turn.is_canary),
                is_held: node.held,
                wave: turn.map(|turn| turn.wave),
            });
        }
        forecasts.sort_by_key(|node| node.wave.unwrap_or(usize::MAX));
        forecasts
    }
}

/// The nodes that a pool updates, in their usual order.
fn members<'a>(fleet: &'a Fleet, pool: &str) -> Vec<&'a Node> {
    let places = fleet
        .groups(pool)
        .filter(|(state, _)| state.is_managed())
        .flat_map(|(_, places)| places);
    let mut nodes: Vec<_> = places
        .filter_map(|place| fleet.node(place.name()))
        .collect();
    nodes.sort_by_key(|node| &node.turn);
    nodes
}
