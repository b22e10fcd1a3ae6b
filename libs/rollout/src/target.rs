//! Which config a pool is to run, and when a new rollout begins.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mco_crds::Rollback;

use crate::cluster::whole_second;
use crate::progress::holds::largest_odd;
use crate::survey::Survey;
use crate::{
    Cause, Phase, Pool, Record, Rejecter, RenderedConfigs, Rendering, Request, Rollout, Settle,
};

/// The steps that change a record's target, in the order in which a decision takes them.
pub(crate) struct Targeting<'a> {
    pub(crate) pool: &'a Pool<'a>,
    pub(crate) survey: &'a Survey<'a>,
    pub(crate) configs: &'a dyn RenderedConfigs,
    pub(crate) now: Timestamp,
}

impl Targeting<'_> {
    /// Carries out what an administrator has asked for. Returns why not, if it cannot be done.
    pub(crate) fn apply_request(&self, record: &mut Record) -> Option<String> {
        match &self.pool.loaded.request {
            None => {}
            Some(Request::Rollback(rollback)) if !self.pool.can_run(&rollback.to, self.configs) => {
                return Some(format!(
                    "It cannot go back to {:?}, which is none of its rendered configs; choose one from `kubectl mco history {}`",
                    &rollback.to[..rollback.to.floor_char_boundary(300)],
                    self.pool.name
                ));
            }
            Some(Request::Rollback(rollback)) => self.roll_back(record, rollback),
            Some(Request::Retry { config }) => self.retry(record, config),
            Some(Request::Accept {
                configs,
                control_plane_nodes,
            }) => {
                record.accepted.extend(configs.iter().cloned());
                record.control_plane_size = record
                    .control_plane_size
                    .min(largest_odd(*control_plane_nodes));
            }
            Some(Request::SetTarget(config)) => {
                let is_gate_closed = matches!(self.pool.rendering, Rendering::GateClosed { .. });
                if is_gate_closed && self.pool.can_run(config, self.configs) {
                    record.manual_target = Some(config.clone());
                    self.note_rendering(record);
                }
            }
        }
        None
    }

    fn roll_back(&self, record: &mut Record, asked: &Rollback) {
        // The pool may be running a config other than the rendered one, as on a second rollback.
        let leaving = record
            .rollout
            .as_ref()
            .map(|rollout| rollout.target.clone());
        for config in leaving.iter().chain([&asked.from]) {
            record.reject(config, Rejecter::Administrator, &asked.reason);
        }
        record.clear_rejection(&asked.to);
        if record.is_rejected(&record.wanted) {
            record.rollback = Some(Rollback {
                from: record.wanted.clone(),
                ..asked.clone()
            });
        }
        // The pool may be on its way there already, sent by its policy or by an undone change. Asking makes
        // that a rollback of the administrator's, which no window or closed gate holds.
        if let Some(rollout) = &mut record.rollout
            && rollout.target == asked.to
        {
            rollout.waived_gates = self.gate_names();
            self.forgive_vanished_nodes(rollout);
            if rollout.cause == Cause::Change {
                rollout.cause = Cause::Revert;
            }
        }
    }

    fn retry(&self, record: &mut Record, config: &str) {
        if record.is_rejected(config) {
            record.clear_rejection(config);
            // It has to prove itself again, with canaries and in a window.
            record.history.retain(|entry| entry.config != config);
            record.rollback.take_if(|rollback| rollback.from == config);
        }
        if let Some(rollout) = &mut record.rollout
            && rollout.target == config
        {
            self.forgive_vanished_nodes(rollout);
        }
    }

    /// Under a new number, the nodes that vanished are no longer held against a rollout.
    fn forgive_vanished_nodes(&self, rollout: &mut Rollout) {
        if !rollout.vanished().is_empty() {
            rollout.id = self.next_id();
            rollout.setbacks.clear();
        }
    }

    /// Takes in what the pool's MachineConfigs ask for.
    pub(crate) fn note_rendering(&self, record: &mut Record) {
        match &self.pool.rendering {
            Rendering::Rendered(rendered) if self.pool.can_run(&rendered.config, self.configs) => {
                record.wanted = rendered.config.clone();
                record.rendered = Some(rendered.clone());
                record.manual_target = None;
            }
            Rendering::GateClosed { matching, .. } => {
                if let Some(wanted) = wanted_under_closed_gate(record, matching.as_deref()) {
                    record.wanted = wanted;
                }
            }
            _ => {}
        }
    }

    /// Remembers the names that ContainerRuntimeConfigs were given, and with them their order.
    pub(crate) fn note_runtime_configs(&self, record: &mut Record) {
        let Some(present) = self.pool.runtime_configs else {
            return;
        };
        // One that is missing keeps its name until the pool has settled without it.
        if self.pool.settle == Settle::Settled {
            record.runtime_configs.clear();
        }
        record.runtime_configs.extend(present.clone());
    }

    /// Sets the target: the wanted config, or the one to go back to if that has been rejected.
    pub(crate) fn choose_target(&self, record: &mut Record) {
        let rollback = rollback_from_wanted(record);
        let chosen = match &rollback {
            Some(rollback) => &rollback.to,
            None => &record.wanted,
        };
        if self.pool.can_run(chosen, self.configs) && !record.is_rejected(chosen) {
            record.target = chosen.clone();
        }
        // A rejected MachineConfig that is missing for a moment must not end its rollback.
        if self.pool.settle == Settle::Settled || record.rollback.is_none() {
            record.rollback = rollback;
        }
    }

    /// Begins a rollout to a new target, once the pool has settled. Returns whether it did.
    pub(crate) fn begin_rollout(&self, record: &mut Record) -> bool {
        if self.pool.settle != Settle::Settled || record.target.is_empty() {
            return false;
        }
        if let Some(rollout) = &mut record.rollout
            && rollout.target == record.target
        {
            // Undoing the change while the policy rolls it back makes that rollback the administrator's.
            if rollout.cause == Cause::Rollback && record.rollback.is_none() {
                rollout.cause = Cause::Revert;
                rollout.waived_gates = self.gate_names();
            }
            return false;
        }

        let cause = if record.rollback.is_some() {
            Cause::Rollback
        } else if record.last_good() == Some(&record.target) {
            Cause::Revert
        } else {
            Cause::Change
        };
        let waived_gates = if waives_gates(record, cause) {
            self.gate_names()
        } else {
            BTreeSet::new()
        };
        self.note_fallback(record);
        record.rollout = Some(Rollout {
            id: self.next_id(),
            target: record.target.clone(),
            cause,
            started: whole_second(self.now),
            phase: Phase::Rolling,
            setbacks: BTreeMap::new(),
            waived_gates,
        });
        record.trim_history();
        true
    }

    /// A pool's first nodes may come at the same moment as its first change, already running the target
    /// that is being left. That target is kept in mind, so that the change can still be rolled back.
    fn note_fallback(&self, record: &mut Record) {
        let Some(previous) = &record.rollout else {
            return;
        };
        if record.last_good().is_some() || record.is_rejected(&previous.target) {
            return;
        }
        let is_untried = self.survey.count(|group| previous.has_started(group.state)) == 0;
        let is_kept = record
            .fallback
            .as_ref()
            .is_some_and(|kept| self.configs.is_empty(kept));
        if self.configs.is_empty(&previous.target) || (is_untried && !is_kept) {
            record.fallback = Some(previous.target.clone());
        }
    }

    /// A number that no earlier rollout has had. Nodes may carry the marks of an earlier installation.
    fn next_id(&self) -> u64 {
        let stored = &self.pool.loaded.record;
        let previous = stored.rollout.as_ref().map_or(0, |rollout| rollout.id);
        let marks = self.survey.managed().map(|group| group.state.mark.rollout);
        let highest_mark = marks.max().unwrap_or(0);
        let highest = stored.serial.max(previous).max(highest_mark);
        highest.saturating_add(1)
    }

    fn gate_names(&self) -> BTreeSet<String> {
        let gates = self
            .pool
            .valid_policy()
            .into_iter()
            .flat_map(|policy| &policy.gates);
        gates.map(|(name, _)| name.clone()).collect()
    }
}

