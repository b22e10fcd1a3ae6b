//! What `rollback` prints.

use jiff::Timestamp;
use mco_crds::Rollback;
use mco_crds::parsed::{ClosedPeriod, ValidatedRolloutPolicy};
use mco_crds::text::{counted, inline_listing};

use super::cost::Cost;
use crate::output::Page;
use crate::output::style::{BOLD, PLAIN, YELLOW};
use crate::snapshot::Pool;

/// The most nodes that one line names.
const MAX_LISTED_NODES: usize = 10;

/// Whether a rollback really happens.
#[derive(Clone, Copy)]
pub(super) enum Mode {
    /// The request has been written to the pool.
    Requested,
    /// Nothing has been written.
    DryRun,
}

pub(super) struct Report<'a> {
    pub(super) mode: Mode,
    pub(super) pool: &'a Pool<'a>,
    pub(super) rollback: &'a Rollback,
    pub(super) cost: Option<Cost>,
    pub(super) rollout_policy: Option<ValidatedRolloutPolicy>,
}

impl Report<'_> {
    pub(super) fn print(&self, page: &mut Page) {
        self.print_headline(page);
        if let Some(cost) = &self.cost {
            print_cost(page, cost);
        }
        if let Some(policy) = &self.rollout_policy {
            print_overrides(page, policy);
        }
        if self.pool.spec.paused {
            let line = format!(
                "The pool is paused, so no node moves until you run: kubectl mco resume {}",
                self.pool.name()
            );
            page.line(YELLOW, line);
        }
        self.print_rejection(page);
    }

    fn print_headline(&self, page: &mut Page) {
        let name = self.pool.name();
        let to = &self.rollback.to;
        let headline = match self.mode {
            Mode::Requested => format!("Pool {name} goes back to {to}."),
            Mode::DryRun => format!(
                "Pool {name} would go back to {to}. This is a dry run, and changes nothing."
            ),
        };
        page.line(BOLD, headline);
    }

    fn print_rejection(&self, page: &mut Page) {
        let from = &self.rollback.from;
        match self.mode {
            Mode::Requested => page.line(PLAIN, format!("{from} is rejected.")),
            Mode::DryRun => page.line(PLAIN, format!("{from} would be rejected.")),
        }

        let line = format!(
            "While its MachineConfigs render to that, the pool is degraded. \
             To try it again: kubectl mco retry {}",
            self.pool.name()
        );
        page.line(PLAIN, line);
    }
}

fn print_cost(page: &mut Page, cost: &Cost) {
    let forecast = &cost.forecast;
    let last_wave = forecast.nodes.values().map(|node| node.wave).max();
    let summary = match last_wave {
        None => "no node moves".to_owned(),
        Some(waves) => format!(
            "{}, at most {} at a time, in {}",
            counted(forecast.nodes.len(), "node"),
            forecast.max_unavailable,
            counted(waves, "wave")
        ),
    };
    page.line(PLAIN, format!("  Cost: {summary}"));

    for (actions, nodes) in &cost.nodes_by_actions {
        let nodes = inline_listing(nodes, MAX_LISTED_NODES);
        page.line(PLAIN, format!("    {actions}: {nodes}"));
    }

    if !cost.left_behind.is_empty() {
        let nodes = inline_listing(&cost.left_behind, MAX_LISTED_NODES);
        page.line(YELLOW, format!("  Left behind for now: {nodes}"));
        page.line(YELLOW, format!("    {}", forecast.final_status.message));
    }
}

/// Says what the rollout policy would make an ordinary rollout wait for, and a rollback does not.
fn print_overrides(page: &mut Page, policy: &ValidatedRolloutPolicy) {
    match policy.schedule.closed_period(Timestamp::now()) {
        Some(closed_period) => page.line(YELLOW, describe_override(&closed_period)),
        None => {
            let line = "  It overrides no window and no freeze now, and will wait for neither.";
            page.line(PLAIN, line);
        }
    }

    if policy.health_gates().next().is_some() {
        let line = "  A gate that is closed now does not hold it. \
                    Each counts again once it has been open.";
        page.line(YELLOW, line);
    }
}

fn describe_override(closed_period: &ClosedPeriod) -> String {
    match closed_period.freeze.as_deref() {
        None => {
            "  It overrides the policy's windows: none is open, and nodes start now.".to_owned()
        }
        Some("") => "  It overrides a freeze: nodes start now.".to_owned(),
        Some(reason) => format!("  It overrides a freeze ({reason}): nodes start now."),
    }
}
