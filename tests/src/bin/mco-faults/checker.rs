//! Replays every event in the order in which etcd stored it, and checks the invariants after each.
//!
//! The resource versions of all kinds come from one counter in etcd, so sorting by them restores
//! the order across watches. The checker does not keep a watch open. It reads the events since its
//! last check in a batch, and proves the batch complete by comparing the result with a list.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use futures::future::try_join_all;
use kube::Client;
use mco_tests::{eventually, invariants};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const NODES_PATH: &str = "/api/v1/nodes";

/// The resources that the invariants read.
const RESOURCE_PATHS: [&str; 6] = [
    NODES_PATH,
    "/apis/machineconfiguration.openshift.io/v1/machineconfigs",
    "/apis/machineconfiguration.openshift.io/v1/machineconfigpools",
    "/apis/config.openshift.io/v1/clusteroperators",
    "/apis/config.openshift.io/v1/clusterversions",
    "/apis/mco-rs.dev/v1alpha1/rolloutpolicies",
];

pub(crate) struct InvariantChecker {
    client: Client,
    /// The cluster after the last event that was checked.
    checked: Snapshot,
    events_checked: usize,
}

/// All objects as they were at one revision of etcd.
#[derive(Clone)]
struct Snapshot {
    revision: u64,
    objects: BTreeMap<ObjectKey, Value>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ObjectKey {
    kind: String,
    name: String,
}

/// The events that lead from the checked snapshot to a newer one.
struct Batch {
    events: Vec<WatchEvent>,
    end: Snapshot,
}

#[derive(Deserialize)]
struct WatchEvent {
    #[serde(rename = "type")]
    event_type: EventType,
    object: Value,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Error,
}

impl InvariantChecker {
    /// With these flags, watches come from etcd's history, which outlives an API server's restart.
    pub(crate) const API_SERVER_FLAGS: [&str; 2] =
        ["--watch-cache=false", "--etcd-compaction-interval=0"];

    /// Starts from the cluster as it is now.
    pub(crate) async fn start(client: Client) -> anyhow::Result<Self> {
        Ok(Self {
            checked: take_snapshot(&client).await?,
            client,
            events_checked: 0,
        })
    }

    pub(crate) fn events_checked(&self) -> usize {
        self.events_checked
    }

    /// Checks everything that has happened since the last call.
    pub(crate) async fn check_new_events(&mut self) -> anyhow::Result<()> {
        // Reading fails while the API server restarts, or if a watch times out too early.
        let batch = eventually("a whole stretch of events", async || {
            Ok(self.read_batch().await.ok())
        })
        .await?;

        for event in &batch.events {
            self.check_event(event)?;
        }
        self.checked = batch.end;
        self.events_checked += batch.events.len();
        Ok(())
    }

    fn check_event(&mut self, event: &WatchEvent) -> anyhow::Result<()> {
        let before = self.checked.apply(event).unwrap_or(Value::Null);
        let after = match event.event_type {
            EventType::Deleted => &Value::Null,
            _ => &event.object,
        };
        let cluster: Vec<&Value> = self.checked.objects.values().collect();

        if let Some(violation) = invariants::find_violation(&before, after, &cluster) {
            bail!("{violation}");
        }
        Ok(())
    }

    async fn read_batch(&self) -> anyhow::Result<Batch> {
        let end = take_snapshot(&self.client).await?;
        let start = self.checked.revision;
        let query = format!("watch=true&timeoutSeconds=1&resourceVersion={start}");

        let mut events = Vec::new();
        for event in get_from_all_resources::<WatchEvent>(&self.client, &query).await? {
            ensure!(event.event_type != EventType::Error, "a watch failed");
            if resource_version(&event.object) <= end.revision {
                events.push(event);
            }
        }
        events.sort_by_key(|event| resource_version(&event.object));

        let mut replayed = self.checked.clone();
        for event in &events {
            replayed.apply(event);
        }
        ensure!(
            replayed.resource_versions() == end.resource_versions(),
            "events are missing"
        );
        Ok(Batch { events, end })
    }
}

impl Snapshot {
    /// Applies an event to the objects, and returns the object as it was before.
    fn apply(&mut self, event: &WatchEvent) -> Option<Value> {
        let key = ObjectKey::of(&event.object);
        if event.event_type == EventType::Deleted {
            self.objects.remove(&key)
        } else {
            self.objects.insert(key, event.object.clone())
        }
    }

    fn resource_versions(&self) -> Vec<u64> {
        self.objects.values().map(resource_version).collect()
    }
}

impl ObjectKey {
    fn of(object: &Value) -> Self {
        Self {
            kind: object["kind"].to_string(),
            name: object["metadata"]["name"].to_string(),
        }
    }
}

/// Lists all resources at one and the same revision, which is the newest.
async fn take_snapshot(client: &Client) -> anyhow::Result<Snapshot> {
    let newest: Vec<Value> = get(client, format!("{NODES_PATH}?limit=1")).await?;
    let revision = resource_version(newest.first().context("no list")?);

    let query = format!("resourceVersionMatch=Exact&resourceVersion={revision}");
    let mut objects = BTreeMap::new();
    for list in get_from_all_resources::<Value>(client, &query).await? {
        // The items of a built-in resource's list do not name their kind.
        let list_kind = list["kind"].as_str().unwrap_or_default();
        let kind = list_kind.strip_suffix("List");
        for mut object in list["items"].as_array().cloned().unwrap_or_default() {
            object["kind"] = kind.into();
            objects.insert(ObjectKey::of(&object), object);
        }
    }
    Ok(Snapshot { revision, objects })
}

/// Sends the query to all resources at once, and returns the documents of all their responses.
async fn get_from_all_resources<T: DeserializeOwned>(
    client: &Client,
    query: &str,
) -> anyhow::Result<Vec<T>> {
    let requests = RESOURCE_PATHS.map(|path| get(client, format!("{path}?{query}")));
    let responses: Vec<Vec<T>> = try_join_all(requests).await?;
    Ok(responses.into_iter().flatten().collect())
}

/// Returns the JSON documents of a response: one for a list, and one for each event of a watch.
async fn get<T: DeserializeOwned>(client: &Client, url: String) -> anyhow::Result<Vec<T>> {
    let request = http::Request::get(url).body(Vec::new())?;
    let text = client.request_text(request).await?;

    let mut documents = Vec::new();
    for document in serde_json::Deserializer::from_str(&text).into_iter() {
        documents.push(document?);
    }
    Ok(documents)
}

fn resource_version(object: &Value) -> u64 {
    let text = object["metadata"]["resourceVersion"].as_str();
    text.unwrap_or_default().parse().unwrap_or_default()
}
