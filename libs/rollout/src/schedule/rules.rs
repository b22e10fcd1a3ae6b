//! The rules that keep some of a pool's nodes from starting: a halt, canaries, provers, windows,
//! the pause and health gates. Which of them apply to a node depends on its priority.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::parsed::ClosedPeriod;

use super::candidate::Candidate;
use super::obstacle::{CanaryRole, Obstacle};
use super::round_rules::RoundRules;
use super::task_rules::{PatchPlan, TaskRules};
use crate::fleet::{NodeState, PatchStage, TurnCause, TurnCauses};
use crate::input::HealthGateQuery;
use crate::pool::{GateState, Group, HealthGates, Holds, PoolContext, PoolNodes, Priority};
use crate::progress::Failure;
use crate::record::{Record, Rollout};
use crate::time::{Deadlines, add_duration};
use crate::writes::{NodeAction, NodeWrite, TaskChange};

/// The rules of one pool at the time of a decision.
pub(crate) struct StartRules<'a> {
    /// The rollout to the pool's target.
    pub(crate) rollout: &'a Rollout,
    /// Set while no window is open or a freeze is on, unless the rollout is exempt from both.
    pub(crate) closed_window: Option<ClosedPeriod>,
    /// Set while the pause after the last node's turn lasts.
    pub(crate) pause_ends: Option<Timestamp>,
    round_rules: RoundRules<'a>,
    task_rules: TaskRules<'a>,
    is_halted: bool,
    control_plane_has_shrunk: bool,
    others_can_try_target: bool,
    health_gates: Option<HealthGates<'a>>,
}

impl<'a> StartRules<'a> {
    /// Returns `None` until a rollout to the target has begun.
    pub(crate) fn new(
        context: &'a PoolContext<'a>,
        record: &'a Record,
        failure: Option<&Failure>,
        round_failure: Option<&Failure>,
        holds: &Holds,
        max_unavailable: usize,
        deadlines: &mut Deadlines,
    ) -> Option<Self> {
        let rollout = record.rollout_to_target()?;
        let round = record.round.as_ref();
        let closed_window = closed_window(context, rollout);
        if let Some(window) = &closed_window
            && let Some(opening) = window.until
        {
            deadlines.add(opening);
        }
        Some(Self {
            rollout,
            closed_window,
            pause_ends: end_of_pause(context, record).filter(|end| !deadlines.has_passed(*end)),
            round_rules: RoundRules::new(context.pool, rollout, round, round_failure),
            task_rules: TaskRules::new(context, record, rollout),
            is_halted: failure.is_some(),
            control_plane_has_shrunk: holds.missing_control_plane_nodes > 0,
            others_can_try_target: others_can_try_target(&context.nodes, max_unavailable),
            health_gates: HealthGates::of(context, rollout),
        })
    }

    /// Whether this node of the candidate needs a turn, and no rule holds it back.
    pub(super) fn allow_start(&self, candidate: &Candidate, name: &str) -> bool {
        let Some(priority) = candidate.priority else {
            return false;
        };
        let node = candidate.group.state;
        let obstacle = self.obstacle(node, priority, self.role(node, name));
        obstacle.is_none()
    }

    /// The write that starts a node which these rules allow to start.
    pub(super) fn start_write(
        &self,
        node: &NodeState,
        name: &str,
        priority: Priority,
    ) -> NodeWrite {
        let role = self.role(node, name);
        let tasks = self.task_rules.task_change(node, name, priority, role);
        let mut causes = match &tasks {
            TaskChange::Give(tasks) => tasks.causes(),
            TaskChange::Keep => node.duties.given,
            TaskChange::Remove => TurnCauses::default(),
        };
        causes.add_if(TurnCause::ConfigChange, !self.needs_round(node));
        causes.add_if(TurnCause::Refresh, node.has_refresh());
        NodeWrite {
            node: name.to_owned(),
            action: self.start_action(node, name),
            causes,
            tasks,
        }
    }

