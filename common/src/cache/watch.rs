//! A watch that knows how old its objects are, so that nothing is decided from a stale cache.
//!
//! A connection that has died looks the same as a resource in which nothing changes, and the API
//! server promises no heartbeat. It does end each watch request at the time that we ask for. A
//! watch is therefore a series of short requests, called *rounds*. A round that ends on time, and
//! not in the middle of a flood of changes, proves that every change up to its end has arrived.
//!
//! kube-runtime's `watcher` is not used, because it hides the ends of its requests.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::{Duration, Instant};

use kube::api::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use super::change::Change;
use super::freshness::FreshnessReporter;
use super::pace::Pace;
use super::source::{Failure, Selection, Source};
use crate::api::error::ApiError;
use crate::backoff::Backoff;

/// The length of the first round after a list or a failure, when proof is needed soon. Each later
/// round is twice as long, up to the longest that the watch's pace allows.
const FIRST_ROUND: Duration = Duration::from_secs(1);

/// The length to which rounds go back after a write, since a reply to it may follow.
const ROUND_AFTER_WRITE: Duration = Duration::from_secs(5);

/// The allowance for the network's delay when a round is shortened to end in time.
const ANSWER_TIME: Duration = Duration::from_millis(500);

/// After this long without an answer, a watch lists again. etcd may have been restored from a
/// backup meanwhile. Our resource version would then be newer than any in etcd, and the API server
/// would accept it and report no changes.
const LONG_OUTAGE: Duration = Duration::from_secs(45);

/// Watches the objects that match the field selector `fields`, until the future is dropped.
///
/// No change is missed, but changes come late while the API server is out of reach. This watch
/// does not affect the readiness of the process.
pub async fn watch_while_needed<K>(api: Api<K>, fields: String, sink: impl FnMut(Change<K>))
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let source = Source::new(api, &K::plural(&()), Selection::Fields(fields));
    let mut watch = Watch::new(source, Pace::RELAXED, FreshnessReporter::unobserved());
    watch.run(sink).await;
}

/// Like [`watch_while_needed`], for a caller that has listed the objects itself.
///
/// `sink` gets the changes that follow the resource version `position`, in their order. If the watch
/// cannot go on from there, it gives [`Change::Lost`], and starts again with a consistent list.
pub async fn watch_after_list<K>(
    api: Api<K>,
    fields: String,
    position: String,
    mut sink: impl FnMut(Change<K>),
) where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let source = Source::new(api, &K::plural(&()), Selection::Fields(fields));
    let mut watch = Watch::new(source, Pace::RELAXED, FreshnessReporter::unobserved());
    let failure = watch.follow(position, &mut sink).await;
    watch.give_up_list(failure, &mut sink).await;
    watch.run(sink).await;
}

/// Watches the metadata of the objects of any one resource that have `label`, until the future is
/// dropped.
///
/// No change is missed, but changes come late while the API server is out of reach. This watch
/// does not affect the readiness of the process.
pub async fn watch_labelled(
    client: Client,
    resource: ApiResource,
    label: &str,
    sink: impl FnMut(Change<PartialObjectMeta<DynamicObject>>),
) {
    let api = Api::all_with(client, &resource);
    let source = Source::new(api, &resource.plural, Selection::Labels(label.into()));
    let mut watch = Watch::new(source, Pace::RELAXED, FreshnessReporter::unobserved());
    watch.run(sink).await;
}

/// Passes on the changes that follow the resource version `version`, and returns the first failure.
///
/// This is for a caller that makes its own lists. It must list again after a failure, which comes
/// within ten seconds if the connection goes silent. `fields` is a field selector.
pub async fn watch_until_failure<K>(
    api: Api<K>,
    fields: Option<String>,
    mut version: String,
    mut sink: impl FnMut(Change<K>),
) -> ApiError
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let path = api.resource_url().to_owned();
    let selection = fields.map_or(Selection::All, Selection::Fields);
    let source = Source::new(api, &path, selection);
    let mut watch = Watch::new(source, Pace::STRICT, FreshnessReporter::unobserved());
    loop {
        if let Err(failure) = watch.run_round(&mut version, &mut sink).await {
            return failure.error;
        }
    }
}

/// What a watch does after a failure.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recovery {
    /// Go on from the last change if that is possible. The watch is stale until it has caught up.
    Resume,
    /// Give [`Change::Lost`] and list again, for a reader that does not look at the freshness.
    ListAgain,
}

/// A watch on one resource.
pub(crate) struct Watch<K> {
    source: Source<K>,
    pub(super) pace: Pace,
    pub(crate) reporter: FreshnessReporter,
    pub(crate) recovery: Recovery,
    /// Signals that this process is about to write to one of the watched objects.
    pub(super) writes: Arc<Notify>,
    next_round: Duration,
    backoff: Backoff,
}

