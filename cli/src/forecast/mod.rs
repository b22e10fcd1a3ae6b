//! From a cluster before and after a change to what happens in each pool and on each node. Pure.

mod openshift;
mod waves;

use std::collections::BTreeMap;

use mco_crds::names::{NO_CONFIG, WORKER};
use mco_manifests::Problem;
use mco_render::plan::{Action, Disruption, Plan, Policy};
use mco_render::pool::{self, Membership, Node, Progress};
use mco_render::{HostConfig, Rendered, Severity};

use self::waves::{Limits, Turn};
use crate::input::{Pool, State};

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
    pub(crate) policy: Option<pool::Policy>,
    /// Those that get the new target, in their order.
    pub(crate) nodes: Vec<NodeForecast>,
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
    /// From 1; `None` while it, or its pool, is not healthy enough.
    pub(crate) wave: Option<usize>,
}

struct Placed<'a> {
    node: &'a Node,
    before: Membership,
    after: Membership,
}

struct Facts<'a> {
    before: &'a State,
    after: &'a State,
    policy: Policy,
    nodes: Vec<Placed<'a>>,
}

/// The pools that get another target, gain nodes, or are let go on with a rollout.
pub(crate) fn forecast(
    before: &State,
    after: &State,
    problems: &mut Vec<Problem>,
) -> Vec<PoolForecast> {
    let [old, new] = [before, after].map(State::node_selectors);
    let mut nodes: Vec<_> = before
        .nodes
        .iter()
        .map(|node| Placed {
            node,
            before: old.membership(node),
            after: new.membership(node),
        })
        .collect();
    nodes.sort_by_key(|placed| &placed.node.turn);
    problems.extend(nodes.iter().filter_map(Placed::orphaned));

    let policy = Policy::new(&after.machine_configuration(problems).node_disruption_policy);
    let facts = Facts {
        before,
        after,
        policy,
        nodes,
    };
    after
        .pools()
        .filter_map(|pool| facts.pool(&pool, problems))
        .collect()
}

impl Placed<'_> {
    fn orphaned(&self) -> Option<Problem> {
        let (name, _) = (
            self.node.turn.name(),
            self.before
                .pool
                .as_ref()
                .filter(|_| self.after.pool.is_none())?,
        );
        let problem = match self.after.rivals.as_slice() {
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
}

impl Facts<'_> {
    fn pool(&self, pool: &Pool, problems: &mut Vec<Problem>) -> Option<PoolForecast> {
        let name = pool.name();
        let members: Vec<_> = self
            .nodes
            .iter()
            .filter(|placed| {
                placed.after.pool.as_deref() == Some(name)
                    && placed.node.progress != Progress::Unclaimed
            })
            .collect();
        let is_joined = members
            .iter()
            .any(|placed| placed.before.pool != placed.after.pool);
        let earlier = self.before.pool(name).ok();
        if !is_joined
            && earlier
                .as_ref()
                .is_some_and(|earlier| self.is_untouched(earlier, pool))
        {
            return None;
        }
        problems.extend(
            pool.spec
                .rollout_budget()
                .err()
                .map(|fault| Problem::of(fault, pool.object)),
        );
        let Rendered {
            name: to,
            host: new,
            spec,
            ..
        } = self
            .after
            .render(pool, self.before.images(name), problems)?;

        let previous = earlier.as_ref().and_then(|earlier| {
            self.before
                .render(earlier, self.before.images(name), &mut Vec::new())
        });
        let current = earlier
            .as_ref()
            .and_then(|earlier| self.current(earlier, previous.as_ref()));
        let (from, old) = match current {
            Some((from, old)) => (Some(from), old),
            // A new pool's nodes mostly come from `worker`, so that is what its config is compared with.
            None => (
                None,
                self.before
                    .pool(WORKER)
                    .ok()
                    .and_then(|worker| self.current(&worker, None))
                    .unwrap_or_default()
                    .1,
            ),
        };
        let plan = Plan::new(&old, &new, &self.policy);
        if let Some(previous) = previous.filter(|_| self.before.is_openshift()) {
            problems.extend(openshift::differences(
                pool.object,
                &previous.spec,
                &spec,
                &plan,
            ));
        }
        let kept = from.clone().filter(|_| plan.changes().is_empty());
        let (is_retargeted, to) = (kept.is_none(), kept.unwrap_or(to));

        let moving: Vec<_> = members
            .iter()
            .copied()
            .filter(|placed| *placed.node.desired != *to)
            .collect();
        let was_held = earlier
            .is_some_and(|earlier| earlier.spec.paused || earlier.spec.rollout_budget().is_err());
        let is_released = was_held && !pool.spec.paused && !moving.is_empty();
        if !is_retargeted && !is_joined && !is_released {
            return None;
        }
        let limits = Limits::new(
            pool.spec.rollout_budget().ok()?,
            &members,
            &self.nodes,
            self.before.is_openshift(),
        );
        let policy = self
            .after
            .policy(name)
            .transpose()
            .map_err(|problem| problems.push(*problem))
            .ok()?;
        let nodes = self.nodes(
            &moving,
            limits.turns(&moving, policy.as_ref()),
            (&old, &new),
        );
        Some(PoolForecast {
            name: name.into(),
            from,
            to,
            old,
            new,
            plan,
            paused: pool.spec.paused,
            at_once: limits.at_once(),
            policy,
            nodes,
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

    /// Whether the change has nothing to do with the pool, whose own troubles are then beside the point.
    fn is_untouched(&self, earlier: &Pool, pool: &Pool) -> bool {
        let [before, after] = [(self.before, earlier), (self.after, pool)]
            .map(|(state, pool)| state.inputs(pool).map(|inputs| inputs.sources().to_vec()));
        let [old, new] = [self.before, self.after].map(|state| {
            state
                .machine_configuration(&mut Vec::new())
                .irreconcilable_validation_overrides
        });
        earlier.object.spec() == pool.object.spec() && before == after && old == new
    }

    /// Each node starts from its own config, which need not be the pool's.
    fn nodes(
        &self,
        moving: &[&Placed],
        turns: Vec<Turn>,
        (old, new): (&HostConfig, &HostConfig),
    ) -> Vec<NodeForecast> {
        let mut plans = BTreeMap::new();
        let forecast = |(placed, Turn { wave, is_canary }): (&&Placed, _)| {
            let from = placed.node.desired.to_string();
            let plan = plans.entry(from.clone()).or_insert_with(|| {
                let own = if from == NO_CONFIG {
                    Some(HostConfig::default())
                } else {
                    self.before.stored(&from)
                };
                Plan::new(own.as_ref().unwrap_or(old), new, &self.policy)
            });
            let joins_from = (placed.before.pool != placed.after.pool)
                .then(|| placed.before.pool.as_deref().unwrap_or_default().to_owned());
            NodeForecast {
                name: placed.node.turn.name().into(),
                from,
                joins_from,
                disruption: plan.disruption(),
                actions: plan.actions(),
                is_canary,
                is_held: placed.node.held,
                wave,
            }
        };
        let mut nodes: Vec<_> = moving.iter().zip(turns).map(forecast).collect();
        nodes.sort_by_key(|node| node.wave.unwrap_or(usize::MAX));
        nodes
    }
}
