//! Names the nodes that keep a pool from moving.

use itertools::Itertools;
use mco_crds::names::label::HOLD;
use mco_crds::text::{counted, listing};

use super::{Findings, State, Status};
use crate::Turn;
use crate::moves::{Limit, Priority, Rules, holds_its_zone};
use crate::survey::Group;

impl Findings<'_> {
    /// No node is moving, and it is the nodes themselves that keep it so.
    pub(super) fn stuck(&self, rules: &Rules) -> Status {
        let rollout = rules.rollout;
        let is_left = |group: &Group| !group.state.runs(&rollout.target);

        let blocked = |message: String| Status::new(State::Blocked, message);

        match self.moves.limit_reached {
            Some(Limit::Budget) => return self.out_of_budget(),
            Some(Limit::ControlPlane) => {
                let nodes = self.down_control_plane();
                return blocked(format!(
                    "Another control-plane node may go down only when these are back: {nodes}"
                ));
            }
            Some(Limit::Zone) => {
                let nodes = self.describe(|group| holds_its_zone(group.state, rollout));
                return blocked(format!(
                    "The policy has oneZoneAtATime, so the next zone waits for these nodes: {nodes}. Mend or delete them"
                ));
            }
            None => {}
        }
        let left = self.survey.count(is_left);
        if left > 0
            && left
                == self
                    .survey
                    .count(|group| is_left(group) && group.state.held)
        {
            let message = format!(
                "{} with the label {HOLD}; remove it to go on: {}",
                counted(left, "node"),
                self.names(is_left)
            );
            return Status::new(State::Held, message);
        }
        let canaries = rollout.phase.canaries();
        if rollout.phase.is_trial() && !canaries.is_empty() {
            let nodes = self.describe_named(canaries);
            return blocked(format!("Waiting for the canaries to be healthy: {nodes}"));
        }
        if rollout.phase.is_trial()
            && self
                .candidates
                .iter()
                .any(|candidate| candidate.priority >= Some(Priority::Unproven))
        {
            let message =
                "No node that can be updated matches spec.canary.selector; label one, or mend it";
            return Status::new(State::NoCanary, message);
        }
        if left > 0 && self.survey.count(is_down) >= self.budget {
            return self.out_of_budget();
        }
        let nodes = self.describe(|group| is_left(group) || !group.state.is_healthy());
        blocked(format!("Waiting for these nodes: {nodes}"))
    }

    fn out_of_budget(&self) -> Status {
        // A node that waits for its drain is the cause only if no other is, as when it was held while it waited.
        let is_another_down = self.survey.count(is_down) > 0;
        let nodes = if is_another_down {
            self.describe(is_down)
        } else {
            self.describe(|group| group.state.is_down())
        };
        Status::new(
            State::Blocked,
            format!(
                "Nodes that are down use all of maxUnavailable: {nodes}. Mend them, or raise it"
            ),
        )
    }

    pub(super) fn names(&self, test: impl Fn(&Group) -> bool) -> String {
        let names = self
            .survey
            .managed()
            .filter(|group| test(group))
            .flat_map(Group::names);
        listing(names, self.survey.count(&test), ", ")
    }

    /// Names the nodes that pass `test`, each with its state.
    fn describe(&self, test: impl Fn(&Group) -> bool) -> String {
        let groups = self
            .survey
            .groups
            .iter()
            .filter(|group| group.state.is_counted() && test(group))
            .collect_vec();
        let total = groups.iter().map(|group| group.size).sum();
        let phrases = groups.iter().flat_map(|group| {
            let phrase = Turn::of(group.state, &self.record.target).phrase();
            group.names().map(move |name| format!("{name} {phrase}"))
        });
        listing(phrases, total, ", ")
    }

    fn describe_named(&self, names: &[String]) -> String {
        let mut phrases = Vec::new();
        for name in names {
            if let Some(group) = self.survey.group_of(name) {
                phrases.push(format!(
                    "{name} {}",
                    Turn::of(group.state, &self.record.target).phrase()
                ));
            }
        }
        listing(&phrases, phrases.len(), ", ")
    }

    /// They may be in any pool, or have no daemon.
    fn down_control_plane(&self) -> String {
        let down = self
            .survey
            .fleet
            .all_groups()
            .filter(|(node, _)| node.control_plane && node.is_down());
        let names = down
            .flat_map(|(_, places)| places)
            .map(|place| place.name())
            .unique()
            .collect_vec();
        listing(&names, names.len(), ", ")
    }
}

fn is_down(group: &Group) -> bool {
    group.state.is_down() && !group.state.awaits_admission()
}
