//! What a pool is doing, or what it waits for.

mod state;
mod stuck;

use mco_crds::parsed::{Policy, Progress, Shut};
use mco_crds::text::listing;

pub use self::state::{State, Status};
use crate::cluster::{Alarm, after};
use crate::moves::{Candidate, Moves, Obstacle, Priority, Rules, Stop};
use crate::progress::canary::soak_end;
use crate::progress::failure::{Failure, is_waiting_for_us};
use crate::progress::holds::Holds;
use crate::survey::Survey;
use crate::{Cause, Phase, Pool, Record, Rollout};

/// All that a decision has found out about one pool.
pub(crate) struct Findings<'a> {
    pub(crate) pool: &'a Pool<'a>,
    pub(crate) record: &'a Record,
    pub(crate) survey: &'a Survey<'a>,
    pub(crate) candidates: &'a [Candidate<'a>],
    pub(crate) holds: &'a Holds,
    pub(crate) failure: Option<&'a Failure>,
    pub(crate) stop: Option<&'a Stop>,
    /// `None` until a rollout to the target has begun.
    pub(crate) rules: Option<&'a Rules<'a>>,
    pub(crate) moves: &'a Moves,
    pub(crate) budget: usize,
}

impl Findings<'_> {
    /// The first of these that applies: a fault, a hold, the end, a wait that was asked for, and any other.
    pub(crate) fn status(&self, alarm: &mut Alarm) -> Status {
        if let Some(status) = self.fault().or_else(|| self.hold()) {
            return status;
        }
        let Some(rules) = self.rules else {
            return self.before_the_rollout();
        };
        if let Some(failure) = self.failure {
            return self.halted(rules.rollout, failure);
        }
        let nodes_left = self
            .survey
            .count(|group| !group.state.runs(&self.record.target));
        let is_over = rules.rollout.phase == Phase::Complete || self.survey.count(|_| true) == 0;
        if nodes_left == 0 && is_over {
            return self.finished();
        }
        if nodes_left > 0 && self.stop == Some(&Stop::Paused) {
            return self.stopped(&Stop::Paused);
        }
        if let Some(status) = self.asked_for_wait(rules) {
            return status;
        }
        if self.moves.going > 0 || self.is_any_node_moving(rules.rollout, alarm) {
            return self.moving(rules.rollout);
        }
        match self.stop {
            Some(Stop::Settling | Stop::NotRendered)
                if nodes_left > 0 && !self.has_next_node(rules) =>
            {
                self.stuck(rules)
            }
            Some(stop) if nodes_left > 0 => self.stopped(stop),
            Some(_) if self.pool.settle.objects_may_be_missing() => self.stopped(&Stop::Settling),
            // The gates are about to be read, which takes a moment and is no wait.
            None if self
                .next_obstacle(rules)
                .is_some_and(|(obstacle, _)| obstacle == Obstacle::Gates) =>
            {
                self.moving(rules.rollout)
            }
            _ => self.stuck(rules),
        }
    }

    fn fault(&self) -> Option<Status> {
        match self.stop? {
            stop @ (Stop::InvalidPolicy(_) | Stop::InvalidSpec(_)) => Some(self.stopped(stop)),
            Stop::NoWayBack if self.failure.is_none() => Some(self.stopped(&Stop::NoWayBack)),
            _ => None,
        }
    }

    fn hold(&self) -> Option<Status> {
        let pool = self.pool.name;
        if !self.holds.unknown_configs.is_empty() {
            return Some(self.stopped(&Stop::UnknownConfigs));
        }
        if self.holds.missing_control_plane == 0 {
            return None;
        }
        let had = self.record.control_plane_size;
        let has = had - self.holds.missing_control_plane;
        let message = format!(
            "The control plane has had {had} Nodes and now has {has}, so the missing ones count as down. \
             Replace them, or if they have left etcd for good, run `kubectl mco accept {pool}`"
        );
        Some(Status::new(State::ControlPlaneShrunk, message))
    }

    fn before_the_rollout(&self) -> Status {
        if self.record.target.is_empty() {
            return Status::new(State::Blocked, "The pool has no target yet");
        }
        if self
            .survey
            .count(|group| !group.state.runs(&self.record.target))
            == 0
        {
            return self.finished();
        }
        self.stopped(self.stop.unwrap_or(&Stop::Settling))
    }

    fn stopped(&self, stop: &Stop) -> Status {
        let pool = self.pool.name;
        let target = &self.record.target;
        match stop {
            Stop::InvalidPolicy(fault) => Status::new(
                State::InvalidPolicy,
                format!("RolloutPolicy {pool}: {fault}"),
            ),
            Stop::InvalidSpec(fault) => Status::new(
                State::Blocked,
                format!("MachineConfigPool {pool} is held: {fault}"),
            ),
            Stop::UnknownConfigs => {
                let configs = &self.holds.unknown_configs;
                let names = listing(configs, configs.len(), ", ");
                let nodes = self.names(|group| configs.contains(&*group.state.current));
                let message = format!(
                    "Nodes run {names}, which the cluster lacks and the pool's MachineConfigs do not render to, so \
                     an update would take its files off them: {nodes}. Apply the MachineConfigs that it was made \
                     from, or run `kubectl mco accept {pool}`"
                );
                Status::new(State::UnknownConfig, message)
            }
            Stop::Paused => Status::new(
                State::Paused,
                "The pool is paused; `kubectl mco resume` lets it go on",
            ),
            Stop::NoWayBack => {
                let message = format!(
                    "{target} was rejected, and the config to go back to is none of the pool's rendered configs. \
                     Run `kubectl mco rollback {pool} --to CONFIG`, or `kubectl mco retry {pool}`"
                );
                Status::new(State::Blocked, message)
            }
            Stop::TargetMissing => {
                let message =
                    format!("The target {target} does not exist; mend the pool's MachineConfigs");
                Status::new(State::Blocked, message)
            }
            Stop::VersionGate(message) => Status::new(State::Blocked, message),
            Stop::NotRendered => Status::new(
                State::Settling,
                "Waiting for the pool's MachineConfigs to be rendered",
            ),
            Stop::Settling => Status::new(
                State::Settling,
                "Waiting for the pool's inputs to be quiet for the settle time",
            ),
        }
    }

    fn halted(&self, rollout: &Rollout, failure: &Failure) -> Status {
        let pool = self.pool.name;
        let can_be_undone = rollout.cause == Cause::Change && rollout.phase != Phase::Complete;
        let remedy = match failure {
            Failure::Vanished { .. } if rollout.cause == Cause::Rollback => {
                format!("To go on, run `kubectl mco rollback {pool}` again")
            }
            Failure::Vanished { .. } => {
                format!("Undo the change, or run `kubectl mco retry {pool}`")
            }
            _ if can_be_undone => "Mend the node, or undo the change".to_owned(),
            _ => "Mend the node".to_owned(),
        };
        let mut message = format!("No further node starts, because {failure}. {remedy}");

        let should_roll_back = can_be_undone
            && self
                .pool
                .valid_policy()
                .is_some_and(|policy| policy.rolls_back);
        if should_roll_back && !self.pool.settle.objects_may_be_missing() {
            match self.record.last_good_before(&rollout.target) {
                Some(good) => {
                    message += &format!(". It cannot be rolled back, since {good} no longer exists")
                }
                None => {
                    message += ". It cannot be rolled back, since no earlier config has run on the pool's nodes"
                }
            }
        }
        Status::new(State::Halted, message)
    }

    fn finished(&self) -> Status {
        let target = &self.record.target;
        match self.record.active_rollback() {
            Some(rollback) => Status::new(
                State::RolledBack,
                format!("{} was rolled back: {}", rollback.from, rollback.reason),
            ),
            None if self.survey.count(|_| true) == 0 => Status::new(
                State::Done,
                format!("No node is left to update to {target}"),
            ),
            None => Status::new(State::Done, format!("All nodes run {target}")),
        }
    }

    /// A soak, a window or a gate.
    fn asked_for_wait(&self, rules: &Rules) -> Option<Status> {
        let policy = self.pool.valid_policy()?;
        if let (Phase::Soaking { canaries, since }, Some(asked)) =
            (&rules.rollout.phase, &policy.canaries)
        {
            let end = soak_end(*since, asked);
            let names = listing(canaries, canaries.len(), ", ");
            let message = format!(
                "The canaries must stay healthy until {}: {names}",
                policy.schedule.show(end)
            );
            return Some(Status {
                until: Some(end),
                ..Status::new(State::Soaking, message)
            });
        }
        match self.next_obstacle(rules)? {
            (Obstacle::Window, _) => rules
                .closed_window
                .as_ref()
                .map(|shut| outside_window(policy, shut)),
            (Obstacle::Gates, priority) => {
                let closed = rules.closed_gates(priority);
                (!closed.is_empty()).then(|| Status::new(State::GateClosed, closed.join(". ")))
            }
            _ => None,
        }
    }

    /// The obstacle that the nodes at the head of the queue have got furthest to, with their priority.
    fn next_obstacle(&self, rules: &Rules) -> Option<(Obstacle, Priority)> {
        let mut furthest = None;
        for candidate in self.candidates {
            let Some(priority) = candidate.priority else {
                continue;
            };
            let obstacle = rules.obstacle(
                candidate.group.state,
                priority,
                candidate.has_canary(rules.rollout),
            );
            furthest = furthest.max(obstacle.map(|obstacle| (obstacle, priority)));
        }
        furthest
    }

    fn has_next_node(&self, rules: &Rules) -> bool {
        let wants_turn = self
            .candidates
            .iter()
            .any(|candidate| candidate.priority.is_some());
        let awaits_admission = self.survey.count(|group| group.state.awaits_admission()) > 0;
        wants_turn || awaits_admission || rules.rollout.phase != Phase::Complete
    }

    /// Whether some node is in an update that has not outlasted `nodeTimeout`.
    fn is_any_node_moving(&self, rollout: &Rollout, alarm: &mut Alarm) -> bool {
        for group in self.survey.managed() {
            if group.state.progress != Progress::Updating || group.state.awaits_admission() {
                continue;
            }
            for node in group
                .names()
                .filter_map(|name| self.survey.fleet.node(name))
            {
                let deadline = after(
                    node.started.unwrap_or(rollout.started),
                    self.survey.node_timeout,
                );
                if group.state.is_starting()
                    || is_waiting_for_us(node)
                    || !alarm.has_passed(deadline)
                {
                    return true;
                }
            }
        }
        false
    }

    fn moving(&self, rollout: &Rollout) -> Status {
        let target = &rollout.target;
        let canaries = rollout.phase.canaries();
        if rollout.phase.is_trial() && !canaries.is_empty() {
            let names = listing(canaries, canaries.len(), ", ");
            Status::new(
                State::Canary,
                format!("Waiting for the canaries to run {target} and be healthy: {names}"),
            )
        } else if rollout.cause != Cause::Change {
            Status::new(
                State::RollingBack,
                format!("Nodes are going back to {target}"),
            )
        } else {
            Status::new(State::Updating, format!("Nodes are updating to {target}"))
        }
    }
}

fn outside_window(policy: &Policy, shut: &Shut) -> Status {
    let until = match shut.until {
        Some(time) => policy.schedule.show(time),
        None => "further notice".to_owned(),
    };
    let status = match shut.freeze.as_deref() {
        None => Status::new(
            State::OutsideWindow,
            format!("Waiting for the next window, until {until}"),
        ),
        Some("") => Status::new(
            State::Frozen,
            format!("Frozen; no node starts until {until}"),
        ),
        Some(reason) => Status::new(
            State::Frozen,
            format!("Frozen ({reason:.200}); no node starts until {until}"),
        ),
    };
    Status {
        until: shut.until,
        ..status
    }
}
