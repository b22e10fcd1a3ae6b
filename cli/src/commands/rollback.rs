//! `rollback`: take a pool back to an earlier config, and say what that costs.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use mco_crds::Rollback;
use mco_crds::parsed::Policy;
use mco_render::HostConfig;
use mco_render::plan::{self, Plan};
use mco_rollout::{Record, Request};

use crate::input::{ClusterArgs, Pool, Reading, Rollouts, State};
use crate::output::changes::actions_text;
use crate::output::{Output, Page, Style, counted, listing};

/// The most nodes that one line names.
const LISTED: usize = 10;

/// Take a pool back to an earlier config, and reject the one that it has
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pool
    pool: String,
    /// One of the configs that `history` lists [default: the last good one, or the one before that if the pool has it]
    #[arg(long, value_name = "CONFIG")]
    to: Option<String>,
    /// Say what it would cost, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let connection = if args.dry_run {
        None
    } else {
        Some(cluster.connect()?)
    };
    let state = match &connection {
        Some(connection) => connection.read(Reading::ALL, output)?,
        None => cluster.read_only(Reading::ALL, output)?,
    };
    let pool = state.pool(&args.pool)?;
    let name = pool.name();
    let rollback = choose(args, &state, &pool)?;
    let Rollback { from, to, .. } = rollback.clone();
    let request = Request::Rollback(rollback);

    let headline = match &connection {
        Some(connection) => {
            connection.ask(&pool, &request, output)?;
            format!("Pool {name} goes back to {to}.")
        }
        None => {
            format!("Pool {name} would go back to {to}. This is a dry run, and changes nothing.")
        }
    };
    let page = &mut output.page;
    page.line(Style::Bold, headline);
    print_cost(page, &state, name, &to, request);
    if let Some(Ok(policy)) = state.policy(name) {
        print_overrides(page, &policy);
    }
    if pool.spec.paused {
        page.line(
            Style::Yellow,
            format!(
                "The pool is paused, so no node moves until you run: kubectl mco resume {name}"
            ),
        );
    }
    let is_rejected = if args.dry_run {
        "would be rejected"
    } else {
        "is rejected"
    };
    page.line(Style::Plain, format!("{from} {is_rejected}."));
    page.line(Style::Plain, format!("While its MachineConfigs render to that, the pool is degraded. To try it again: kubectl mco retry {name}"));
    Ok(0)
}

fn choose(args: &Args, state: &State, pool: &Pool) -> anyhow::Result<Rollback> {
    let name = pool.name();
    let record = state.record(pool).record;
    ensure!(
        record.rendered.is_some(),
        "no controller of ours has rendered pool {name}; undo the change itself"
    );
    let to = match &args.to {
        Some(to) => to.clone(),
        None => default_way_back(state, name, &record)?,
    };
    ensure!(
        mco_crds::names::pool_of(&to) == Some(name) && state.stored(&to).is_some(),
        "pool {name} has no config {to:?}; choose one from: kubectl mco history {name}"
    );
    if to == record.wanted && record.active_rollback().is_some() {
        bail!(
            "{to} is what the pool's MachineConfigs render to; to return to it, run: kubectl mco retry {name}"
        );
    }
    let from = if to == record.wanted {
        config_being_left(state, name, &record)?
    } else {
        record.wanted
    };
    Ok(Rollback {
        from,
        to,
        reason: "an administrator asked for it".into(),
    })
}

/// For a change that has been undone already: the config that nodes still have from it.
fn config_being_left(state: &State, pool: &str, record: &Record) -> anyhow::Result<String> {
    let to = &record.wanted;
    let is_earlier = record.history.iter().any(|entry| entry.config == *to);
    let is_being_undone =
        |config: &&str| record.is_unproven(pool, config) || record.goes_back(config, to);
    let fleet = Rollouts::of(state).fleet;
    let mut configs = fleet.groups(pool).map(|(node, _)| &*node.desired);
    let config = configs.find(is_being_undone).filter(|_| is_earlier).with_context(|| {
        format!("{to} is the pool's target already; see what it waits for with: kubectl mco status {pool}")
    })?;
    Ok(config.to_owned())
}

