//! Checks which reboots and patches a turn carries. The budget, the consent and the canaries are
//! checked for such a turn as for any other.
//!
//! That no failed task rejects a config follows from `evidence`, for which a node that has kept
//! its config in its turn was started by no rollout.

use super::history::has_canaries;
use super::memory::{Checker, LONGEST_LAG};
use super::observed::CacheState;
use super::promise::{Promise, Violation};
use crate::api::{Api, NodeObject, PatchOrder, PoolName, SOAK, Tasks};

/// Collecting the evidence.
impl Checker {
    /// Notes how well each patched node has done since its patch, and whether any patch may seem
    /// to have failed.
    pub(super) fn note_patches(&mut self, pool: PoolName, api: &Api) {
        if !has_canaries(pool, api) {
            self.pool_mut(pool).last_without_canaries = api.now;
        }
        let may_need_no_soak = api.now - self.pools[&pool].last_without_canaries <= LONGEST_LAG;
        let round = self.pools[&pool].record.patch_round();

        let mut has_trouble = false;
        for node in api.members(pool) {
            let memory = self.nodes.get_mut(&node.name).unwrap();
            let Some(patch) = &mut memory.patch else {
                continue;
            };
            patch.is_soaking = memory.done_and_healthy_since.is_some();
            if let Some(since) = memory.done_and_healthy_since {
                patch.has_passed |= may_need_no_soak || api.now - since >= SOAK - LONGEST_LAG;
            }
            let is_patched = round.is_some_and(|round| node.is_patched_in(round));
            has_trouble |= !is_patched || memory.done_and_healthy_since.is_none();
        }
        let evidence = &mut self.pool_mut(pool).patch_evidence;
        evidence.note_cause(has_trouble, api.now);
    }

    /// Whether a reboot or a patch is due for a node that is between turns.
    pub(super) fn has_task_due(&self, node: &NodeObject, pool: PoolName, api: &Api) -> bool {
        node.reboot_request().is_some()
            || needs_required_reboot(node, pool, api)
            || self.due_patch_round(node, pool, api).is_some()
    }

    /// The pool's round of patching, if the node has yet to complete it.
    fn due_patch_round(&self, node: &NodeObject, pool: PoolName, api: &Api) -> Option<&str> {
        let patching = api.pools[&pool].policy?.patching?;
        let record = &self.pools[&pool].record;
        let round = record.patch_round()?;
        if record.excludes_package() != patching.excludes_package {
            return None;
        }
        (node.platform().is_some() && !node.is_patched_in(round)).then_some(round)
    }
}

/// Checking the controller.
impl Checker {
    /// Called just before a write that starts a node, with the new tasks in that write.
    pub(crate) fn on_turn(
        &self,
        name: &str,
        tasks: Option<&Tasks>,
        api: &Api,
        caches: CacheState,
    ) -> Result<(), Violation> {
        let node = &api.nodes[name];
        if tasks.is_some() && !node.has_report() {
            return Err(not_asked_for(node, "tasks that its daemon is too old for"));
        }
        let Some(pool) = api.pool_of(node).filter(|_| caches == CacheState::Current) else {
            return Ok(());
        };
        self.check_no_cause_is_left_out(node, pool, tasks, api)?;

        let Some(tasks) = tasks else {
            return Ok(());
        };
        if tasks.required_reboot && !needs_required_reboot(node, pool, api) {
            return Err(not_asked_for(node, "a required reboot"));
        }
        if tasks.requested_reboot.is_some() && node.reboot_request().is_none() {
            return Err(not_asked_for(node, "a requested reboot"));
        }
        let Some(order) = &tasks.patch else {
            return Ok(());
        };
        if self.due_patch_round(node, pool, api) != Some(&order.round) {
            return Err(not_asked_for(node, "a patch"));
        }
        self.check_broken_patch_does_not_spread(node, pool, order, api)?;
        match &order.version {
            Some(version) => self.check_version_is_proven(node, pool, order, version, api),
            None => check_is_only_prover(node, pool, order, api),
        }
    }

