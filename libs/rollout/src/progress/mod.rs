//! Follows the rollout under way: what became of its nodes, whether it has failed, and its next phase.

pub(crate) mod canary;
mod completion;
pub(crate) mod failure;
pub(crate) mod holds;

use std::collections::BTreeMap;

use jiff::Timestamp;

use self::failure::{Evidence, Failure};
use crate::cluster::{Alarm, whole_second};
use crate::gates::Gates;
use crate::moves::Priorities;
use crate::survey::Survey;
use crate::{Cause, GateQuery, Phase, Pool, Record, Rejecter, RenderedConfigs, Rollout};

/// The most hurt nodes that a record names. After a restart, any others count as serving for `nodeTimeout`.
const HURT_KEPT: usize = 100;

/// The steps that bring a record's rollout up to date.
pub(crate) struct Tracker<'a> {
    pub(crate) pool: &'a Pool<'a>,
    pub(crate) survey: &'a Survey<'a>,
    pub(crate) configs: &'a dyn RenderedConfigs,
    pub(crate) now: Timestamp,
}

impl Tracker<'_> {
    /// Updates the record, and returns the failure that halts the rollout, if there is one.
    ///
    /// A failure that the policy rolls back leaves the rollout's target rejected.
    pub(crate) fn follow(&self, record: &mut Record, alarm: &mut Alarm) -> Option<Failure> {
        let mut rollout = record.rollout.clone()?;
        if rollout.started == Timestamp::UNIX_EPOCH {
            rollout.started = whole_second(self.now);
        }
        rollout.setbacks = self.evidence(&rollout).setbacks();
        let failure = self.evidence(&rollout).failure(alarm);

        // A policy or a node that is missing for a moment must settle nothing for good.
        let has_invalid_policy = matches!(self.pool.policy, Some(Err(_)));
        let may_judge = !self.pool.settle.objects_may_be_missing() && !has_invalid_policy;
        if may_judge && rollout.phase != Phase::Complete && !record.is_rejected(&rollout.target) {
            self.confirm_fallback(record, &rollout);
            match &failure {
                Some(failure) => self.reject_if_policy_says(record, &rollout, failure),
                None => self.advance(record, &mut rollout, alarm),
            }
        }
        self.lift_waivers(&mut rollout);
        record.rollout = Some(rollout);
        failure
    }

    /// Stores which nodes have not been well since their update, for the next controller.
    pub(crate) fn note_hurt_nodes(&self, record: &mut Record) {
        if self.pool.settle.objects_may_be_missing() {
            return;
        }
        let mut hurt = BTreeMap::new();
        for group in self.survey.managed() {
            // A drained node shows that by itself, and every reboot would change the record.
            if let Some(since) = group.health.unwell_since()
                && group.health.is_hurt()
                && !group.state.is_drained_by_us()
                && hurt.len() < HURT_KEPT
            {
                hurt.extend(group.names().map(|name| (name.to_owned(), since)));
            }
        }
        record.hurt = hurt;
    }

    fn evidence<'a>(&'a self, rollout: &'a Rollout) -> Evidence<'a> {
        Evidence {
            survey: self.survey,
            rollout,
            policy: self.pool.valid_policy(),
        }
    }

    fn confirm_fallback(&self, record: &mut Record, rollout: &Rollout) {
        if let Some(fallback) = record.fallback.clone()
            && completion::all_nodes_have(
                self.survey,
                rollout,
                &fallback,
                self.configs.is_empty(&fallback),
            )
        {
            record.add_to_history(&fallback, Some(whole_second(self.now)));
        }
    }

    fn reject_if_policy_says(&self, record: &mut Record, rollout: &Rollout, failure: &Failure) {
        let rolls_back = self
            .pool
            .valid_policy()
            .is_some_and(|policy| policy.rolls_back);
        let way_back = record.last_good_before(&rollout.target);
        let can_go_back = way_back.is_some_and(|good| self.pool.can_run(good, self.configs));
        if rolls_back && can_go_back && rollout.cause == Cause::Change {
            record.reject(&rollout.target, Rejecter::Policy, &failure.to_string());
        }
    }

    fn advance(&self, record: &mut Record, rollout: &mut Rollout, alarm: &mut Alarm) {
        let canaries = self
            .pool
            .valid_policy()
            .and_then(|policy| policy.canaries.as_ref());
        rollout.phase = match canaries {
            _ if matches!(rollout.phase, Phase::Soaked { .. }) => rollout.phase.clone(),
            Some(canaries) if rollout.cause == Cause::Change => {
                let priorities = Priorities {
                    pool: self.pool.name,
                    record,
                    rollout,
                };
                canary::Trial {
                    survey: self.survey,
                    priorities,
                    canaries,
                    now: self.now,
                }
                .next_phase(alarm)
            }
            _ => Phase::Rolling,
        };
        if !rollout.phase.is_trial() && completion::has_reached_all(self.survey, rollout) {
            rollout.phase = Phase::Complete;
            rollout.setbacks.clear();
            record.add_to_history(&rollout.target, Some(whole_second(self.now)));
        }
    }

    /// A gate that has been open since the rollout began was not closed by the config that is being left.
    fn lift_waivers(&self, rollout: &mut Rollout) {
        let is_past_canaries = rollout.cause == Cause::Change && !rollout.phase.is_trial();
        let may_judge = !self.pool.settle.objects_may_be_missing();
        if is_past_canaries && may_judge {
            rollout.waived_gates.clear();
        }
        let query = GateQuery::new(self.pool, rollout, self.survey);
        if let Gates::Read { closed } = Gates::of(self.pool, &query, self.now) {
            rollout
                .waived_gates
                .retain(|gate| closed.contains_key(gate));
        }
    }
}
