//! Whether a node has failed at the target.

use jiff::{SignedDuration, Timestamp};
use mco_crds::{AfterTimeout, RolloutRecord};
use mco_render::pool::{Node, Policy, Progress};

use super::Facts;
use crate::observe::{Seat, Situation};

enum Verdict {
    Degraded,
    /// At this time, unless it gets there first.
    NotBack(Timestamp),
    NotDrained(Timestamp, SignedDuration),
}

impl Facts<'_> {
    /// The first failure, or else the earliest time at which there could be one.
    pub(super) fn failure(
        &self,
        policy: &Policy,
        record: &RolloutRecord,
    ) -> (Option<String>, Option<Timestamp>) {
        let is_suspect = |it: &Situation| {
            let is_away = it.progress == Progress::Done && !it.ready && !record.finished;
            it.seat == Seat::Member
                && *it.desired == *self.target()
                && it.pending.is_none()
                && (is_away || matches!(it.progress, Progress::Updating | Progress::Failed))
        };
        let suspects = self
            .fleet
            .roster(self.name)
            .iter()
            .filter(|(it, _)| is_suspect(it))
            .flat_map(|(_, nodes)| nodes);
        let mut earliest = None::<Timestamp>;
        for node in suspects.filter_map(|turn| self.fleet.node(turn.name())) {
            let what = match self.judge(node, policy, record) {
                None => continue,
                Some(Verdict::NotBack(at) | Verdict::NotDrained(at, _)) if at > self.now => {
                    earliest = earliest.into_iter().chain([at]).min();
                    continue;
                }
                Some(Verdict::NotBack(_)) => {
                    format!("did not come back within {:#}", policy.node_timeout)
                }
                Some(Verdict::NotDrained(_, limit)) => format!("was not drained within {limit:#}"),
                Some(Verdict::Degraded) => {
                    format!(
                        "is reporting: {:?}",
                        &node.reason[..node.reason.floor_char_boundary(1000)]
                    )
                }
            };
            return (Some(format!("node {} {what}", node.turn.name())), None);
        }
        (None, earliest)
    }

    fn judge(&self, node: &Node, policy: &Policy, record: &RolloutRecord) -> Option<Verdict> {
        let begun = record.started.as_ref().map_or(self.now, |time| time.0);
        let after = |since: Timestamp, span: SignedDuration| {
            since
                .max(begun)
                .saturating_add(span)
                .unwrap_or(Timestamp::MAX)
        };
        let back_by = after(node.started.unwrap_or(begun), policy.node_timeout);
        let draining = node
            .handshake
            .as_ref()
            .and_then(|handshake| handshake.started);
        match (node.progress, draining, policy.drain) {
            (_, Some(since), Some((limit, AfterTimeout::Fail))) => {
                Some(Verdict::NotDrained(after(since, limit), limit))
            }
            (_, Some(_), Some(_)) => None,
            (Progress::Failed, ..) => Some(Verdict::Degraded),
            (_, Some(_), None) => None,
            (Progress::Updating, ..) => Some(Verdict::NotBack(back_by)),
            // Done, and not Ready. If it was well for long, the config is not to blame, unless it is a canary.
            _ => {
                let is_soaking =
                    !record.soaked && record.canaries.iter().any(|name| name == node.turn.name());
                let since = node
                    .ready_changed
                    .filter(|since| *since < back_by || is_soaking);
                let late = since.map(|since| after(since, policy.node_timeout).max(back_by));
                late.or(node.ready_changed.is_none().then_some(back_by))
                    .map(Verdict::NotBack)
            }
        }
    }
}
