//! `wait` blocks until a change has reached every node.
//!
//! A pool still looks `Updated` until the controller has seen a change. So this command renders the
//! pool's inputs itself, and counts the pool as done only once that result is its target.
//!
//! While it waits, the command follows watches. One of those can lag behind another, and a pool that
//! has not been given its next config yet then looks done. So a watch only tells the command when to
//! list the cluster again, and every verdict comes from those lists.
//!
//! | Module | Job |
//! |---|---|
//! | `observation` | Reads the cluster once |
//! | `files` | Whether the user's files are in the cluster, and which pools they concern |
//! | `look` | Picks the pools to wait for, and assesses them all once |
//! | `node_configs` | Finds the NodeConfigs that a pool has to wait for |
//! | `freshness` | Whether the MachineConfigs of a NodeConfig hold its present values |
//! | `assess` | Works out how far one pool has come |
//! | `state` | The states of a pool that is waited for, and their words |

mod assess;
mod files;
mod freshness;
mod look;
mod node_configs;
mod observation;
mod state;

use std::time::{Duration, Instant};

use anyhow::ensure;
use mco_manifests::Manifests;

use self::look::Waiter;
use self::observation::Observation;
use crate::exit::Exit;
use crate::input::{ClusterArgs, FileArgs};
use crate::output::style::{GREEN, PLAIN};
use crate::output::{ChangeLog, Output};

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
    connection.follow();
    let started = Instant::now();
    let deadline = args
        .timeout
        .and_then(|timeout| started.checked_add(timeout));
    connection.set_deadline(deadline);
    let mut waiter = Waiter::new(&args.pools, &files);
    let mut log = ChangeLog::default();

    // An error in the first read ends the command. A later one is only shown, because updating the
    // control plane takes the API server away now and then.
    let mut observation = Ok(Observation::read(&connection, &files)?);
    let mut is_from_new_lists = true;
    loop {
        // If the cluster cannot be read, another try would only delay the end.
        let may_be_stale = observation.is_ok() && !is_from_new_lists;
        let progress = Progress::of(observation, &mut waiter, output);
        let is_time_up = deadline.is_some_and(|deadline| Instant::now() >= deadline);

        let would_end = is_time_up || !matches!(progress, Progress::Waiting(_));
        if would_end && may_be_stale {
            output.problems.clear();
            connection.forget_mirrors();
            observation = Observation::read(&connection, &files);
            is_from_new_lists = true;
            continue;
        }

        match progress {
            Progress::Done(lines) => {
                log.print_new(&mut output.page, GREEN, lines);
                return Ok(Exit::Success);
            }
            Progress::Failed(error) => return Err(error),
            Progress::Waiting(lines) => log.print_new(&mut output.page, PLAIN, lines),
        }
        // The exit status is what matters, so the wait goes on even if nobody reads the output.
        let _ = output.flush();
        ensure!(!is_time_up, "the time is up; see: kubectl mco status");

        let deadlines = [deadline, waiter.next_end_of_grace()];
        connection.wait_for_change(deadlines.into_iter().flatten().min());
        observation = Observation::read(&connection, &files);
        is_from_new_lists = false;
    }
}

/// What one look says of the whole wait, with the lines to print.
enum Progress {
    Waiting(Vec<String>),
    Done(Vec<String>),
    Failed(anyhow::Error),
}

impl Progress {
    fn of(
        observation: anyhow::Result<Observation>,
        waiter: &mut Waiter,
        output: &mut Output,
    ) -> Self {
        let observation = match observation {
            Ok(observation) => observation,
            Err(error) => return Self::Waiting(vec![format!("error: {error:#}")]),
        };
        match waiter.assess_pools(&observation, output) {
            Ok(pools) if pools.is_done() => Self::Done(pools.lines()),
            Ok(pools) => Self::Waiting(pools.lines()),
            Err(error) => Self::Failed(error),
        }
    }
}
