//! Chooses the canaries, and times their soak.

use itertools::Itertools;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use mco_crds::RolloutRecord;
use mco_render::pool::{Canaries, Policy};

use super::Facts;
use super::decide::whole_second;
use crate::observe::{Pending, Seat, Situation};

impl Facts<'_> {
    /// Returns when the soak ends, while one is under way.
    pub(super) fn advance_canaries(
        &self,
        policy: &Policy,
        record: &mut RolloutRecord,
    ) -> Option<Timestamp> {
        let canaries = policy
            .canaries
            .as_ref()
            .filter(|_| !record.soaked && !record.finished)?;
        self.choose(canaries, &mut record.canaries);
        let members: Vec<_> = record
            .canaries
            .iter()
            .filter_map(|name| self.fleet.member(self.name, name))
            .collect();
        let are_well = !members.is_empty()
            && members
                .iter()
                .all(|(_, it)| self.has_arrived(it) && it.is_healthy());
        let begun = record
            .soaking_since
            .take()
            .map_or(whole_second(self.now), |since| since.0);
        if !are_well {
            return None;
        }
        // A break that no leader saw still shows in the time of the Ready condition.
        let changes = members
            .iter()
            .filter_map(|(node, _)| node.ready_changed)
            .filter(|time| *time <= self.now);
        let since = changes.fold(begun, Timestamp::max);
        record.soaking_since = Some(Time(since));
        let ends = whole_second(since.saturating_add(canaries.soak).unwrap_or(since));
        record.soaked = canaries.soak.is_zero() || self.now >= ends;
        Some(ends).filter(|_| !record.soaked)
    }

    /// A canary that has started stays one. Another gives up its place if it can no longer start.
    fn choose(&self, canaries: &Canaries, chosen: &mut Vec<String>) {
        let has_started = |node: &Situation| {
            *node.desired == *self.target() || node.pending == Some(Pending::Start)
        };
        let can_start = |node: &Situation| {
            self.claim(&Situation {
                pending: None,
                ..node.clone()
            })
        };
        chosen.retain(|name| {
            let member = self.fleet.member(self.name, name);
            member.is_some_and(|(node, it)| {
                has_started(&it) || can_start(&it).is_some() && canaries.take(node)
            })
        });
        let wanted = canaries.count.saturating_sub(chosen.len());
        // Nodes that run the target already go first, as when the policy comes in the middle of a rollout.
        let groups = self
            .fleet
            .roster(self.name)
            .iter()
            .filter(|(it, _)| it.seat == Seat::Member && it.is_counted());
        let groups =
            groups.filter(|(it, _)| wanted > 0 && (has_started(it) || can_start(it).is_some()));
        let queues = groups.map(|(it, nodes)| {
            let claim = can_start(it).filter(|_| !has_started(it));
            nodes.iter().map(move |node| (claim, &it.rank, node))
        });
        let names = queues
            .kmerge()
            .map(|(_, _, node)| node.name())
            .filter(|name| !chosen.iter().any(|it| it == name));
        let fit = names.filter(|name| {
            self.fleet
                .node(name)
                .is_some_and(|node| canaries.take(node))
        });
        let added: Vec<_> = fit.take(wanted).map(str::to_owned).collect();
        chosen.extend(added);
    }
}
