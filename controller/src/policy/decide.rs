//! From a policy, its record, the pool's nodes and the time, to who may start.

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use mco_common::{counted, listing};
use mco_crds::names::condition::RENDER_BLOCKED;
use mco_crds::{Rollback, RolloutPolicyStatus, RolloutRecord};
use mco_render::pool::{Policy, Progress};

use super::Rules;
use super::gates::{Moment, Reading};
use crate::observe::{Fleet, Pool, Seat, Situation};
use crate::rollout::decide::{Claim, Permit, claim, is_down};

/// `status.state`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum State {
    Done,
    Updating,
    Canary,
    RollingBack,
    RolledBack,
    Soaking,
    NoCanary,
    OutsideWindow,
    Frozen,
    GateClosed,
    Paused,
    Held,
    Blocked,
    Halted,
    InvalidPolicy,
}

impl State {
    /// Whether nodes are left, and none is to start.
    pub(crate) fn is_waiting(self) -> bool {
        !matches!(
            self,
            Self::Done | Self::Updating | Self::Canary | Self::RollingBack | Self::RolledBack
        )
    }

    pub(crate) fn is_degraded(self) -> bool {
        matches!(self, Self::Halted | Self::InvalidPolicy)
    }
}

pub(crate) struct Facts<'a> {
    pub(crate) name: &'a str,
    pub(crate) rules: &'a Rules,
    pub(crate) pool: &'a Pool,
    pub(crate) fleet: &'a Fleet,
    pub(crate) reading: Option<&'a Reading>,
    /// Whether the record's last good config is there to go back to.
    pub(crate) can_go_back: bool,
    pub(crate) now: Timestamp,
}

#[derive(Debug)]
pub(crate) struct Ruling {
    pub(crate) state: State,
    pub(crate) status: RolloutPolicyStatus,
    /// It rests only on the stored record, so a restart forgets no canary that has started.
    pub(crate) permit: Permit,
    /// To be written on the pool.
    pub(crate) rollback: Option<Rollback>,
    /// Set while the gates matter.
    pub(crate) gates_due: Option<Moment>,
    /// When the ruling may change with nothing but the time.
    pub(crate) expires: Option<Timestamp>,
}

impl Ruling {
    fn say(mut self, state: State, message: impl Into<String>) -> Self {
        (self.state, self.status.state, self.status.message) =
            (state, format!("{state:?}"), message.into());
        self
    }

    fn until(mut self, time: Option<Timestamp>) -> Self {
        self.status.until = time.map(Time);
        self.expires = self.expires.into_iter().chain(time).min();
        self
    }
}

