//! The background task that applies the target, and then keeps it applied.
//!
//! The task makes passes over the release. A pass never waits for an object: it reports what is
//! unfinished, and the next pass looks again.
//!
//! | Module | Job |
//! |---|---|
//! | [`applier`] | Makes one pass. |
//! | [`order`] | Says which manifests wait for which. |
//! | [`object`] | Applies, creates or deletes one object. |
//! | [`dropped_fields`] | Lets go of the fields that a manifest no longer has. |
//! | [`workload`] | Says which rollouts, and which of their pods, an update waits for. |
//! | [`health`] | Says whether an applied object is done. |
//! | [`kinds`] | Discovers the release's kinds, and watches the applied objects. |
//! | [`errors`] | Gives a reason and a message to a failure to apply a manifest. |

mod applier;
mod dropped_fields;
mod errors;
mod health;
mod kinds;
mod object;
mod order;
mod workload;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use mco_common::{Backoff, Cluster, Store, reconcile_span};
use mco_crds::ClusterOperatorStatus;
use mco_release::Payload;
use mco_web::Unavailable;
use tracing::Instrument;

use self::applier::Applier;
use crate::decide::{ApplyInput, ApplyReport, FailureReason, Mode, Problem, UnfinishedObject};
use crate::payloads::Payloads;
use crate::task::{TaskIo, resync_period};

/// The least time between passes. This also slows a fight with another controller over an object.
const MIN_INTERVAL: Duration = Duration::from_millis(250);

/// Applies the task's release, starting in `mode`, and publishes a report after each pass.
pub(crate) async fn run(
    cluster: Cluster,
    operators: Store<ClusterOperatorStatus>,
    payloads: Payloads,
    mode: Mode,
    io: TaskIo<ApplyInput, ApplyReport>,
) {
    let payload = load_with_retries(&payloads, mode, &io).await;
    let mut applier = Applier::new(cluster, operators, payload, &io.input, mode);

    let mut triggers = applier.triggers();
    let mut backoff = Backoff::default();
    let mut next_resync = Instant::now() + resync_period();
    loop {
        if Instant::now() >= next_resync {
            next_resync = Instant::now() + resync_period();
            applier.recheck_all();
        }

        // A pass that cannot see the ClusterOperators has nothing to publish.
        let pass = applier.pass().instrument(reconcile_span("release"));
        if pass.await.is_ok() {
            let has_changed = io.publish(applier.report().clone());
            if has_changed {
                backoff = Backoff::default();
            }
        }

        let report = applier.report();
        let pause = if report.unfinished.is_empty() && report.deleting.is_empty() {
            next_resync.saturating_duration_since(Instant::now())
        } else {
            backoff.fail()
        };
        tokio::time::sleep(MIN_INTERVAL).await;
        // The next pass starts on a change or after the pause, whichever comes first.
        let _ = tokio::time::timeout(pause, triggers.changed()).await;
    }
}

/// Loads the target's files. Until that succeeds, the release itself is reported as failed.
async fn load_with_retries(
    payloads: &Payloads,
    mode: Mode,
    io: &TaskIo<ApplyInput, ApplyReport>,
) -> Arc<Payload> {
    let target = &io.input.target;
    let since = Timestamp::now();
    let mut backoff = Backoff::default();
    loop {
        let error = match payloads.load_target(target).await {
            Ok(payload) => return payload,
            Err(error) => error,
        };

        let message = format!("cannot load the release {}: {error:#}", target.image());
        let mut report = ApplyReport::empty(mode);
        report.unfinished.push(UnfinishedObject {
            name: target.image().into(),
            problem: Problem::failed(FailureReason::UpdatePayloadRetrievalFailed, message),
            since,
        });
        io.publish(report);

        let pause = if error.is::<Unavailable>() {
            backoff.fail()
        } else {
            resync_period()
        };
        tokio::time::sleep(pause).await;
    }
}
