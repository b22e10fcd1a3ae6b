//! One decision for the whole cluster, as a list of steps.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::cluster::{Alarm, DEFAULT_NODE_TIMEOUT};
use crate::fleet::NO_POOL;
use crate::gates::Gates;
use crate::moves::{
    Candidate, ControlPlaneBudget, Moves, Obstacle, Rules, Scheduler, Stop, WRITES_PER_POOL,
};
use crate::progress::Tracker;
use crate::progress::failure::Failure;
use crate::progress::holds::Holds;
use crate::status::Findings;
use crate::survey::{Group, Survey};
use crate::target::Targeting;
use crate::{Action, Cluster, GateQuery, NodeState, NodeWrite, Pool, Record, Settle, Status};

/// The budget of nodes whose pool is missing, or has an invalid `maxUnavailable`.
const LEAST_BUDGET: usize = 1;

/// What is to be done in a cluster.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// By pool.
    pub pools: BTreeMap<String, PoolDecision>,
    /// The writes to nodes that are in no pool.
    pub poolless_writes: Vec<NodeWrite>,
    /// When the decision may change with nothing but the time.
    pub expires: Option<Timestamp>,
}

/// What is to be done in one pool.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PoolDecision {
    /// The new record, with the target and any rollback. If it differs from the loaded one, its serial
    /// number is one higher, and it is to be stored.
    pub record: Record,
    /// The writes to nodes, most urgent first. No node starts on a record that has not been stored.
    pub writes: Vec<NodeWrite>,
    /// What the pool is doing, or waits for.
    pub status: Status,
    /// Why an administrator's request is dropped, if it is.
    pub refusal: Option<String>,
    /// Set while the policy's gates need to be read.
    pub gate_query: Option<GateQuery>,
    /// The most nodes that may be down: `maxUnavailable`, or the control plane's cap if that is lower.
    pub at_once: usize,
    /// Configs that nodes run and that the cluster lacks. They hold the pool until they are accepted.
    pub unknown_configs: BTreeSet<String>,
    /// How many Nodes the control plane has lost. They hold the pool until that is accepted.
    pub missing_control_plane: usize,
}

/// Decides every pool's record, writes and status.
pub fn decide(cluster: &Cluster) -> Decision {
    decide_up_to(cluster, WRITES_PER_POOL)
}

pub(crate) fn decide_up_to(cluster: &Cluster, most_writes: usize) -> Decision {
    let mut alarm = Alarm::new(cluster.now);
    let mut reviews = Vec::new();
    for pool in cluster.pools {
        reviews.push(Review::of(cluster, pool, &mut alarm));
    }
    let no_record = Record::new();
    let poolless = Survey::new(
        NO_POOL,
        cluster.fleet,
        &no_record,
        DEFAULT_NODE_TIMEOUT,
        &mut alarm,
    );
    let poolless_candidates = Candidate::all(&poolless, &no_record);

    let missing = reviews
        .iter()
        .map(|review| review.holds.missing_control_plane)
        .max();
    let mut control_plane = ControlPlaneBudget::new(
        cluster.fleet.control_plane_nodes(),
        missing.unwrap_or(0),
        cluster.operator,
    );
    control_plane.add(&poolless_candidates);
    let mut candidates = Vec::new();
    for review in &reviews {
        let of_pool = Candidate::all(&review.survey, &review.record);
        control_plane.add(&of_pool);
        candidates.push(of_pool);
    }

    let mut decision = Decision::default();
    for (review, candidates) in reviews.iter().zip(&candidates) {
        let decided = review.decide(
            cluster,
            candidates,
            &mut control_plane,
            most_writes,
            &mut alarm,
        );
        decision.pools.insert(review.pool.name.to_owned(), decided);
    }

    let mut scheduler = Scheduler::new(
        &poolless,
        &poolless_candidates,
        LEAST_BUDGET,
        &mut control_plane,
        most_writes,
    );
    match cluster.poolless_settle.until() {
        Some(until) => alarm.set(until),
        None => {
            scheduler.admit_drains(&no_record, None);
            scheduler.update_taints(None);
        }
    }
    decision.poolless_writes = scheduler.finish().writes;
    decision.expires = alarm.earliest();
    decision
}

/// One pool, with its record brought up to date.
struct Review<'a> {
    pool: &'a Pool<'a>,
    survey: Survey<'a>,
    record: Record,
    failure: Option<Failure>,
    holds: Holds,
    refusal: Option<String>,
}

impl<'a> Review<'a> {
    fn of(cluster: &Cluster<'a>, pool: &'a Pool<'a>, alarm: &mut Alarm) -> Self {
        let mut record = pool.loaded.record.clone();
        let survey = Survey::new(
            pool.name,
            cluster.fleet,
            &record,
            pool.node_timeout(),
            alarm,
        );
        let targeting = Targeting {
            pool,
            survey: &survey,
            configs: cluster.configs,
            now: cluster.now,
        };
        let tracker = Tracker {
            pool,
            survey: &survey,
            configs: cluster.configs,
            now: cluster.now,
        };

        targeting.note_rendering(&mut record);
        let refusal = targeting.apply_request(&mut record);
        targeting.note_runtime_configs(&mut record);
        // The rollout under way is judged before it is replaced, so that its end is not lost.
        let mut failure = tracker.follow(&mut record, alarm);
        targeting.choose_target(&mut record);
        if targeting.begin_rollout(&mut record) {
            failure = tracker.follow(&mut record, alarm);
        }
        tracker.note_hurt_nodes(&mut record);
        let holds = Holds::find(&mut record, &survey, cluster.configs);

        if record != pool.loaded.record || record.serial == 0 {
            record.serial = record.serial.saturating_add(1);
        }
        if let Some(until) = pool.settle.until() {
            alarm.set(until);
        }
        Self {
            pool,
            survey,
            record,
            failure,
            holds,
            refusal,
        }
    }