    /// A node in service must get all that is due in one turn, unless that turn is an undo.
    fn check_no_cause_is_left_out(
        &self,
        node: &NodeObject,
        pool: PoolName,
        tasks: Option<&Tasks>,
        api: &Api,
    ) -> Result<(), Violation> {
        let record = &self.pools[&pool].record;
        let keeps_config = record.rollout_target() == Some(node.desired_config());
        let is_ordinary_turn = node.is_done() && node.is_healthy() && node.has_report();
        if !is_ordinary_turn || !(keeps_config || record.is_change()) {
            return Ok(());
        }

        let lacks_requested_reboot = node.reboot_request().is_some()
            && tasks.is_none_or(|tasks| tasks.requested_reboot.is_none());
        let lacks_required_reboot = needs_required_reboot(node, pool, api)
            && tasks.is_none_or(|tasks| !tasks.required_reboot);
        let lacks_patch = self.due_patch_round(node, pool, api).is_some()
            && node
                .platform()
                .is_some_and(|platform| record.may_patch(&platform))
            && tasks.is_none_or(|tasks| tasks.patch.is_none());
        if lacks_requested_reboot || lacks_required_reboot || lacks_patch {
            let details = format!("{} starts with only {tasks:?}", node.name);
            return Err(Promise::CausesShareATurn.broken(details));
        }
        Ok(())
    }

    fn check_broken_patch_does_not_spread(
        &self,
        node: &NodeObject,
        pool: PoolName,
        order: &PatchOrder,
        api: &Api,
    ) -> Result<(), Violation> {
        // A node whose own patch has failed tries again in the next round.
        if !node.is_done() || self.pools[&pool].record.has_failed_patch(&node.name) {
            return Ok(());
        }
        for other in api.members(pool) {
            let is_in_round = other
                .patch_order()
                .is_some_and(|theirs| theirs.round == order.round);
            if is_in_round && other.has_failed() && !other.has_open_request() {
                return Err(Promise::PatchIsProven.broken(format!(
                    "{} is patched, although the patch of {} has failed",
                    node.name, other.name
                )));
            }
        }
        Ok(())
    }

    /// Further canaries may get a version as soon as its prover is healthy.
    fn check_version_is_proven(
        &self,
        node: &NodeObject,
        pool: PoolName,
        order: &PatchOrder,
        version: &str,
        api: &Api,
    ) -> Result<(), Violation> {
        let record = &self.pools[&pool].record;
        let is_canary =
            record.is_canary(&node.name) || record.is_canary_on_trial_in_round(&node.name);
        for prover in api.members(pool) {
            let Some(patch) = &self.nodes[&prover.name].patch else {
                continue;
            };
            if prover.platform() == node.platform()
                && prover.proven_version(&order.round).as_deref() == Some(version)
                && (patch.has_passed || (is_canary && patch.is_soaking))
            {
                return Ok(());
            }
        }
        Err(Promise::PatchIsProven.broken(format!(
            "{} gets version {version}, which no node of its platform has proved",
            node.name
        )))
    }
}

fn check_is_only_prover(
    node: &NodeObject,
    pool: PoolName,
    order: &PatchOrder,
    api: &Api,
) -> Result<(), Violation> {
    for other in api.members(pool) {
        let is_proving = other
            .patch_order()
            .is_some_and(|theirs| theirs.round == order.round && theirs.version.is_none());
        let has_proved = other.proven_version(&order.round).is_some();
        if (is_proving || has_proved) && other.platform() == node.platform() {
            return Err(Promise::PatchIsProven.broken(format!(
                "{} may install the newest version, although {} is the prover",
                node.name, other.name
            )));
        }
    }
    Ok(())
}

fn needs_required_reboot(node: &NodeObject, pool: PoolName, api: &Api) -> bool {
    let policy = api.pools[&pool].policy;
    policy.is_some_and(|policy| policy.reboots_when_required) && node.wants_reboot()
}

fn not_asked_for(node: &NodeObject, what: &str) -> Violation {
    Promise::AbsenceIsNotConsent.broken(format!("{} is given {what} without cause", node.name))
}
