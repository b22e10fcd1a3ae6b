//! A watch that says when it is behind, so that nothing is decided from a cache that is known to be stale.

use std::fmt::Debug;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use crate::process::health::{Health, Hold};
use crate::{ApiError, Backoff, Cluster};

/// A page is held in memory whole, and objects can be large.
const PAGE_SIZE: u32 = 200;
const PAGE_DEADLINE: Duration = Duration::from_secs(60);
/// A connection that died silently is noticed after this many seconds.
const WATCH_SECONDS: u32 = 60;

/// Less than the default settle time, so that a policy that comes with its CRD is seen before nodes move.
const DISCOVERY_PERIOD: Duration = Duration::from_secs(2);

/// What a watch has to tell.
#[derive(Debug)]
pub enum Change<K> {
    /// What you have is no longer kept current. A whole new list follows.
    Lost,
    /// One object of that list.
    Listed(K),
    /// The list is complete: what was not in it is gone.
    Synced,
    /// An object was created or changed.
    Applied(K),
    /// An object was deleted.
    Deleted(K),
}

/// Feeds `sink` the objects that the selector `fields` picks, until it is dropped. It has no bearing on readiness.
pub async fn watch_while_needed<K>(api: Api<K>, fields: String, sink: impl FnMut(Change<K>))
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let unseen = Health::default();
    follow(
        api,
        &K::plural(&()),
        watcher::Config::default().fields(&fields),
        unseen.clone(),
        unseen.hold(),
        sink,
    )
    .await
}

/// Likewise for the metadata of those objects of any kind that have this label.
pub async fn watch_labelled(
    client: Client,
    resource: ApiResource,
    label: &str,
    sink: impl FnMut(Change<PartialObjectMeta<DynamicObject>>),
) {
    let (api, unseen) = (Api::all_with(client, &resource), Health::default());
    follow(
        api,
        &resource.plural,
        watcher::Config::default().labels(label),
        unseen.clone(),
        unseen.hold(),
        sink,
    )
    .await
}

/// Like [`follow`], but a kind that is not served counts as having no objects.
pub(crate) async fn follow_while_served<K>(
    cluster: Cluster,
    health: Health,
    mut sink: impl FnMut(Change<K>),
) where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let is_served = async || {
        cluster
            .discover(&K::api_version(&()), &K::kind(&()))
            .await
            .ok()
            .map(|found| found.is_some())
    };
    let mut is_known_absent = false;
    loop {
        match is_served().await {
            Some(true) => {
                let is_lost = watch::Sender::new(false);
                sink(Change::Lost);
                let noting = |change| {
                    is_lost.send_replace(matches!(change, Change::Lost));
                    sink(change);
                };
                let (api, plural) = (Api::all(cluster.client()), K::plural(&()));
                let gone = async {
                    while is_lost
                        .subscribe()
                        .wait_for(|is_lost| *is_lost)
                        .await
                        .is_ok()
                        && is_served().await != Some(false)
                    {
                        tokio::time::sleep(DISCOVERY_PERIOD).await;
                    }
                };
                tokio::select! {
                    () = follow(api, &plural, watcher::Config::default(), health.clone(), health.hold(), noting) => {}
                    () = gone => is_known_absent = false,
                }
                sink(Change::Lost);
            }
            Some(false) if !std::mem::replace(&mut is_known_absent, true) => sink(Change::Synced),
            _ => tokio::time::sleep(DISCOVERY_PERIOD).await,
        }
    }
}

/// Feeds `sink` for ever. The process is unready from `first_list` until the watch is current, and whenever it is not.
pub(crate) async fn follow<K>(
    api: Api<K>,
    plural: &str,
    selection: watcher::Config,
    health: Health,
    first_list: Hold,
    mut sink: impl FnMut(Change<K>),
) where
    K: Resource + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let config = selection.page_size(PAGE_SIZE).timeout(WATCH_SECONDS);
    let action = format!("watch {plural}");
    let mut backoff = Backoff::default();
    let mut unready = Some(first_list);
    loop {
        let started = Instant::now();
        // Any error starts over with a list: the watcher cannot say when a resumed watch has caught up.
        let mut events = pin!(watcher::watcher(api.clone(), config.clone()));
        let error = loop {
            let deadline = if unready.is_some() {
                PAGE_DEADLINE
            } else {
                Duration::MAX
            };
            match tokio::time::timeout(deadline, events.next()).await {
                Ok(Some(Ok(Event::Init))) => {}
                Ok(Some(Ok(Event::InitApply(object)))) => sink(Change::Listed(object)),
                Ok(Some(Ok(Event::InitDone))) => {
                    sink(Change::Synced);
                    unready = None;
                }
                Ok(Some(Ok(Event::Apply(object)))) => sink(Change::Applied(object)),
                Ok(Some(Ok(Event::Delete(object)))) => sink(Change::Deleted(object)),
                Ok(Some(Err(error))) => break explain(&action, error),
                Ok(None) | Err(_) => {
                    break ApiError::Unknown {
                        action: action.clone(),
                        message: "no answer".into(),
                    };
                }
            }
        };
        sink(Change::Lost);
        unready.get_or_insert_with(|| health.hold());
        if error.is_routine() {
            tracing::debug!("{error}");
        } else {
            tracing::warn!("{error}");
        }
        if started.elapsed() > PAGE_DEADLINE {
            backoff = Backoff::default();
        }
        tokio::time::sleep(backoff.fail()).await;
    }
}

fn explain(action: &str, error: watcher::Error) -> ApiError {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            ApiError::new(action, &error)
        }
        WatchError(status) => ApiError::new(action, &kube::Error::Api(status)),
        other => ApiError::Unknown {
            action: action.into(),
            message: other.to_string(),
        },
    }
}