fn default_way_back(state: &State, pool: &str, record: &Record) -> anyhow::Result<String> {
    if let Some(rollback) = record.active_rollback() {
        // Asking again for a rollback that is under way lets it past the gates.
        let fleet = Rollouts::of(state).fleet;
        let is_under_way = fleet.count(pool, |node| {
            node.is_managed() && *node.desired != *rollback.to
        }) > 0;
        ensure!(
            is_under_way,
            "pool {pool} has been rolled back to {} already; to go further, name a config with --to",
            rollback.to
        );
        return Ok(rollback.to.clone());
    }
    // After an undone change, the last good config is the target, and nodes are still on their way to it.
    let is_on_its_way = record
        .rollout
        .as_ref()
        .is_some_and(|rollout| rollout.target != record.target || rollout.is_undoing());
    let good = if is_on_its_way {
        record.last_good()
    } else {
        record.last_good_before(&record.target)
    };
    let good = good.with_context(|| {
        format!("pool {pool} has no earlier config that is known to be good; see: kubectl mco history {pool}")
    })?;
    Ok(good.to_owned())
}

/// The nodes that move, by what each has to do, and those that stay behind.
fn print_cost(page: &mut Page, state: &State, pool: &str, to: &str, request: Request) {
    let mut rollouts = Rollouts::of(state);
    rollouts.suppose_request(pool, request);
    rollouts.suppose_unpaused();
    let Some(forecast) = rollouts.forecast().remove(pool) else {
        return;
    };

    let disruption = plan::Policy::new(
        &state
            .machine_configuration(&mut Vec::new())
            .node_disruption_policy,
    );
    let good = state.stored(to).unwrap_or_default();
    let mut by_actions = BTreeMap::<String, Vec<String>>::new();
    let mut left_behind = Vec::new();
    for (node, places) in rollouts
        .fleet
        .groups(pool)
        .filter(|(node, _)| node.is_managed() && *node.desired != *to)
    {
        let own: HostConfig = state.stored(&node.desired).unwrap_or_default();
        let actions = actions_text(&Plan::new(&own, &good, &disruption).actions());
        for name in places.iter().map(|place| place.name().to_owned()) {
            if forecast.nodes.contains_key(&name) {
                by_actions.entry(actions.clone()).or_default().push(name);
            } else {
                left_behind.push(name);
            }
        }
    }

    match forecast.nodes.values().map(|node| node.wave).max() {
        None => page.line(Style::Plain, "  Cost: no node moves"),
        Some(waves) => {
            let nodes = counted(forecast.nodes.len(), "node");
            let line = format!(
                "  Cost: {nodes}, at most {} at a time, in {}",
                forecast.max_unavailable,
                counted(waves, "wave")
            );
            page.line(Style::Plain, line);
        }
    }
    for (actions, nodes) in by_actions {
        page.line(
            Style::Plain,
            format!("    {actions}: {}", listing(&nodes, LISTED)),
        );
    }
    if !left_behind.is_empty() {
        page.line(
            Style::Yellow,
            format!("  Left behind for now: {}", listing(&left_behind, LISTED)),
        );
        page.line(
            Style::Yellow,
            format!("    {}", forecast.final_status.message),
        );
    }
}

/// What the policy would make an ordinary rollout wait for.
fn print_overrides(page: &mut Page, policy: &Policy) {
    match policy
        .schedule
        .shut(Timestamp::now())
        .map(|shut| shut.freeze)
    {
        None => page.line(
            Style::Plain,
            "  It overrides no window and no freeze now, and will wait for neither.",
        ),
        Some(None) => page.line(
            Style::Yellow,
            "  It overrides the policy's windows: none is open, and nodes start now.",
        ),
        Some(Some(reason)) => {
            let reason = if reason.is_empty() {
                reason
            } else {
                format!(" ({reason})")
            };
            page.line(
                Style::Yellow,
                format!("  It overrides a freeze{reason}: nodes start now."),
            );
        }
    }
    if !policy.gates.is_empty() {
        page.line(Style::Yellow, "  A gate that is closed now does not hold it. Each counts again once it has been open.");
    }
}