    /// Whether the node's start would make it the first of its platform to be patched.
    pub(super) fn lacks_prover(&self, node: &NodeState, priority: Priority) -> bool {
        let plan = self
            .task_rules
            .patch_plan(node, priority, CanaryRole::Follower);
        plan == PatchPlan::Prove
    }

    fn start_action(&self, node: &NodeState, name: &str) -> NodeAction {
        if let Some(round) = self.round_rules.round
            && self.needs_round(node)
        {
            let is_hurt =
                self.rollout.has_started(node) && self.rollout.setbacks.contains_key(name);
            if is_hurt && node.asks_for_refresh {
                return NodeAction::ExtendTurn;
            }
            return NodeAction::StartInRound {
                round: round.id,
                as_canary: round.waits_for_canary(name),
            };
        }
        NodeAction::Start {
            target: self.rollout.target.clone(),
            rollout: self.rollout.id,
            as_canary: self.rollout.waits_for_canary(name),
        }
    }

    /// What holds back the next node of a group. If the group has a canary, that node is next.
    pub(crate) fn obstacle_of_group(&self, group: &Group, priority: Priority) -> Option<Obstacle> {
        let node = group.state;
        let mut role = CanaryRole::Follower;
        // A group may have thousands of nodes, so their names are read only where they matter.
        if self.rollout.phase.waits_for_canaries() || self.needs_round(node) {
            role = group.names().map(|name| self.role(node, name)).min()?;
        }
        self.obstacle(node, priority, role)
    }

    fn role(&self, node: &NodeState, name: &str) -> CanaryRole {
        if self.needs_round(node) {
            self.round_rules.role(node, name)
        } else if self.rollout.waits_for_canary(name) {
            CanaryRole::Canary
        } else {
            CanaryRole::Follower
        }
    }

    fn needs_round(&self, node: &NodeState) -> bool {
        node.needs_round(&self.rollout.target)
    }

    /// The first rule that holds back a node, if any does.
    pub(super) fn obstacle(
        &self,
        node: &NodeState,
        priority: Priority,
        role: CanaryRole,
    ) -> Option<Obstacle> {
        // Nobody has asked for this retry, so it waits for a halted rollout and for a window.
        let repeats_patch = node.duties.patch == PatchStage::DueAfterFailure
            && self.needs_round(node)
            && !node.retry_requested;
        let asks_for_rescue =
            priority == Priority::Rescue && self.needs_round(node) && !repeats_patch;
        let passes_halt =
            self.needs_urgent_undo(priority) || node.retry_requested || asks_for_rescue;
        if self.is_halted && !passes_halt {
            return Some(Obstacle::Halt);
        }
        // Moving a node that is in trouble takes little or nothing more out of service.
        if self.control_plane_has_shrunk && !priority.is_in_trouble() {
            return Some(Obstacle::ControlPlaneShrunk);
        }

        let obstacle = if self.needs_round(node) {
            self.round_rules.obstacle(node, priority, role)
        } else {
            self.wait_for_proof_of_target(priority, role)
        };
        if obstacle.is_some() {
            return obstacle;
        }

        if self.task_rules.patch_plan(node, priority, role) == PatchPlan::Wait {
            return Some(Obstacle::Prover);
        }

        let needs_window =
            !priority.is_out_of_service() || priority == Priority::LastResort || repeats_patch;
        if self.closed_window.is_some() && needs_window {
            return Some(Obstacle::Window);
        }
        if self.pause_ends.is_some() && !priority.is_in_trouble() && !self.rollout.is_undoing() {
            return Some(Obstacle::Pause);
        }

        if let Some(gates) = self.health_gates_for(priority)
            && !self.are_open(gates, priority)
        {
            return Some(Obstacle::HealthGates);
        }
        None
    }

