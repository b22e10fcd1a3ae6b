//! `rollback` takes a pool back to an earlier config, and says what that costs.

mod choose;
mod cost;
mod text;

use mco_rollout::Request;

use self::choose::choose_rollback;
use self::cost::estimate_cost;
use self::text::{Mode, Report};
use crate::exit::Exit;
use crate::input::ClusterArgs;
use crate::output::Output;

/// Take a pool back to an earlier config, and reject the one that it has
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pool
    pool: String,
    /// One of the configs that `history` lists [default: the last good one, or the one before that
    /// if the pool has it]
    #[arg(long, value_name = "CONFIG")]
    to: Option<String>,
    /// Say what it would cost, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    // Only a real rollback has a connection. A dry run writes nothing, so it also works on a dump.
    let connection = if args.dry_run {
        None
    } else {
        Some(cluster.connect()?)
    };
    let snapshot = match &connection {
        Some(connection) => connection.read_with_templates(&mut output.problems)?,
        None => cluster.read_with_templates(output)?,
    };
    let pool = snapshot.pool(&args.pool)?;

    let rollback = choose_rollback(&snapshot, &pool, args.to.as_deref())?;
    let mode = match &connection {
        Some(connection) => {
            connection.send_request(&pool, &Request::Rollback(rollback.clone()), output)?;
            Mode::Requested
        }
        None => Mode::DryRun,
    };

    let report = Report {
        mode,
        pool: &pool,
        rollback: &rollback,
        cost: estimate_cost(&snapshot, pool.name(), &rollback),
        // An invalid policy has no windows or health gates to report on.
        rollout_policy: snapshot.rollout_policy(pool.name()).unwrap_or_default(),
    };
    report.print(&mut output.page);
    Ok(Exit::Success)
}
