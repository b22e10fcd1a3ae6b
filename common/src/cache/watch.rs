//! A watch that says when it has fallen behind, so that nothing is decided from a stale cache.
//!
//! This builds on kube-runtime's `watcher`, but not on its `reflector`. After an error the watcher
//! resumes by itself, and neither of the two can tell when the resumed watch has caught up. Here
//! every error is reported as [`Change::Lost`], and the watch starts over with a full list.

use std::fmt::Debug;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

use crate::api::error::ApiError;
use crate::backoff::Backoff;
use crate::readiness::{NotReadyGuard, Readiness};

/// The number of objects in one page of a list. A whole page is in memory at once, and objects can
/// be large.
const PAGE_SIZE: u32 = 200;

/// How long a list waits for its next page.
const PAGE_DEADLINE: Duration = Duration::from_secs(60);

/// How long one watch request lasts. A connection that died silently is noticed after this time.
const WATCH_TIMEOUT_SECONDS: u32 = 60;

/// A watch that lasted longer than this was working, so its failure starts a new backoff.
const BACKOFF_RESET_AFTER: Duration = Duration::from_secs(60);

/// One event of a watch.
///
/// A watch first gives `Listed` for each object and then `Synced`. `Applied` and `Deleted` follow
/// as objects change. `Lost` can come at any point, and the sequence then starts again.
#[derive(Debug)]
pub enum Change<K> {
    /// The watch has failed, so the objects received so far may be out of date.
    Lost,
    /// One object of a list.
    Listed(K),
    /// The list is complete. An object that was not in it no longer exists.
    Synced,
    /// An object was created or changed.
    Applied(K),
    /// An object was deleted.
    Deleted(K),
}

/// Watches the objects that match the field selector `fields`, until the future is dropped.
///
/// This watch does not affect the readiness of the process.
pub async fn watch_while_needed<K>(api: Api<K>, fields: String, sink: impl FnMut(Change<K>))
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let selection = watcher::Config::default().fields(&fields);
    let watch = Watch::new(api, &K::plural(&()), selection, Readiness::default());
    watch.run(sink).await;
}

/// Watches the metadata of the objects of any one resource that have `label`, until the future is
/// dropped.
///
/// This watch does not affect the readiness of the process.
pub async fn watch_labelled(
    client: Client,
    resource: ApiResource,
    label: &str,
    sink: impl FnMut(Change<PartialObjectMeta<DynamicObject>>),
) {
    let api = Api::all_with(client, &resource);
    let selection = watcher::Config::default().labels(label);
    let watch = Watch::new(api, &resource.plural, selection, Readiness::default());
    watch.run(sink).await;
}

/// A watch on one resource, which keeps the process from being ready while it is behind.
pub(crate) struct Watch<K> {
    api: Api<K>,
    config: watcher::Config,
    /// Completes the words "cannot ..." in an error message.
    action: String,
    readiness: Readiness,
    state: WatchState,
}

enum WatchState {
    /// No complete list has arrived since the start or since the last failure.
    Behind { _not_ready: NotReadyGuard },
    /// The list is complete, and changes arrive as they happen.
    UpToDate,
}

impl<K> Watch<K>
where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    /// Prepares a watch. The process is not ready from this call on, even before the watch runs.
    pub(crate) fn new(
        api: Api<K>,
        plural: &str,
        selection: watcher::Config,
        readiness: Readiness,
    ) -> Self {
        Self {
            api,
            config: selection
                .page_size(PAGE_SIZE)
                .timeout(WATCH_TIMEOUT_SECONDS),
            action: format!("watch {plural}"),
            state: WatchState::Behind {
                _not_ready: readiness.block(),
            },
            readiness,
        }
    }

    /// Passes each change to `sink`, and starts over after each failure. This never returns.
    pub(crate) async fn run(mut self, mut sink: impl FnMut(Change<K>)) {
        let mut backoff = Backoff::default();
        loop {
            let started = Instant::now();
            let error = self.list_and_watch(&mut sink).await;

            sink(Change::Lost);
            self.state = WatchState::Behind {
                _not_ready: self.readiness.block(),
            };
            if error.is_routine() {
                tracing::debug!("{error}");
            } else {
                tracing::warn!("{error}");
            }

            if started.elapsed() > BACKOFF_RESET_AFTER {
                backoff = Backoff::default();
            }
            tokio::time::sleep(backoff.fail()).await;
        }
    }

    /// Lists the objects and then follows their changes, until the first error.
    async fn list_and_watch(&mut self, sink: &mut impl FnMut(Change<K>)) -> ApiError {
        let mut events = pin!(watcher::watcher(self.api.clone(), self.config.clone()));
        loop {
            // A list must keep arriving, but a watch may be quiet for any length of time.
            let deadline = match self.state {
                WatchState::Behind { .. } => PAGE_DEADLINE,
                WatchState::UpToDate => Duration::MAX,
            };
            let Ok(Some(next)) = tokio::time::timeout(deadline, events.next()).await else {
                return self.unknown_error("no answer".into());
            };

            match next {
                Ok(Event::Init) => {}
                Ok(Event::InitApply(object)) => sink(Change::Listed(object)),
                Ok(Event::InitDone) => {
                    sink(Change::Synced);
                    self.state = WatchState::UpToDate;
                }
                Ok(Event::Apply(object)) => sink(Change::Applied(object)),
                Ok(Event::Delete(object)) => sink(Change::Deleted(object)),
                Err(error) => return self.classify(error),
            }
        }
    }

    fn classify(&self, error: watcher::Error) -> ApiError {
        match error {
            watcher::Error::InitialListFailed(error)
            | watcher::Error::WatchStartFailed(error)
            | watcher::Error::WatchFailed(error) => ApiError::new(&self.action, &error),
            watcher::Error::WatchError(status) => ApiError::from_status(&self.action, &status),
            other => self.unknown_error(other.to_string()),
        }
    }

    fn unknown_error(&self, message: String) -> ApiError {
        ApiError::Unknown {
            action: self.action.clone(),
            message,
        }
    }
}
