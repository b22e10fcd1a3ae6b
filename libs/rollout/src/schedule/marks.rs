//! The writes that disturb no workload: taints, notes, and the protection from autoscalers.

use mco_crds::parsed::ProtectionReason;

use super::scheduler::Scheduler;
use crate::fleet::{NodeState, PoolRelation};
use crate::record::{Record, Rollout};
use crate::writes::NodeAction;

impl Scheduler<'_> {
    /// Updates the mark of the nodes that were unhealthy before their turn, and are healthy again.
    pub(crate) fn mark_recovered(&mut self, rollout: &Rollout) {
        for group in self.nodes.in_rollouts() {
            let node = group.state;
            if rollout.has_started(node) && node.mark.was_unhealthy && node.healthy {
                self.write_to_group(group, &NodeAction::MarkRecovered);
            }
        }
    }

    /// Takes the tasks from the failed nodes for which one of them is no longer asked for. Any other
    /// cause that such a node still has gives it a new turn later.
    pub(crate) fn withdraw_tasks(&mut self) {
        for group in self.nodes.in_rollouts() {
            if group.state.duties.has_withdrawn_task {
                self.write_to_group(group, &NodeAction::WithdrawTasks);
            }
        }
    }

    /// Tells each daemon which updates to look for, if its pool is patched.
    pub(crate) fn update_patch_scopes(&mut self) {
        let scope = &self.nodes.fleet.duties_of(self.nodes.pool).patch_scope;
        for group in self.nodes.in_rollouts() {
            let duties = &group.state.duties;
            if duties.has_outdated_scope {
                let scope = scope.clone().filter(|_| duties.has_report);
                self.write_to_group(group, &NodeAction::SetPatchScope(scope));
            }
        }
    }

    /// Taints the nodes that have yet to be sent to the target, and lifts the taint from the rest.
    /// Without a target, it lifts the taint from all nodes.
    pub(crate) fn update_taints(&mut self, target: Option<&str>) {
        for group in &self.nodes.groups {
            let node = group.state;
            if node.relation != PoolRelation::Member {
                continue;
            }
            let waits_for_turn = match target {
                Some(target) => node.is_managed() && !node.is_new() && !node.desires(target),
                None => false,
            };
            if waits_for_turn && !node.tainted {
                self.write_to_group(group, &NodeAction::Taint);
            } else if !waits_for_turn && node.tainted {
                self.write_to_group(group, &NodeAction::Untaint);
            }
        }
    }

    /// Protects the canaries from autoscalers, and ends each protection that has lost its reason.
    /// The cordon and the uncordon see to the protection of a drained node, without further writes.
    pub(crate) fn update_protection(&mut self, record: &Record) {
        let mut canaries = self.started_canaries(record.rollout.as_ref());
        canaries.extend(self.started_canaries(record.round.as_ref()));
        for name in &canaries {
            if let Some(canary) = self.nodes.details(name)
                && canary.state.protection != Some(ProtectionReason::Canary)
            {
                let protect = NodeAction::Protect(Some(ProtectionReason::Canary));
                self.write_unless_busy(&canary.state, name, protect);
            }
        }

        for group in self.nodes.with_daemon() {
            let node = group.state;
            let reason = reason_apart_from_soak(node);
            if node.protection == reason {
                continue;
            }
            for name in group.names().filter(|name| !canaries.contains(name)) {
                self.write_unless_busy(node, name, NodeAction::Protect(reason));
            }
        }
    }

    /// The canaries that have been sent to the target, and that the rest of the pool waits for.
    fn started_canaries<'r>(&self, rollout: Option<&'r Rollout>) -> Vec<&'r str> {
        let mut names = Vec::new();
        if let Some(rollout) = rollout
            && rollout.phase.waits_for_canaries()
        {
            for name in rollout.phase.canaries() {
                let canary = self.nodes.details(name);
                if canary.is_some_and(|canary| rollout.has_reached(&canary.state)) {
                    names.push(name.as_str());
                }
            }
        }
        names
    }
}

fn reason_apart_from_soak(node: &NodeState) -> Option<ProtectionReason> {
    node.is_drained_by_us().then_some(ProtectionReason::Drain)
}
