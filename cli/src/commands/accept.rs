//! `accept` lets a pool go on that is held because a config or a control-plane node is missing.

use anyhow::ensure;
use mco_crds::text::counted;
use mco_rollout::{Fleet, PoolDecision, Request};

use crate::exit::Exit;
use crate::input::{ClusterArgs, Scope};
use crate::output::style::{BOLD, PLAIN, YELLOW};
use crate::output::{Output, Page};
use crate::snapshot::RolloutInputs;

/// Let a pool go on whose nodes run a config that the cluster lacks, or whose control plane has
/// shrunk
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The pool
    pool: String,
    /// Say what would be accepted, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let connection = cluster.connect()?;
    let snapshot = connection.read(Scope::All, &mut output.problems)?;
    let pool = snapshot.pool(&args.pool)?;
    let name = pool.name();
    ensure!(
        pool.annotations().record.is_some(),
        "no controller of ours keeps a record of pool {name} yet, so nothing is held; \
         check that it runs"
    );

    let rollout_inputs = RolloutInputs::new(&snapshot);
    let decision = rollout_inputs.decide().pools.remove(name);
    let Some(decision) = decision.filter(has_something_to_accept) else {
        let line = format!("Pool {name} has nothing to accept.");
        output.page.line(PLAIN, line);
        return Ok(Exit::Success);
    };

    if !args.dry_run {
        let request = Request::Accept {
            configs: decision.unknown_configs.clone(),
            control_plane_nodes: rollout_inputs.fleet.control_plane_nodes(),
        };
        connection.send_request(&pool, &request, output)?;
    }

    print_headline(&mut output.page, args);
    print_consequences(&mut output.page, name, &decision, &rollout_inputs.fleet);
    Ok(Exit::Success)
}

fn has_something_to_accept(decision: &PoolDecision) -> bool {
    !decision.unknown_configs.is_empty() || decision.missing_control_plane_nodes > 0
}

fn print_headline(page: &mut Page, args: &Args) {
    let name = &args.pool;
    let headline = if args.dry_run {
        format!("Pool {name} would go on. This is a dry run, and changes nothing.")
    } else {
        format!("Pool {name} goes on.")
    };
    page.line(BOLD, headline);
}

fn print_consequences(page: &mut Page, pool_name: &str, decision: &PoolDecision, fleet: &Fleet) {
    let target = &decision.record.target;
    for config in &decision.unknown_configs {
        let nodes = counted(count_nodes_on(config, pool_name, fleet), "node");
        let line = format!(
            "  {config} is replaced by {target} on {nodes}. \
             Whatever only the first has is taken off the hosts."
        );
        page.line(YELLOW, line);
    }

    if decision.missing_control_plane_nodes > 0 {
        let nodes = counted(fleet.control_plane_nodes(), "node");
        let line = format!(
            "  The control plane counts as {nodes} from now on. \
             If etcd still lists the missing ones, a reboot can cost its majority."
        );
        page.line(YELLOW, line);
    }
}

fn count_nodes_on(config: &str, pool_name: &str, fleet: &Fleet) -> usize {
    fleet.count(pool_name, |node| {
        node.is_managed() && node.current.as_ref() == config
    })
}