/// Nothing can be rendered, so the inputs can only ask for a config that exists. `None` changes nothing.
fn wanted_under_closed_gate(record: &Record, matching: Option<&str>) -> Option<String> {
    let rendered = &record.rendered.as_ref()?.config;
    match (matching, &record.manual_target) {
        (Some(earlier), _) if earlier != rendered => Some(earlier.to_owned()),
        (_, Some(named)) => Some(named.clone()),
        (Some(_), None) => Some(rendered.clone()),
        (None, None) if record.wanted == *rendered => None,
        // The inputs matched an earlier config and no longer do. The last settled choice stands.
        (None, None) => match &record.rollback {
            Some(rollback) => Some(rollback.from.clone()),
            None => Some(record.rollout.as_ref()?.target.clone()),
        },
    }
}

/// `None` unless the wanted config has been rejected and there is one to go back to.
fn rollback_from_wanted(record: &Record) -> Option<Rollback> {
    let rejection = record.rejection(&record.wanted)?;
    if let Some(known) = record.active_rollback()
        && !record.is_rejected(&known.to)
    {
        return Some(known.clone());
    }
    Some(Rollback {
        from: record.wanted.clone(),
        to: record.last_good()?.to_owned(),
        reason: rejection.reason.clone(),
    })
}

/// Whether somebody is taking nodes off a config that may itself have closed the gates.
fn waives_gates(record: &Record, cause: Cause) -> bool {
    match cause {
        Cause::Revert => true,
        Cause::Rollback => {
            let rejection = record.rejection(&record.wanted);
            rejection.is_some_and(|rejection| rejection.by == Rejecter::Administrator)
        }
        // A mended config may replace a bad one on its canaries, and on those alone.
        Cause::Change => record
            .rollout
            .as_ref()
            .is_some_and(|previous| previous.phase.is_trial()),
    }
}
