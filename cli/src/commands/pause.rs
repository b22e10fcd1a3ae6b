//! `pause` and `resume`.

use serde_json::json;

use crate::input::{ClusterArgs, Reading};
use crate::output::{Output, Style};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pool
    pool: String,
}

pub(crate) fn set_paused(
    args: &Args,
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
