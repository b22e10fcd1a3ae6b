//! Simulated nodes: real Node objects whose daemons only answer `desiredConfig`. No host is touched.
//!
//! It also keeps a history. One watch sees every change to every node in order, so the history misses nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use mco_crds::names::{annotation, label};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// What has happened to the nodes since it was last cleared.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Each time that a node was aimed at a config: its name and the config's.
    pub updates: Vec<(String, String)>,
    /// The most control-plane nodes that were updating at once.
    pub most_masters_down: usize,
    /// The most other nodes that were updating at once.
    pub most_workers_down: usize,
}

#[derive(Default)]
struct State {
    history: History,
    nodes: BTreeMap<String, Seen>,
    /// Daemons whose node's name starts with one of these do not finish.
    held: BTreeSet<String>,
    /// The nodes whose daemons are at work.
    busy: BTreeSet<String>,
}

#[derive(Clone)]
struct Seen {
    version: Option<String>,
    control_plane: bool,
    desired: String,
    updating: bool,
}

/// The daemons stop when it is dropped.
pub struct SimulatedFleet {
    api: Api<Node>,
    state: watch::Sender<State>,
    _daemons: JoinSet<()>,
}

impl SimulatedFleet {
    /// A fleet with no nodes yet, in which an update takes this long.
    pub fn start(client: Client, update_time: Duration) -> Self {
        let (api, state) = (Api::all(client), watch::Sender::default());
        let mut daemons = JoinSet::new();
        daemons.spawn(run(api.clone(), state.clone(), update_time));
        Self {
            api,
            state,
            _daemons: daemons,
        }
    }

    /// Adds a Ready node as a daemon leaves it on adoption. A name that starts with `master` joins the control plane.
    pub async fn add(&self, name: &str, labels: &[(&str, &str)]) -> anyhow::Result<()> {
        let annotations = json!({annotation::CURRENT_CONFIG: "none", annotation::DESIRED_CONFIG: "none", annotation::STATE: "Done"});
        self.create(name, labels, annotations).await
    }

    /// Adds a Ready node for a real daemon. It has no annotations, and the fleet only keeps its history.
    pub async fn add_bare(&self, name: &str) -> anyhow::Result<()> {
        self.hold(name);
        self.create(name, &[], json!({})).await
    }

    async fn create(
        &self,
        name: &str,
        labels: &[(&str, &str)],
        annotations: Value,
    ) -> anyhow::Result<()> {
        let role = name
            .starts_with("master")
            .then_some((label::CONTROL_PLANE, ""));
        let labels: BTreeMap<_, _> = labels.iter().copied().chain(role).collect();
        let node = serde_json::from_value(json!({
            "metadata": {"name": name, "labels": labels, "annotations": annotations},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }))?;
        self.api.create(&PostParams::default(), &node).await?;
        Ok(())
    }

    /// Adds `master-0`, `worker-0` and so on.
    pub async fn populate(&self, masters: usize, workers: usize) -> anyhow::Result<()> {
        for (role, count) in [("master", masters), ("worker", workers)] {
            for index in 0..count {
                self.add(&format!("{role}-{index}"), &[]).await?;
            }
        }
        Ok(())
    }

    /// Keeps the nodes whose names start with `prefix` from finishing an update.
    pub fn hold(&self, prefix: &str) {
        self.state
            .send_modify(|state| state.held.extend([prefix.to_owned()]));
    }

    /// Undoes [`Self::hold`].
    pub fn release(&self, prefix: &str) {
        self.state
            .send_modify(|state| state.held.retain(|held| held != prefix));
    }

    /// The history up to now.
    pub async fn history(&self) -> anyhow::Result<History> {
        crate::eventually("the fleet's watch to catch up", async || {
            let nodes = self.api.list_metadata(&Default::default()).await?;
            let state = self.state.borrow();
            let current = nodes.iter().all(|node| {
                state
                    .nodes
                    .get(&node.name_any())
                    .is_some_and(|seen| seen.version == node.resource_version())
            });
            Ok(current.then(|| state.history.clone()))
        })
        .await
    }

    /// The history up to now, which then starts again.
    pub async fn take_history(&self) -> anyhow::Result<History> {
        let mut history = self.history().await?;
        self.state
            .send_modify(|state| history = std::mem::take(&mut state.history));
        Ok(history)
    }
}

async fn run(api: Api<Node>, state: watch::Sender<State>, update_time: Duration) {
    let mut events = watcher(api.clone(), watcher::Config::default())
        .default_backoff()
        .boxed();
    let mut updates = JoinSet::new();
    while let Some(event) = events.next().await {
        match event {
            Ok(watcher::Event::Apply(node) | watcher::Event::InitApply(node)) => {
                state.send_modify(|seen| {
                    if seen.observe(&node) {
                        updates.spawn(update(
                            api.clone(),
                            state.clone(),
                            node.name_any(),
                            update_time,
                        ));
                    }
                })
            }
            Ok(watcher::Event::Delete(node)) => {
                state.send_modify(|state| drop(state.nodes.remove(&node.name_any())))
            }
            _ => {}
        }
        while updates.try_join_next().is_some() {}
    }
}

impl State {
    /// Returns whether the node's daemon should start work.
    fn observe(&mut self, node: &Node) -> bool {
        let (name, read) = (node.name_any(), |key| {
            node.annotations().get(key).cloned().unwrap_or_default()
        });
        let desired = read(annotation::DESIRED_CONFIG);
        let updating = desired != read(annotation::CURRENT_CONFIG)
            || !["Done", ""].contains(&&*read(annotation::STATE));
        if self
            .nodes
            .get(&name)
            .map_or(updating, |before| before.desired != desired)
        {
            self.history.updates.push((name.clone(), desired.clone()));
        }
        let control_plane = node.labels().contains_key(label::CONTROL_PLANE);
        self.nodes.insert(
            name.clone(),
            Seen {
                version: node.resource_version(),
                control_plane,
                desired,
                updating,
            },
        );
        if updating {
            let down = self
                .nodes
                .values()
                .filter(|seen| seen.updating && seen.control_plane == control_plane)
                .count();
            let most = if control_plane {
                &mut self.history.most_masters_down
            } else {
                &mut self.history.most_workers_down
            };
            *most = down.max(*most);
        }
        updating && self.busy.insert(name)
    }
}

/// Works until the watch shows the node done.
async fn update(api: Api<Node>, state: watch::Sender<State>, name: String, update_time: Duration) {
    let mut changes = state.subscribe();
    let annotate = async |annotations: Value| {
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        api.patch_metadata(&name, &PatchParams::default(), &patch)
            .await
            .is_ok()
    };
    if !update_time.is_zero() {
        tokio::time::sleep(update_time).await;
    }
    loop {
        let _ = changes
            .wait_for(|state| !state.held.iter().any(|prefix| name.starts_with(prefix)))
            .await
            .map(drop);
        let mut work = None;
        state.send_if_modified(|state| {
            work = state.nodes.get(&name).filter(|seen| seen.updating).cloned();
            work.is_none() && state.busy.remove(&name)
        });
        let Some(Seen {
            desired, version, ..
        }) = work
        else {
            return;
        };
        if annotate(json!({annotation::CURRENT_CONFIG: desired, annotation::STATE: "Done", annotation::REASON: ""}))
            .await
        {
            let _ = changes
                .wait_for(|state| state.nodes.get(&name).is_none_or(|seen| seen.version != version))
                .await
                .map(drop);
        } else {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
}