    fn decide(
        &self,
        cluster: &Cluster,
        candidates: &[Candidate],
        control_plane: &mut ControlPlaneBudget,
        most_writes: usize,
        alarm: &mut Alarm,
    ) -> PoolDecision {
        let stop = Stop::find(cluster, self.pool, &self.record, &self.holds);
        let at_once = self.at_once(control_plane);
        let rules = self.rules(at_once, cluster.now, alarm);
        let rules_if_running = rules.as_ref().filter(|_| stop.is_none());

        let moves = self.schedule(candidates, rules_if_running, control_plane, most_writes);
        let findings = Findings {
            pool: self.pool,
            record: &self.record,
            survey: &self.survey,
            candidates,
            holds: &self.holds,
            failure: self.failure.as_ref(),
            stop: stop.as_ref(),
            rules: rules.as_ref(),
            moves: &moves,
            budget: self.budget(),
        };
        let status = findings.status(alarm);

        let mut writes = moves.writes;
        // A restart must forget nothing that a node was started on, such as who the canaries are.
        let stored = &self.pool.loaded.record;
        if stored.serial == 0 || !stored.directs_nodes_like(&self.record) {
            writes.retain(|write| write.action == Action::Admit);
        }
        PoolDecision {
            record: self.record.clone(),
            writes,
            status,
            gate_query: rules_if_running.and_then(|rules| self.gate_query(rules, candidates)),
            at_once,
            refusal: self.refusal.clone(),
            unknown_configs: self.holds.unknown_configs.clone(),
            missing_control_plane: self.holds.missing_control_plane,
        }
    }

    /// `None` until a rollout to the target has begun.
    fn rules(&self, at_once: usize, now: Timestamp, alarm: &mut Alarm) -> Option<Rules<'_>> {
        let rollout = self
            .record
            .rollout
            .as_ref()
            .filter(|rollout| rollout.target == self.record.target)?;
        let closed_window = Rules::closed_window(self.pool, rollout, now);
        if let Some(opening) = closed_window
            .as_ref()
            .and_then(|closed_window| closed_window.until)
        {
            alarm.set(opening);
        }
        let query = GateQuery::new(self.pool, rollout, &self.survey);
        Some(Rules {
            rollout,
            is_halted: self.failure.is_some(),
            control_plane_has_shrunk: self.holds.missing_control_plane > 0,
            can_prove_target: self.can_prove_target(at_once),
            closed_window,
            gates: Gates::of(self.pool, &query, now),
        })
    }

    /// Whether some node that is well can take the target, and the budget has room for it.
    fn can_prove_target(&self, at_once: usize) -> bool {
        let is_out_for_long =
            |group: &Group| group.health.is_long_unwell() || group.state.is_cordoned_by_others();
        let is_available =
            |group: &Group| !is_out_for_long(group) && !group.state.held && !group.state.leaving;
        self.survey.count(is_available) > 0 && self.survey.count(is_out_for_long) < at_once
    }

    /// `rules` is `None` while no node may start. Updates under way still finish then.
    fn schedule(
        &self,
        candidates: &[Candidate],
        rules: Option<&Rules>,
        control_plane: &mut ControlPlaneBudget,
        most_writes: usize,
    ) -> Moves {
        let mut scheduler = Scheduler::new(
            &self.survey,
            candidates,
            self.budget(),
            control_plane,
            most_writes,
        );
        if self.pool.settle == Settle::Settled {
            scheduler.admit_drains(&self.record, rules);
        }
        if let Some(rules) = rules {
            scheduler.start_nodes(rules);
        }
        if let Some(rollout) = &self.record.rollout {
            scheduler.mark_recovered(rollout);
        }
        if rules.is_some() {
            scheduler.update_taints(Some(&self.record.target));
        }
        scheduler.finish()
    }

    /// Gates are read only while a node has nothing else in its way.
    fn gate_query(&self, rules: &Rules, candidates: &[Candidate]) -> Option<GateQuery> {
        let waits_at_gates = |candidate: &Candidate| {
            let Some(priority) = candidate
                .priority
                .filter(|priority| rules.waits_for_gates(*priority))
            else {
                return false;
            };
            let obstacle = rules.obstacle(
                candidate.group.state,
                priority,
                candidate.has_canary(rules.rollout),
            );
            matches!(obstacle, None | Some(Obstacle::Gates))
        };
        candidates
            .iter()
            .any(waits_at_gates)
            .then(|| GateQuery::new(self.pool, rules.rollout, &self.survey))
    }

    fn budget(&self) -> usize {
        let nodes = self
            .survey
            .fleet
            .count(self.pool.name, NodeState::is_counted);
        self.pool
            .spec
            .budget
            .as_ref()
            .map_or(LEAST_BUDGET, |budget| budget.of(nodes))
    }

    fn at_once(&self, control_plane: &ControlPlaneBudget) -> usize {
        let has_nodes = self.survey.count(|_| true) > 0;
        let has_others = self.survey.count(|group| !group.state.control_plane) > 0;
        if has_nodes && !has_others {
            self.budget().min(control_plane.limit())
        } else {
            self.budget()
        }
    }
}
