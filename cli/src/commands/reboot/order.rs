//! Works out in which order some nodes would reboot, and prints that.

use jiff::{SignedDuration, Timestamp};
use mco_crds::parsed::{MaxUnavailable, NodeSummary, ValidatedRolloutPolicy};
use mco_crds::text::counted;
use mco_rollout::{NodeForecast, PoolForecast, TurnCause};

use crate::output::Page;
use crate::output::style::{PLAIN, YELLOW};
use crate::output::waves::{WaveListing, Waves, print_cluster_budget, print_start_time};
use crate::snapshot::{Causes, Pool, RolloutInputs, Snapshot};

/// A turn that can start within this time is not said to wait.
const SOON: SignedDuration = SignedDuration::from_secs(5);

/// The turns of a pool's nodes, once the requests have been made.
pub(super) struct RebootOrder {
    pool_name: String,
    is_paused: bool,
    policy: Option<ValidatedRolloutPolicy>,
    cluster_budget: Option<MaxUnavailable>,
    /// The turns as they go once no pool is paused.
    forecast: Option<PoolForecast>,
}

impl RebootOrder {
    pub(super) fn forecast(
        snapshot: &Snapshot,
        pool: &Pool,
        to_ask: &[&NodeSummary],
        request: &str,
    ) -> Self {
        let mut inputs = RolloutInputs::new(snapshot);
        for node in to_ask {
            inputs.assume_reboot_requested(node.name(), request);
        }
        inputs.assume_resumed();

        Self {
            pool_name: pool.name().to_owned(),
            is_paused: pool.spec.paused,
            // An invalid policy shows in the forecast, as the reason why every node waits.
            policy: snapshot.rollout_policy(pool.name()).unwrap_or_default(),
            cluster_budget: inputs.fleet.max_unavailable(),
            forecast: inputs.forecast().remove(pool.name()),
        }
    }

    /// Sorts nodes by their waves. Those that have none come last.
    pub(super) fn sort(&self, nodes: &mut [&NodeSummary]) {
        nodes.sort_by_key(|node| self.turn_of(node).map_or(usize::MAX, |turn| turn.wave));
    }

    pub(super) fn print(&self, page: &mut Page, nodes: &[&NodeSummary], listing: WaveListing) {
        let Some(forecast) = &self.forecast else {
            return;
        };
        if nodes.is_empty() {
            return;
        }

        if self.is_paused {
            let line = format!(
                "  Paused: no node starts until you run kubectl mco resume {}",
                self.pool_name
            );
            page.line(YELLOW, line);
        }
        if let Some(policy) = &self.policy {
            print_start_time(page, &policy.schedule);
        }
        print_cluster_budget(page, self.cluster_budget);

        let waves = self.waves(nodes);
        let line = format!(
            "  Nodes:  {}, at most {} at a time, in {}",
            nodes.len(),
            forecast.max_unavailable,
            counted(waves.count(), "wave")
        );
        page.line(PLAIN, line);
        waves.print(page, &forecast.final_status, listing);
    }

    /// The turn in which a node reboots. If its config changes too, that is most likely one turn.
    fn turn_of(&self, node: &NodeSummary) -> Option<&NodeForecast> {
        let forecast = self.forecast.as_ref()?;
        let with_new_config = forecast.nodes.get(node.name());
        let in_round = forecast.refreshes.get(node.name());
        let mut turns = with_new_config.into_iter().chain(in_round);
        turns.find(|turn| turn.causes.contains(TurnCause::RequestedReboot))
    }

    fn waves(&self, nodes: &[&NodeSummary]) -> Waves {
        let now = Timestamp::now();
        let mut waves = Waves::default();
        for node in nodes {
            let turn = self.turn_of(node);
            waves.add(turn.map(|turn| turn.wave), node_label(node, turn));

            if let Some(turn) = turn
                && let Some(policy) = &self.policy
                && turn.not_before.duration_since(now) > SOON
            {
                let time = policy.schedule.format_time(turn.not_before);
                waves.set_remark(turn.wave, format!("not before {time}"));
            }
        }
        waves
    }
}

/// A node's name, and whatever sets its turn apart from a plain reboot.
fn node_label(node: &NodeSummary, turn: Option<&NodeForecast>) -> String {
    let mut remarks = Vec::new();
    if node.held {
        remarks.push("held".to_owned());
    }
    if let Some(turn) = turn {
        if turn.is_canary {
            remarks.push("canary".to_owned());
        }
        let causes = turn.causes.iter();
        let others = Causes::from_iter(causes.filter(|cause| *cause != TurnCause::RequestedReboot));
        if !others.is_empty() {
            remarks.push(format!("also for {others}"));
        }
    }

    if remarks.is_empty() {
        return node.name().to_owned();
    }
    format!("{} ({})", node.name(), remarks.join("; "))
}
