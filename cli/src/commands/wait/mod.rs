//! `wait` blocks until a change has reached every node.
//!
//! A pool still looks `Updated` until the controller has seen a change. So this command renders the
//! pool's inputs itself, and counts the pool as done only once that result is its target.
//!
//! | Module | Job |
//! |---|---|
//! | `observation` | Reads the cluster once |
//! | `files` | Whether the user's files are in the cluster, and which pools they concern |
//! | `poll` | Picks the pools to wait for, and assesses them all once |
//! | `node_configs` | Finds the NodeConfigs that a pool has to wait for |
//! | `freshness` | Whether the MachineConfigs of a NodeConfig hold its present values |
//! | `assess` | Works out how far one pool has come |
//! | `state` | The states of a pool that is waited for, and their words |

mod assess;
mod files;
mod freshness;
mod node_configs;
mod observation;
mod poll;
mod state;

use std::time::{Duration, Instant};

use anyhow::bail;
use mco_manifests::Manifests;

use self::observation::Observation;
use self::poll::Poller;
use crate::exit::Exit;
use crate::input::{ClusterArgs, FileArgs};
use crate::output::style::{GREEN, PLAIN};
use crate::output::{Output, PollLog};

const EXAMPLE: &str = "\
Example:
  kubectl apply -f chrony.yaml && kubectl mco wait -f chrony.yaml --timeout 2h";

/// Wait until what is in the cluster now has reached every node, and all reboots and patches are
/// done. Exits 1 if a NodeConfig is refused,
/// if a pool is degraded, if none of its nodes has a daemon, or if the time is up
#[derive(clap::Args)]
#[command(after_help = EXAMPLE)]
pub(crate) struct Args {
    /// The pools [default: those that the files concern, or else all]
    pools: Vec<String>,
    #[command(flatten)]
    files: FileArgs,
    /// When to give up, such as 90s or 2h [default: never]
    #[arg(long, value_name = "TIME", value_parser = mco_crds::duration::parse)]
    timeout: Option<Duration>,
}

pub(crate) fn run(args: &Args, cluster: &ClusterArgs, output: &mut Output) -> anyhow::Result<Exit> {
    let mut files = Manifests::default();
    for object in args.files.read(output)?.applied {
        files.put(object);
    }
    output.fail_on_errors()?;
    // The files have been applied, so it is too late for their warnings.
    output.problems.clear();

    let mut connection = cluster.connect()?;
    let started = Instant::now();
    let mut poller = Poller::new(&args.pools, &files);
    let mut log = PollLog::default();

    // An error in the first read ends the command. A later one is only shown, because updating the
    // control plane takes the API server away now and then.
    let mut observation = Ok(Observation::read(&connection, &files)?);
    loop {
        match observation {
            Ok(observation) => {
                let poll = poller.assess_pools(&observation, output)?;
                if poll.is_done() {
                    log.print_new(&mut output.page, GREEN, poll.lines());
                    return Ok(Exit::Success);
                }
                log.print_new(&mut output.page, PLAIN, poll.lines());
            }
            Err(error) => log.print_new(&mut output.page, PLAIN, vec![format!("error: {error:#}")]),
        }
        // The exit status is what matters, so the wait goes on even if nobody reads the output.
        let _ = output.flush();

        if let Some(timeout) = args.timeout
            && started.elapsed() >= timeout
        {
            bail!("the time is up; see: kubectl mco status");
        }
        connection.wait_for_next_poll();
        observation = Observation::read(&connection, &files);
    }
}