impl Facts<'_> {
    pub(crate) fn decide(&self) -> Ruling {
        let mut ruling = Ruling {
            state: State::Done,
            status: RolloutPolicyStatus::default(),
            permit: Permit::NOBODY,
            rollback: None,
            gates_due: None,
            expires: None,
        };
        ruling.status.observed_generation = self.rules.metadata.generation.unwrap_or_default();
        ruling.status.rollout = self.record();
        let policy = match &self.rules.policy {
            Err(fault) => {
                return ruling.say(
                    State::InvalidPolicy,
                    format!("RolloutPolicy {}: {fault}", self.name),
                );
            }
            Ok(_) if self.target().is_empty() => {
                return ruling.say(State::Blocked, "The pool has no target yet");
            }
            Ok(policy) => policy,
        };

        let record = &mut ruling.status.rollout;
        let goes_back =
            !record.finished && (record.last_good == record.target || self.rolled_back().is_some());
        record.soaked |= goes_back;
        let (failure, deadline) = self.failure(policy, record);
        ruling.expires = deadline;
        if let Some(failure) = failure {
            return self.halt(ruling, policy, goes_back, &failure);
        }
        let soak_ends = self.advance_canaries(policy, record);
        record.finished |= (record.soaked || policy.canaries.is_none()) && self.is_through();
        record.soaked |= record.finished;
        ruling.permit = self.permit(policy, record);
        self.pace(ruling, policy, goes_back, soak_ends)
    }

    pub(super) fn target(&self) -> &str {
        &self.pool.spec.target.name
    }

    fn rolled_back(&self) -> Option<&Rollback> {
        self.pool
            .rollback
            .as_ref()
            .filter(|rollback| rollback.to == self.target())
    }

    fn count(&self, pick: impl Fn(&Situation) -> bool) -> usize {
        self.fleet.count(self.name, |node| {
            node.seat == Seat::Member && node.is_counted() && pick(node)
        })
    }

    pub(super) fn claim(&self, node: &Situation) -> Option<Claim> {
        claim(
            node,
            self.target(),
            self.rolled_back().map(|rollback| &*rollback.from),
        )
    }

    pub(super) fn has_arrived(&self, node: &Situation) -> bool {
        *node.desired == *self.target() && node.progress == Progress::Done
    }

    /// The stored record, or a new one for a new target.
    fn record(&self) -> RolloutRecord {
        let stored = &self.rules.status.rollout;
        if stored.target == self.target() {
            return stored.clone();
        }
        let mut record = RolloutRecord::default();
        record.target = self.target().into();
        record.started = Some(Time(whole_second(self.now)));
        let of_pool = &self.pool.status.configuration.name;
        record.last_good = match () {
            () if stored.finished => stored.target.clone(),
            () if !stored.target.is_empty() => stored.last_good.clone(),
            () if *of_pool != record.target => of_pool.clone(),
            () => String::new(),
        };
        // A policy that is new to a pool does not soak what the pool already runs.
        record.finished = stored.target.is_empty()
            && *of_pool == record.target
            && self.count(|it| self.has_arrived(it)) > 0;
        record
    }

    /// Whether every node that can be updated has been. One that an administrator keeps back does not keep the
    /// rollout open, or a failure weeks later would roll it back.
    fn is_through(&self) -> bool {
        let is_open = |node: &Situation| match node.progress {
            Progress::Updating => true,
            _ if *node.desired == *self.target() => !node.ready,
            _ => node.pending.is_some() || self.claim(node).is_some(),
        };
        self.count(is_open) == 0 && self.count(|node| self.has_arrived(node)) > 0
    }

    fn halt(&self, mut ruling: Ruling, policy: &Policy, goes_back: bool, failure: &str) -> Ruling {
        let RolloutRecord {
            target,
            last_good,
            finished,
            ..
        } = &ruling.status.rollout;
        let is_recorded = self.rules.status.rollout.target == *target;
        if policy.rolls_back
            && !finished
            && !goes_back
            && self.pool.rollback.is_none()
            && (self.can_go_back || !is_recorded)
        {
            let rollback = Rollback {
                from: target.clone(),
                to: last_good.clone(),
                reason: failure.into(),
            };
            ruling.rollback = is_recorded.then_some(rollback);
            return ruling.say(
                State::RollingBack,
                format!("Rolling back, because {failure}"),
            );
        }
        if goes_back {
            ruling.permit.most = Some(Claim::Retry);
        }
        let remedy = if goes_back || *finished {
            "Mend the node"
        } else {
            "Mend the node, or undo the change"
        };
        ruling.say(
            State::Halted,
            format!("No further node starts, because {failure}. {remedy}"),
        )
    }

    fn permit(&self, policy: &Policy, record: &RolloutRecord) -> Permit {
        let stored = &self.rules.status.rollout;
        let only = (policy.canaries.is_some() && !stored.soaked).then(|| {
            record
                .canaries
                .iter()
                .filter(|name| stored.canaries.contains(name))
                .cloned()
                .collect()
        });
        Permit {
            only,
            most: (stored.target == record.target).then_some(Claim::Fresh),
        }
    }

    /// Narrows the permit by the windows and the gates, and says what is waited for.
    fn pace(
        &self,
        mut ruling: Ruling,
        policy: &Policy,
        goes_back: bool,
        soak_ends: Option<Timestamp>,
    ) -> Ruling {
        let record = &ruling.status.rollout;
        let is_canary_phase = policy.canaries.is_some() && !record.soaked;
        let canaries = listing(&record.canaries, record.canaries.len(), ", ");
        let is_next =
            |node: &Situation| *node.desired != *self.target() && self.claim(node).is_some();
        let are_nodes_next = match is_canary_phase {
            true => record.canaries.iter().any(|name| {
                self.fleet
                    .member(self.name, name)
                    .is_some_and(|(_, it)| is_next(&it))
            }),
            false => self.count(is_next) > 0,
        };
        // What is down already, or is on its way, loses nothing by being turned round. Nor does undoing a failure wait.
        let exempt = Some(if goes_back {
            Claim::Retry
        } else {
            Claim::Redirect
        });
        let shut = policy.schedule.shut(self.now).filter(|_| !goes_back);
        let moment = self.moment();
        let reading = self
            .reading
            .filter(|reading| reading.counts_for(&moment, self.now));
        if shut.is_some()
            || !policy.gates.is_empty() && reading.is_none_or(|reading| reading.closed.is_some())
        {
            ruling.permit.most = ruling.permit.most.min(exempt);
        }

        let left = self.count(|node| !self.has_arrived(node));
        if left > 0 && self.pool.spec.paused {
            return ruling.say(
                State::Paused,
                "The pool is paused; `kubectl mco resume` lets it go on",
            );
        } else if let Some(ends) = soak_ends {
            let message = format!(
                "The canaries must stay healthy until {}: {canaries}",
                policy.schedule.show(ends)
            );
            return ruling.say(State::Soaking, message).until(Some(ends));
        } else if let Some(shut) = shut.filter(|_| are_nodes_next) {
            let until = shut
                .until
                .map_or("further notice".into(), |time| policy.schedule.show(time));
            return match shut.freeze.as_deref() {
                None => ruling.say(
                    State::OutsideWindow,
                    format!("Waiting for the next window, until {until}"),
                ),
                Some("") => ruling.say(
                    State::Frozen,
                    format!("Frozen; no node starts until {until}"),
                ),
                Some(reason) => ruling.say(
                    State::Frozen,
                    format!("Frozen ({reason:.200}); no node starts until {until}"),
                ),
            }
            .until(shut.until);
        }
        if are_nodes_next && !policy.gates.is_empty() {
            ruling.gates_due = Some(moment);
            if let Some(why) = reading.and_then(|reading| reading.closed.as_ref()) {
                return ruling.say(State::GateClosed, why);
            }
        }
        self.describe(
            ruling,
            left,
            goes_back,
            is_canary_phase.then_some(&canaries),
        )
    }

    fn describe(
        &self,
        ruling: Ruling,
        left: usize,
        goes_back: bool,
        canaries: Option<&str>,
    ) -> Ruling {
        let target = self.target();
        let (moving, held) = (
            self.count(|it| it.progress == Progress::Updating),
            self.count(|it| it.held && !self.has_arrived(it)),
        );
        let (down, budget) = (
            self.count(|it| is_down(it, Some(target))),
            self.pool
                .spec
                .budget
                .as_ref()
                .map(|it| it.of(self.count(|_| true))),
        );
        let is_stuck = moving == 0
            && (self.count(|it| self.claim(it).is_some()) == 0
                || budget.is_ok_and(|budget| down >= budget));
        let gate = self
            .pool
            .status
            .conditions
            .holding(RENDER_BLOCKED)
            .filter(|_| !goes_back && moving == 0);
        match (canaries, self.rolled_back()) {
            (Some(""), _) if left == 0 => ruling.say(
                State::Done,
                format!("No node is left to update to {target}"),
            ),
            (None, Some(Rollback { from, reason, .. })) if left == 0 => ruling.say(
                State::RolledBack,
                format!("{from} was rolled back: {reason}"),
            ),
            (None, None) if left == 0 => ruling.say(State::Done, format!("All nodes run {target}")),
            _ if let Some(gate) = gate => ruling.say(State::Blocked, &gate.message),
            _ if left > 0 && held == left => ruling.say(
                State::Held,
                format!(
                    "{} with the label mco-rs.dev/hold; remove it to go on",
                    counted(held, "node")
                ),
            ),
            (Some(""), _) => ruling.say(
                State::NoCanary,
                "No node that can be updated matches spec.canary.selector; label one, or mend it",
            ),
            _ if is_stuck => {
                let message = "Waiting for nodes that are cordoned, unready or drifted; `kubectl mco status` names them";
                ruling.say(State::Blocked, message)
            }
            (Some(names), _) => ruling.say(
                State::Canary,
                format!("Waiting for the canaries to run {target} and be healthy: {names}"),
            ),
            (None, _) if goes_back => ruling.say(
                State::RollingBack,
                format!("Nodes are going back to {target}"),
            ),
            (None, _) => ruling.say(State::Updating, format!("Nodes are updating to {target}")),
        }
    }

    fn moment(&self) -> Moment {
        Moment {
            policy: (
                self.rules.metadata.uid.clone(),
                self.rules.metadata.generation,
            ),
            target: self.target().into(),
            arrived: self.count(|node| self.has_arrived(node)),
            healthy: self.count(|node| node.progress == Progress::Done && node.is_healthy()),
        }
    }
}

/// What is written must equal what is read back. It rounds up, so that no soak is cut short.
pub(super) fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second() + i64::from(time.subsec_nanosecond() > 0))
        .unwrap_or(time)
}
