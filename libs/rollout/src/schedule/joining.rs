//! The writes that take new nodes into a pool.
//!
//! A new node serves nothing, so of all the limits only the control plane's cap applies to it.

use super::candidate::Candidate;
use super::scheduler::Scheduler;
use crate::fleet::PendingWrite;
use crate::pool::{JoinRules, JoinStep};
use crate::writes::NodeAction;

impl Scheduler<'_> {
    /// Takes the next step for each new node, and lifts the startup taints of configured nodes.
    pub(crate) fn join_nodes(&mut self, rules: &JoinRules) {
        let finish = NodeAction::FinishJoining(self.nodes.fleet.startup_taints().clone());
        for candidate in self.candidates {
            let node = candidate.group.state;
            if !node.is_managed() || node.pending == Some(PendingWrite::Refused) {
                continue;
            }
            if !node.is_new() {
                if node.joining.has_startup_taint && rules.may_lift_taint(node) {
                    self.write_to_group(candidate.group, &finish);
                }
                continue;
            }

            match rules.next_step(node) {
                Some(JoinStep::Configure(config)) => {
                    let config = config.to_owned();
                    self.disrupt_new_nodes(candidate, &NodeAction::Configure { config });
                }
                // The only node of a cluster is told to go on by the drain loop.
                Some(JoinStep::WaiveDrain) if self.nodes.fleet.is_single_node() => {}
                Some(JoinStep::WaiveDrain) => {
                    self.disrupt_new_nodes(candidate, &NodeAction::WaiveDrain);
                }
                Some(JoinStep::Finish) => self.write_to_group(candidate.group, &finish),
                None => {}
            }
        }
    }

    /// Brings the nodes that have stopped being new under the ordinary rules. One whose drain was
    /// waived has to ask for it again, and one that then does so is sent back to wait for its turn.
    pub(crate) fn withdraw_waivers_and_first_configs(&mut self) {
        if self.nodes.fleet.is_single_node() {
            return;
        }
        for group in self.nodes.in_rollouts() {
            if group.state.has_waived_drain() {
                self.write_to_group(group, &NodeAction::WithdrawWaiver);
            } else if group.state.serves_before_its_first_config() {
                self.write_to_group(group, &NodeAction::WithdrawConfig);
            }
        }
    }

    /// Notes on each node that has joined that it has, unless the Node shows that in another way.
    pub(crate) fn note_joined_nodes(&mut self) {
        for group in self.nodes.in_rollouts() {
            if group.state.joining.is_unrecorded {
                self.write_to_group(group, &NodeAction::NoteJoined);
            }
        }
    }

    fn disrupt_new_nodes(&mut self, candidate: &Candidate, action: &NodeAction) {
        for name in candidate.group.names() {
            if self.is_at_write_limit() || !self.shared.control_plane.has_room(candidate) {
                return;
            }
            self.shared.control_plane.take(candidate);
            self.write(candidate.group.state, name, action.clone());
        }
    }
}
