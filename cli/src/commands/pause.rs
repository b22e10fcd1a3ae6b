//! `pause` and `resume` set a pool's `spec.paused`.

use serde_json::json;

use crate::exit::Exit;
use crate::input::{ClusterArgs, Scope};
use crate::output::Output;
use crate::output::style::PLAIN;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pool
    pool: String,
}

/// The two values of `spec.paused`.
#[derive(Clone, Copy, PartialEq)]
enum PauseState {
    Paused,
    Resumed,
}

pub(crate) fn pause(
    args: &Args,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<Exit> {
    let name = &args.pool;
    update_pool(name, PauseState::Paused, cluster, output)?;

    let line = format!("Pool {name} is paused. Updates under way finish, and no other starts.");
    output.page.line(PLAIN, line);
    Ok(Exit::Success)
}

pub(crate) fn resume(
    args: &Args,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<Exit> {
    let name = &args.pool;
    update_pool(name, PauseState::Resumed, cluster, output)?;

    let line = format!("Pool {name} is not paused.");
    output.page.line(PLAIN, line);
    Ok(Exit::Success)
}

fn update_pool(
    name: &str,
    state: PauseState,
    cluster: &ClusterArgs,
    output: &mut Output,
) -> anyhow::Result<()> {
    let connection = cluster.connect()?;
    let snapshot = connection.read(Scope::Pools, &mut output.problems)?;
    let pool = snapshot.pool(name)?;

    let paused = state == PauseState::Paused;
    if pool.spec.paused != paused {
        connection.patch_pool(name, json!({"spec": {"paused": paused}}))?;
    }
    Ok(())
}
