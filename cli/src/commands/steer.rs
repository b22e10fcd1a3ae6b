//! `pause`, `resume`, `rollback` and `retry`: the commands that write. Each is one patch of one pool.

use anyhow::{Context, bail, ensure};
use mco_crds::Rollback;
use mco_crds::names::annotation::ROLLBACK;
use mco_render::plan::{Plan, Policy};
use serde_json::json;

use crate::input::{ClusterArgs, Pool, Reading};
use crate::output::changes::actions_text;
use crate::output::{Output, Style};

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The pool
    pool: String,
}

/// Take a pool back to an earlier config, until its MachineConfigs change
#[derive(clap::Args)]
pub(crate) struct RollbackArgs {
    /// The pool
    pool: String,
    /// One of the configs that `history` lists [default: the last one that was rolled out in full before this]
    #[arg(long, value_name = "CONFIG")]
    to: Option<String>,
}

pub(crate) fn set_paused(
    args: &Named,
    paused: bool,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<u8> {
    let connection = cluster.connect()?;
    let state = connection.read(Reading::POOLS, output)?;
    let pool = state.pool(&args.pool)?;
    if pool.spec.paused != paused {
        connection.patch_pool(&pool, None, json!({"spec": {"paused": paused}}))?;
    }
    let effect = if paused {
        "paused. Updates under way finish, and no other starts."
    } else {
        "not paused."
    };
    output
        .page
        .line(Style::Plain, format!("Pool {} is {effect}", args.pool));
    Ok(0)
}

pub(crate) fn rollback(
    args: &RollbackArgs,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<u8> {
    let connection = cluster.connect()?;
    let state = connection.read(Reading::CONFIGS, output)?;
    let (pool, name) = (state.pool(&args.pool)?, &args.pool);
    let from = pool.rendered_from().with_context(|| {
        format!("no controller of ours has rendered pool {name}; undo the change itself")
    })?;
    let to = args.to.clone().map_or_else(|| previous(&pool), Ok)?;
    let good = state
        .stored(&to)
        .filter(|_| mco_render::pool_of(&to) == Some(name));
    let good = good.with_context(|| {
        format!("pool {name} has no config {to:?}; choose one from: kubectl mco history {name}")
    })?;
    ensure!(
        to != from.config,
        "{to} is what the pool's MachineConfigs render to; to return to it, run: kubectl mco retry {name}"
    );

    let rollback = Rollback {
        from: from.config,
        to: to.clone(),
        reason: "an administrator asked for it".into(),
    };
    let patch = json!({"metadata": {"annotations": {ROLLBACK: json!(rollback).to_string()}}});
    connection.patch_pool(&pool, Some(&pool.spec.target.name), patch)?;
    let policy = Policy::new(
        &state
            .machine_configuration(&mut Vec::new())
            .node_disruption_policy,
    );
    let plan = Plan::new(
        &state.stored(&pool.spec.target.name).unwrap_or_default(),
        &good,
        &policy,
    );
    output
        .page
        .line(Style::Bold, format!("Pool {name} goes back to {to}."));
    output.page.line(
        Style::Plain,
        format!(
            "On nodes that have {}: {}.",
            pool.spec.target.name,
            actions_text(&plan.actions())
        ),
    );
    output.page.line(
        Style::Plain,
        format!("It stays there, degraded, until its MachineConfigs change or you run: kubectl mco retry {name}"),
    );
    if pool.spec.paused {
        output.page.line(
            Style::Yellow,
            format!("No node moves until you run: kubectl mco resume {name}"),
        );
    }
    Ok(0)
}

fn previous(pool: &Pool) -> anyhow::Result<String> {
    if let Some(Rollback { to, .. }) = pool.rollback() {
        bail!(
            "pool {} has been rolled back to {to} already; to go further, name a config with --to",
            pool.name()
        );
    }
    let mut finished = pool.rolled_out().into_iter().map(|(config, _)| config);
    finished
        .find(|config| *config != pool.spec.target.name)
        .with_context(|| format!("pool {} has no earlier config", pool.name()))
}

pub(crate) fn retry(
    args: &Named,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<u8> {
    let connection = cluster.connect()?;
    let state = connection.read(Reading::POOLS, output)?;
    let (pool, name) = (state.pool(&args.pool)?, &args.pool);
    let rollback = pool.rollback().with_context(|| {
        format!("pool {name} has not been rolled back; see what it waits for with: kubectl mco status {name}")
    })?;
    connection.patch_pool(
        &pool,
        Some(&pool.spec.target.name),
        json!({"metadata": {"annotations": {ROLLBACK: null}}}),
    )?;
    output.page.line(
        Style::Plain,
        format!("Pool {name} tries {} again.", rollback.from),
    );
    Ok(0)
}
