//! When nodes would take their turns, for `plan` and `reboot`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::parsed::{MaxUnavailable, RolloutSchedule};
use mco_crds::text::inline_listing;
use mco_rollout::{RolloutState, RolloutStatus};

use super::page::Page;
use super::style::{DIM, PLAIN, YELLOW};

/// The most waves, or nodes of a wave, that a short list names.
const MAX_LISTED: usize = 10;

/// How many of the waves and of their nodes are named.
#[derive(Clone, Copy)]
pub(crate) enum WaveListing {
    Complete,
    /// Only the first few are. The hint says where to see the others.
    Short {
        hint: &'static str,
    },
}

/// The labels of some nodes, sorted into their waves.
#[derive(Default)]
pub(crate) struct Waves {
    waves: BTreeMap<usize, Vec<String>>,
    /// What is said after the nodes of a wave.
    remarks: BTreeMap<usize, String>,
    /// The nodes that get no turn until something else changes.
    waiting: Vec<String>,
}

impl Waves {
    pub(crate) fn add(&mut self, wave: Option<usize>, label: String) {
        match wave {
            Some(wave) => self.waves.entry(wave).or_default().push(label),
            None => self.waiting.push(label),
        }
    }

    pub(crate) fn set_remark(&mut self, wave: usize, remark: String) {
        self.remarks.insert(wave, remark);
    }

    pub(crate) fn count(&self) -> usize {
        self.waves.len()
    }

    /// `final_status` explains why nodes wait.
    pub(crate) fn print(
        &self,
        page: &mut Page,
        final_status: &RolloutStatus,
        listing: WaveListing,
    ) {
        let max_listed = match listing {
            WaveListing::Complete => usize::MAX,
            WaveListing::Short { .. } => MAX_LISTED,
        };

        for (index, (wave, nodes)) in self.waves.iter().take(max_listed).enumerate() {
            let nodes = inline_listing(nodes, max_listed);
            page.span(PLAIN, format!("    wave {}: {nodes}", index + 1));
            match self.remarks.get(wave) {
                Some(remark) => page.line(DIM, format!("; {remark}")),
                None => page.end_line(),
            }
        }
        let unlisted = self.waves.len().saturating_sub(max_listed);
        if unlisted > 0
            && let WaveListing::Short { hint } = listing
        {
            page.line(DIM, format!("    and {unlisted} more; {hint}"));
        }

        if !self.waiting.is_empty() {
            let event = awaited_event(final_status.state);
            let nodes = inline_listing(&self.waiting, max_listed);
            page.line(YELLOW, format!("    waiting until {event}: {nodes}"));
            page.line(DIM, format!("    = {}", final_status.message));
        }
    }
}

fn awaited_event(state: RolloutState) -> &'static str {
    match state {
        RolloutState::Held => "their hold is lifted",
        RolloutState::NoCanary => "a node can be the canary",
        RolloutState::Halted => "the failure that halts the pool is mended",
        RolloutState::InvalidPolicy => "the pool's RolloutPolicy is mended",
        RolloutState::UnknownConfig | RolloutState::ControlPlaneShrunk => {
            "you run kubectl mco accept"
        }
        RolloutState::OutsideWindow | RolloutState::Frozen => "a window opens",
        _ => "failed, cordoned or unready nodes recover",
    }
}

/// Prints nothing if nodes may start now.
pub(crate) fn print_start_time(page: &mut Page, schedule: &RolloutSchedule) {
    let Some(closed_period) = schedule.closed_period(Timestamp::now()) else {
        return;
    };
    let time = match closed_period.until {
        Some(until) => schedule.format_time(until),
        None => "not while these windows and freezes stand".to_owned(),
    };
    let reason = match closed_period.freeze {
        Some(_) => "after a freeze",
        None => "in the next window",
    };
    page.line(YELLOW, format!("  Starts: {time}, {reason}"));
}

/// Prints nothing unless the controller has `--max-unavailable`.
pub(crate) fn print_cluster_budget(page: &mut Page, budget: Option<MaxUnavailable>) {
    if let Some(budget) = budget {
        let line =
            format!("  Budget: at most {budget} of the nodes of all pools may be down at a time");
        page.line(PLAIN, line);
    }
}