    /// What holds back a node until other nodes have tried the rollout's target.
    fn wait_for_proof_of_target(&self, priority: Priority, role: CanaryRole) -> Option<Obstacle> {
        let is_last_resort = priority == Priority::LastResort;
        if is_last_resort && !self.rollout.is_complete() && self.others_can_try_target {
            return Some(Obstacle::TargetUnproven);
        }

        let needs_repair = priority.is_in_trouble() && priority != Priority::Redirect;
        let may_pass_canaries = role == CanaryRole::Canary || needs_repair;
        if self.rollout.phase.waits_for_canaries() && !may_pass_canaries {
            return Some(Obstacle::Canaries);
        }
        None
    }

    /// Whether a node is in trouble and the rollout is taking it back to an earlier config. Neither
    /// a halt nor a health gate holds such a node.
    fn needs_urgent_undo(&self, priority: Priority) -> bool {
        priority.is_in_trouble() && self.rollout.is_undoing()
    }
}

/// The health gates.
impl<'a> StartRules<'a> {
    /// The query for the health gates, if they need to be read. They are read only while some node
    /// has no other obstacle.
    pub(crate) fn gate_query(&self, candidates: &[Candidate]) -> Option<HealthGateQuery> {
        for candidate in candidates {
            let Some(priority) = candidate.priority else {
                continue;
            };
            let Some(gates) = self.health_gates_for(priority) else {
                continue;
            };
            let obstacle = self.obstacle_of_group(candidate.group, priority);
            if matches!(obstacle, None | Some(Obstacle::HealthGates)) {
                return Some(gates.query.clone());
            }
        }
        None
    }

    /// A sentence for each gate that was closed to a node of this priority at the last reading.
    pub(crate) fn closed_gate_messages(&self, priority: Priority) -> Vec<&'a str> {
        let Some(gates) = &self.health_gates else {
            return Vec::new();
        };
        match gates.state {
            GateState::Current { closed } | GateState::Outdated { closed } => {
                self.unwaived_messages(closed, priority)
            }
            GateState::Unread => Vec::new(),
        }
    }

    /// The pool's health gates, if it has any and they apply to a node of this priority.
    fn health_gates_for(&self, priority: Priority) -> Option<&HealthGates<'a>> {
        if priority.is_out_of_service() || self.needs_urgent_undo(priority) {
            return None;
        }
        self.health_gates.as_ref()
    }

    fn are_open(&self, gates: &HealthGates<'a>, priority: Priority) -> bool {
        match gates.state {
            GateState::Current { closed } => self.unwaived_messages(closed, priority).is_empty(),
            GateState::Outdated { .. } | GateState::Unread => false,
        }
    }

    /// The messages of those closed gates that are not waived for a node of this priority.
    fn unwaived_messages(
        &self,
        closed: &'a BTreeMap<String, String>,
        priority: Priority,
    ) -> Vec<&'a str> {
        // A waiver serves to take nodes off the suspect config, and not to move the other nodes.
        let waivers_apply = priority != Priority::Routine || self.rollout.is_undoing();
        let mut messages = Vec::new();
        for (gate, message) in closed {
            let is_waived = waivers_apply && self.rollout.waived_gates.contains(gate);
            if !is_waived {
                messages.push(message.as_str());
            }
        }
        messages
    }
}

fn closed_window(context: &PoolContext, rollout: &Rollout) -> Option<ClosedPeriod> {
    if rollout.is_undoing() {
        return None;
    }
    context
        .pool
        .valid_policy()?
        .schedule
        .closed_period(context.now)
}

fn end_of_pause(context: &PoolContext, record: &Record) -> Option<Timestamp> {
    let last_finished = record.pace.as_ref()?.last_finished?;
    let pause = context.pool.pause_between_nodes()?;
    Some(add_duration(last_finished, pause))
}

/// Whether the target can be tried without the nodes that have long been unhealthy: some other node
/// can take it, and the nodes that will stay unavailable leave room in the budget for that.
fn others_can_try_target(nodes: &PoolNodes, max_unavailable: usize) -> bool {
    nodes.any(can_try_target) && nodes.count(|group| group.stays_unavailable()) < max_unavailable
}

fn can_try_target(group: &Group) -> bool {
    !group.stays_unavailable() && !group.state.held && !group.state.leaving
}
