//! Watches a kind for as long as a CRD is installed, which may begin or end while the process runs.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use kube::Resource;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::change::Change;
use super::watch::Watch;
use crate::api::cluster::Cluster;

/// How often to ask whether the kind is served.
///
/// This is less than the controller's default settle time. A RolloutPolicy that is applied together
/// with its CRD and a MachineConfig is therefore seen before any node starts to update.
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);

/// What discovery says about a kind.
#[derive(Clone, Copy, PartialEq)]
enum Availability {
    Served,
    NotServed,
    /// Discovery has failed.
    Unknown,
}

/// Passes each change of the objects of kind `K` to `sink`. This never returns.
///
/// While the kind `Optional`, which may be `K` itself, is not served, `sink` is given a complete and empty list.
pub(crate) async fn watch_optional_kind<Optional: Resource<DynamicType = ()>, K>(
    cluster: Cluster,
    mut watch: Watch<K>,
    mut sink: impl FnMut(Change<K>),
) where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let mut sink_has_empty_list = false;
    loop {
        let asked_at = Instant::now();
        let answer = tokio::time::timeout(watch.pace.grace, discover::<Optional>(&cluster)).await;
        match answer.unwrap_or(Availability::Unknown) {
            Availability::Served => {
                // The sink may hold the empty list from below, which is no longer true.
                watch.reporter.set_stale();
                sink(Change::Lost);
                watch_until_removed::<Optional, K>(&cluster, &mut watch, &mut sink).await;

                // The watch was dropped, perhaps in the middle of a list.
                watch.reporter.set_stale();
                sink(Change::Lost);
                sink_has_empty_list = false;
                continue;
            }
            Availability::NotServed => {
                if !sink_has_empty_list {
                    // With no `Listed` before it, `Synced` completes an empty list.
                    sink(Change::Synced);
                    sink_has_empty_list = true;
                }
                // The empty list ages like any other, since the CRD may be installed at any time.
                let fresh_until = asked_at + watch.pace.max_age();
                watch.reporter.set_fresh_until(fresh_until);
            }
            Availability::Unknown => watch.reporter.set_stale(),
        }
        tokio::time::sleep(DISCOVERY_INTERVAL).await;
    }
}

/// Watches the kind, and returns when its CRD has been removed.
async fn watch_until_removed<Optional: Resource<DynamicType = ()>, K>(
    cluster: &Cluster,
    watch: &mut Watch<K>,
    sink: &mut impl FnMut(Change<K>),
) where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    let (is_lost_sender, is_lost) = watch::channel(false);
    let note_and_forward = |change: Change<K>| {
        is_lost_sender.send_replace(matches!(change, Change::Lost));
        sink(change);
    };

    tokio::select! {
        () = watch.run(note_and_forward) => {}
        () = wait_for_removal::<Optional>(cluster, is_lost) => {}
    }
}

/// Returns when the kind is no longer served.
///
/// Removing a CRD makes its watch fail, so discovery is asked only while the watch is lost.
async fn wait_for_removal<K: Resource<DynamicType = ()>>(
    cluster: &Cluster,
    mut is_lost: watch::Receiver<bool>,
) {
    while is_lost.wait_for(|is_lost| *is_lost).await.is_ok() {
        if discover::<K>(cluster).await == Availability::NotServed {
            return;
        }
        tokio::time::sleep(DISCOVERY_INTERVAL).await;
    }
}

async fn discover<K: Resource<DynamicType = ()>>(cluster: &Cluster) -> Availability {
    match cluster
        .discover_kind(&K::api_version(&()), &K::kind(&()))
        .await
    {
        Ok(Some(_)) => Availability::Served,
        Ok(None) => Availability::NotServed,
        Err(_) => Availability::Unknown,
    }
}