impl<K> Watch<K>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    pub(crate) fn new(source: Source<K>, pace: Pace, reporter: FreshnessReporter) -> Self {
        Self {
            source,
            pace,
            reporter,
            recovery: Recovery::Resume,
            writes: Arc::default(),
            next_round: FIRST_ROUND,
            backoff: Backoff::default(),
        }
    }

    /// Passes each change to `sink`, and recovers from each failure. This never returns.
    pub(crate) async fn run(&mut self, mut sink: impl FnMut(Change<K>)) {
        loop {
            let failure = match self.list(&mut sink).await {
                Ok(position) => self.follow(position, &mut sink).await,
                Err(failure) => failure,
            };
            self.give_up_list(failure, &mut sink).await;
        }
    }

    /// Withdraws the objects so far, and waits until it is time for a new list.
    async fn give_up_list(&mut self, failure: Failure, sink: &mut impl FnMut(Change<K>)) {
        self.reporter.set_stale();
        sink(Change::Lost);
        self.wait_after(failure).await;
    }

    /// Lists the objects, and returns the resource version from which their changes follow.
    async fn list(&mut self, sink: &mut impl FnMut(Change<K>)) -> Result<String, Failure> {
        // All pages show the objects as they were when the first was asked for.
        let started = Instant::now();
        let position = self.source.list(sink).await?;
        sink(Change::Synced);

        self.reporter.set_fresh_until(started + self.pace.max_age());
        self.next_round = FIRST_ROUND;
        Ok(position)
    }

    /// Watches round after round, until a failure that calls for a new list.
    async fn follow(&mut self, mut position: String, sink: &mut impl FnMut(Change<K>)) -> Failure {
        let mut outage_start = None;
        loop {
            let Err(failure) = self.run_round(&mut position, sink).await else {
                outage_start = None;
                continue;
            };
            if !failure.can_resume || self.recovery == Recovery::ListAgain {
                return failure;
            }
            // An API server that asks us to wait is there, and a list would add to its load.
            if failure.retry_after.is_zero() {
                outage_start.get_or_insert_with(Instant::now);
            }

            self.reporter.set_stale();
            self.next_round = FIRST_ROUND;
            self.wait_after(failure).await;
            if outage_start.is_some_and(|start| start.elapsed() > LONG_OUTAGE) {
                return self.source.long_outage();
            }
        }
    }

    /// Succeeds if the round runs to its end, or is given up in favour of a shorter one.
    async fn run_round(
        &mut self,
        position: &mut String,
        sink: &mut impl FnMut(Change<K>),
    ) -> Result<(), Failure> {
        let fresh_until = self.reporter.freshness().deadline();
        let length = fit_round(self.next_round, fresh_until);
        self.next_round = (self.next_round * 2).min(self.pace.longest_round);

        // The API server starts its timer after this moment, so the round cannot end any sooner.
        let due_end = Instant::now() + length;
        let mut give_up_at = due_end + self.pace.grace;
        if let Some(fresh_until) = fresh_until {
            give_up_at = give_up_at.min(fresh_until);
        }

        let round = tokio::select! {
            round = self.source.watch_for(length, position, sink) => round?,
            () = tokio::time::sleep_until(give_up_at.into()) => return Err(self.source.silence()),
            () = shorten_after_write(&self.writes, due_end, &mut self.next_round) => return Ok(()),
        };

        // If not even the longest round makes a stale watch fresh, no later one will.
        let was_last_chance = fresh_until.is_none() && length == self.pace.longest_round;
        match round.lag() {
            Some(lag) => {
                self.reporter
                    .set_fresh_until(due_end + self.pace.max_age() - lag);
                self.backoff = Backoff::default();
            }
            None if was_last_chance => return Err(self.source.endless_backlog()),
            // The API server sends no bookmark in a very short round, so a later round may still
            // bring the proof.
            None => {}
        }
        Ok(())
    }

    async fn wait_after(&mut self, failure: Failure) {
        if failure.error.is_routine() {
            tracing::debug!("{}", failure.error);
        } else {
            tracing::warn!("{}", failure.error);
        }
        tokio::time::sleep(failure.retry_after + self.backoff.fail()).await;
    }
}

/// Shortens a round so that its proof can arrive before the watch goes stale. The API server takes
/// only whole seconds.
fn fit_round(wanted: Duration, fresh_until: Option<Instant>) -> Duration {
    let Some(fresh_until) = fresh_until else {
        return wanted;
    };
    let time_left = fresh_until.saturating_duration_since(Instant::now() + ANSWER_TIME);
    Duration::from_secs(time_left.as_secs()).clamp(FIRST_ROUND, wanted)
}

/// Shortens the next round at each write. Returns if the present round, which lasts until
/// `due_end`, is too long as well and should be given up.
async fn shorten_after_write(writes: &Notify, due_end: Instant, next_round: &mut Duration) {
    loop {
        writes.notified().await;
        *next_round = ROUND_AFTER_WRITE.min(*next_round);
        if due_end > Instant::now() + ROUND_AFTER_WRITE {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_ends_before_the_watch_would_go_stale() {
        let wanted = Duration::from_secs(60);
        let fit = |seconds_left| {
            let fresh_until = Instant::now() + Duration::from_secs(seconds_left);
            fit_round(wanted, Some(fresh_until))
        };

        assert_eq!(fit_round(wanted, None), wanted);
        assert_eq!(fit(70), wanted);
        assert!((FIRST_ROUND..Duration::from_secs(5)).contains(&fit(5)));
        assert_eq!(fit(0), FIRST_ROUND);
    }
}
