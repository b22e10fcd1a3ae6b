//! Replays every event in the order in which etcd stored it, and checks the invariants after each.

use std::collections::BTreeMap;

use anyhow::{Context, anyhow, ensure};
use futures::future::try_join_all;
use kube::Client;
use mco_tests::{eventually, invariants};
use serde_json::Value;

const RESOURCES: [&str; 6] = [
    "/api/v1/nodes",
    "/apis/machineconfiguration.openshift.io/v1/machineconfigs",
    "/apis/machineconfiguration.openshift.io/v1/machineconfigpools",
    "/apis/config.openshift.io/v1/clusteroperators",
    "/apis/config.openshift.io/v1/clusterversions",
    "/apis/mco-rs.dev/v1alpha1/rolloutpolicies",
];

type Objects = BTreeMap<(String, String), Value>;

pub(crate) struct Observer {
    client: Client,
    /// The cluster at `revision`.
    objects: Objects,
    revision: u64,
    pub(crate) events: usize,
}

/// The events up to a revision, and the cluster at it.
struct Stretch {
    revision: u64,
    events: Vec<Value>,
    objects: Objects,
}

impl Observer {
    /// Watches then come from etcd's own history, which a restart of the API server does not lose.
    pub(crate) const API_SERVER_FLAGS: [&str; 2] =
        ["--watch-cache=false", "--etcd-compaction-interval=0"];

    pub(crate) async fn start(client: Client) -> anyhow::Result<Self> {
        let mut observer = Self {
            client,
            objects: Objects::new(),
            revision: 0,
            events: 0,
        };
        (observer.revision, observer.objects) = observer.list().await?;
        Ok(observer)
    }

    /// Checks all that has happened since the last call.
    pub(crate) async fn catch_up(&mut self) -> anyhow::Result<()> {
        let stretch = eventually("a whole stretch of events", async || {
            Ok(self.read().await.ok())
        })
        .await?;
        for event in &stretch.events {
            let before = apply(&mut self.objects, event);
            let after = self
                .objects
                .get(&key(&event["object"]))
                .unwrap_or(&Value::Null);
            let cluster: Vec<_> = self.objects.values().collect();
            invariants::check(&before, after, &cluster).map_err(|broken| anyhow!(broken))?;
        }
        (self.revision, self.objects, self.events) = (
            stretch.revision,
            stretch.objects,
            self.events + stretch.events.len(),
        );
        Ok(())
    }

    async fn read(&self) -> anyhow::Result<Stretch> {
        let (revision, objects) = self.list().await?;
        let watches = RESOURCES.map(|path| {
            self.get(format!(
                "{path}?watch=true&timeoutSeconds=1&resourceVersion={}",
                self.revision
            ))
        });
        let mut events: Vec<_> = try_join_all(watches).await?.into_iter().flatten().collect();
        ensure!(
            events.iter().all(|event| event["type"] != "ERROR"),
            "a watch failed"
        );
        events.retain(|event| version(&event["object"]) <= revision);
        events.sort_by_key(|event| version(&event["object"]));

        let mut replayed = self.objects.clone();
        events
            .iter()
            .for_each(|event| drop(apply(&mut replayed, event)));
        ensure!(
            replayed
                .values()
                .map(version)
                .eq(objects.values().map(version)),
            "events are missing"
        );
        Ok(Stretch {
            revision,
            events,
            objects,
        })
    }

    async fn list(&self) -> anyhow::Result<(u64, Objects)> {
        let revision = version(
            self.get(format!("{}?limit=1", RESOURCES[0]))
                .await?
                .first()
                .context("no list")?,
        );
        let lists = RESOURCES.map(|path| {
            self.get(format!(
                "{path}?resourceVersionMatch=Exact&resourceVersion={revision}"
            ))
        });
        let mut objects = Objects::new();
        for list in try_join_all(lists).await?.into_iter().flatten() {
            for mut object in list["items"].as_array().cloned().unwrap_or_default() {
                object["kind"] = list["kind"]
                    .as_str()
                    .and_then(|kind| kind.strip_suffix("List"))
                    .into();
                objects.insert(key(&object), object);
            }
        }
        Ok((revision, objects))
    }

    async fn get(&self, url: String) -> anyhow::Result<Vec<Value>> {
        let text = self
            .client
            .request_text(http::Request::get(url).body(Vec::new())?)
            .await?;
        Ok(serde_json::Deserializer::from_str(&text)
            .into_iter()
            .collect::<Result<_, _>>()?)
    }
}

/// Returns the object as it was.
fn apply(objects: &mut Objects, event: &Value) -> Value {
    let object = &event["object"];
    if event["type"] == "DELETED" {
        objects.remove(&key(object))
    } else {
        objects.insert(key(object), object.clone())
    }
    .unwrap_or_default()
}

fn key(object: &Value) -> (String, String) {
    (
        object["kind"].to_string(),
        object["metadata"]["name"].to_string(),
    )
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"]
        .as_str()
        .and_then(|version| version.parse().ok())
        .unwrap_or_default()
}
