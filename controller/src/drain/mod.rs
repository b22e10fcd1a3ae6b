//! The loop that answers the daemons' drain requests, with one task for each node that needs one.
//!
//! A daemon and the controller agree on a drain in a *handshake* of two annotations on the node.
//! The daemon writes a request, for a drain or an uncordon, into `desiredDrain`. The controller
//! carries it out, and answers by copying it to `lastAppliedDrain`.
//!
//! The rollout loop admits a drain against the budget, by cordoning the node. This loop does the
//! rest: it evicts the node's pods, tells the daemon, and lifts the cordon when the daemon asks.
//! Everything that a drain must remember is in the node's annotations, so a new leader carries on
//! where the last one stopped.
//!
//! | Module | What it does |
//! |---|---|
//! | `job` | Takes one step of the handshake with one node's daemon |
//! | `steps` | Drains one node: its load balancers, its pods and its volumes |
//! | `volumes` | Waits for the evicted pods' volumes to detach |
//! | `evict` | Evicts one node's pods until none is left |
//! | `retries` | Says when each eviction is tried again |
//! | `obstacles` | Says which pods hold a drain up |
//! | `context` | Holds what the tasks share |
//! | `report` | Publishes the state of drains, for the status loop and as metrics and events |
//! | `pods` | Tracks the pods that must leave a node |
//! | `staying` | Says which pods stay on it |
//! | `cached_pods` | Lists a node's pods from the API server's cache |

mod cached_pods;
mod context;
mod evict;
mod job;
mod obstacles;
mod pods;
mod report;
mod retries;
mod staying;
mod steps;
mod volumes;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use mco_common::{Context, reconcile_span};
use mco_rollout::Fleet;
use tokio::sync::{Semaphore, watch};
use tokio::task::{AbortHandle, JoinError, JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use self::context::DrainContext;
use self::job::Job;
use self::report::DrainReporter;
pub(crate) use self::report::{DrainReport, DrainReports};
pub(crate) use self::staying::ControllerPods;
use crate::metrics::Metrics;
use crate::observe::Caches;

/// The loop's name in logs and metrics.
const NAME: &str = "drain";

/// All drains together may have this many each of lists, evictions and writes to nodes under way.
const MAX_CONCURRENT_REQUESTS: usize = 16;

/// Each pass looks at every node that drains. With hundreds of those, a pass for each change of a node
/// would take a third of the controller's time, so the changes within this pause share one.
const PAUSE_AFTER_PASS: Duration = Duration::from_millis(20);

/// Starts the loop, and returns the channel on which it reports the state of each drain.
pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    controller_pods: ControllerPods,
    metrics: &Metrics,
) -> watch::Receiver<DrainReports> {
    let (report_sender, reports) = watch::channel(DrainReports::new());
    let drain_context = DrainContext {
        cluster: context.cluster().clone(),
        fleet: caches.fleet.subscribe(),
        fleet_freshness: caches.fleet_freshness.clone(),
        policies: caches.policies.clone(),
        controller_pods,
        list_permits: Semaphore::new(MAX_CONCURRENT_REQUESTS),
        eviction_permits: Semaphore::new(MAX_CONCURRENT_REQUESTS),
        node_write_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_REQUESTS)),
        reporter: DrainReporter::new(context.cluster().clone(), report_sender, metrics.clone()),
        error_count: context.errors_of(NAME),
    };
    let drain_loop = DrainLoop {
        context: Arc::new(drain_context),
        running: BTreeMap::new(),
        tasks: JoinSet::new(),
    };

    let run = drain_loop.run(context.stop());
    context.spawn(run.instrument(reconcile_span(NAME)));
    reports
}

/// Keeps a task running for each node's job, for as long as the node needs that job.
struct DrainLoop {
    context: Arc<DrainContext>,
    /// By node name.
    running: BTreeMap<String, RunningJob>,
    tasks: JoinSet<()>,
}

struct RunningJob {
    job: Job,
    task: AbortHandle,
}

impl DrainLoop {
    async fn run(mut self, stop: CancellationToken) {
        let mut fleet = self.context.fleet.clone();
        let mut freshness = self.context.fleet_freshness.changes();
        loop {
            while let Some(ended) = self.tasks.try_join_next() {
                pass_on_panic(ended);
            }

            let jobs = needed_jobs(&fleet.borrow_and_update());
            self.abort_outdated_jobs(&jobs);
            if self.context.is_fleet_current() {
                self.spawn_new_jobs(jobs);
            }

            tokio::time::sleep(PAUSE_AFTER_PASS).await;
            tokio::select! {
                _ = fleet.changed() => {}
                _ = freshness.changed() => {}
                Some(ended) = self.tasks.join_next() => pass_on_panic(ended),
                () = stop.cancelled() => return,
            }
        }
    }

    fn abort_outdated_jobs(&mut self, needed: &BTreeMap<String, Job>) {
        let outdated = self
            .running
            .extract_if(.., |node, running| needed.get(node) != Some(&running.job));
        for (node, running) in outdated {
            running.task.abort();
            self.context.reporter.forget(&node);
        }
    }

    fn spawn_new_jobs(&mut self, needed: BTreeMap<String, Job>) {
        for (node, job) in needed {
            if self.running.contains_key(&node) {
                continue;
            }
            let run = job.clone().run(node.clone(), self.context.clone());
            let task = self.tasks.spawn(run.in_current_span());
            self.running.insert(node, RunningJob { job, task });
        }
    }
}

/// A task also ends with an error when it is aborted, which is expected.
fn pass_on_panic(ended: Result<(), JoinError>) {
    if let Err(error) = ended
        && let Ok(panic) = error.try_into_panic()
    {
        std::panic::resume_unwind(panic);
    }
}

/// The job that each node needs as far as the cache knows, by node name.
fn needed_jobs(fleet: &Fleet) -> BTreeMap<String, Job> {
    let mut jobs = BTreeMap::new();
    for node in fleet.nodes_with_handshake() {
        if let Some(job) = Job::needed_by(node, fleet) {
            jobs.insert(node.name().to_owned(), job);
        }
    }
    jobs
}
