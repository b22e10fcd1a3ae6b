//! `accept`: let a pool go on that is held because something is missing.

use anyhow::ensure;
use mco_rollout::Request;

use crate::input::{ClusterArgs, Reading, Rollouts};
use crate::output::{Output, Style, counted};

/// Let a pool go on whose nodes run a config that the cluster lacks, or whose control plane has shrunk
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pool
    pool: String,
    /// Say what would be accepted, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<u8> {
    let connection = cluster.connect()?;
    let state = connection.read(Reading::ALL, output)?;
    let pool = state.pool(&args.pool)?;
    let name = pool.name();
    ensure!(
        pool.annotations().record.is_some(),
        "no controller of ours keeps a record of pool {name} yet, so nothing is held; check that it runs"
    );

    let rollouts = Rollouts::of(&state);
    let decided = rollouts.decide().pools.remove(name);
    let Some(decided) =
        decided.filter(|it| !it.unknown_configs.is_empty() || it.missing_control_plane_nodes > 0)
    else {
        output
            .page
            .line(Style::Plain, format!("Pool {name} has nothing to accept."));
        return Ok(0);
    };
    let control_plane_nodes = rollouts.fleet.control_plane_nodes();
    if args.dry_run {
        output.page.line(
            Style::Bold,
            format!("Pool {name} would go on. This is a dry run, and changes nothing."),
        );
    } else {
        let request = Request::Accept {
            configs: decided.unknown_configs.clone(),
            control_plane_nodes,
        };
        connection.ask(&pool, &request, output)?;
        output
            .page
            .line(Style::Bold, format!("Pool {name} goes on."));
    }

    for config in &decided.unknown_configs {
        let nodes = rollouts
            .fleet
            .count(name, |node| node.is_managed() && *node.current == **config);
        let line = format!(
            "  {config} is replaced by {} on {}. Whatever only the first has is taken off the hosts.",
            decided.record.target,
            counted(nodes, "node")
        );
        output.page.line(Style::Yellow, line);
    }
    if decided.missing_control_plane_nodes > 0 {
        let line = format!(
            "  The control plane counts as {} from now on. If etcd still lists the missing ones, a reboot can cost its majority.",
            counted(control_plane_nodes, "node")
        );
        output.page.line(Style::Yellow, line);
    }
    Ok(0)
}
