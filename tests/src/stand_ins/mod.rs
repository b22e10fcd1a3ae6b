//! Stand-in daemons that only write annotations, and are cheap enough for thousands of nodes.
//!
//! Unlike the daemons of a `SimulatedFleet`, they watch only metadata, and they can go through the
//! drain handshake. This file has the watch and the writes, and `steps` decides what to write.

mod steps;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::{PartialObjectMeta, Patch, PatchParams};
use kube::runtime::watcher;
use kube::runtime::watcher::Event;
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub use self::steps::DaemonBehavior;
use self::steps::NodeState;

const CONCURRENT_WRITES: usize = 8;
const RETRY_DELAY: Duration = Duration::from_millis(200);

type Annotations = BTreeMap<String, String>;
type NextPatch = dyn Fn(&PartialObjectMeta<Node>) -> Option<Value> + Send + Sync;

/// Stand-in daemons for all nodes. They stop when this is dropped.
pub struct StandInDaemons {
    progress: watch::Receiver<Progress>,
    _task: AbortOnDropHandle<()>,
}

impl StandInDaemons {
    /// Starts a daemon for every node, including the nodes that are added later.
    pub fn start(client: Client, behavior: DaemonBehavior) -> Self {
        Self::spawn(client, Steps::Of(behavior))
    }

    /// As [`Self::start`], with steps of the caller's own. `next_patch` returns the merge patch that a
    /// node's daemon sends next, or `None` if the daemon must wait.
    pub fn start_with(
        client: Client,
        next_patch: impl Fn(&PartialObjectMeta<Node>) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        Self::spawn(client, Steps::Custom(Arc::new(next_patch)))
    }

    fn spawn(client: Client, steps: Steps) -> Self {
        let (sender, progress) = watch::channel(Progress::default());
        let daemons = Daemons {
            client,
            steps,
            write_permits: Arc::new(Semaphore::new(CONCURRENT_WRITES)),
        };
        Self {
            progress,
            _task: AbortOnDropHandle::new(tokio::spawn(daemons.run(sender))),
        }
    }

    /// Waits until exactly `nodes` nodes are done with one config, and returns that config's name.
    ///
    /// Only a config whose name passes `is_wanted` counts.
    pub async fn wait_until_done(
        &self,
        nodes: usize,
        is_wanted: impl Fn(&str) -> bool,
    ) -> anyhow::Result<String> {
        let mut progress = self.progress.clone();
        loop {
            for (config, count) in &progress.borrow_and_update().nodes_by_config {
                if *count == nodes && is_wanted(config) {
                    return Ok(config.clone());
                }
            }
            progress.changed().await?;
        }
    }

    /// Waits until the daemons have seen a node with this value of an annotation.
    pub async fn wait_for_annotation(
        &self,
        node: &str,
        key: &str,
        value: &str,
    ) -> anyhow::Result<()> {
        let has_value = |progress: &Progress| {
            let annotations = progress.annotations_by_node.get(node);
            let found = annotations.and_then(|annotations| annotations.get(key));
            found.is_some_and(|found| found == value)
        };
        self.progress.clone().wait_for(has_value).await?;
        Ok(())
    }
}

/// What the daemons have last seen of the nodes.
#[derive(Default)]
struct Progress {
    annotations_by_node: HashMap<String, Annotations>,
    /// The config of each node that has finished its update.
    config_by_node: HashMap<String, String>,
    /// The counts of `config_by_node`, kept so that no event costs a pass over all nodes.
    nodes_by_config: HashMap<String, usize>,
}

impl Progress {
    fn record(&mut self, node: &PartialObjectMeta<Node>) {
        let name = node.name_any();
        self.annotations_by_node
            .insert(name.clone(), node.annotations().clone());
        if let Some(previous) = self.config_by_node.remove(&name)
            && let Some(count) = self.nodes_by_config.get_mut(&previous)
        {
            *count -= 1;
        }
        if let Some(config) = NodeState::read(node).finished_config() {
            *self.nodes_by_config.entry(config.to_owned()).or_default() += 1;
            self.config_by_node.insert(name, config.to_owned());
        }
    }
}

/// What decides the daemons' writes.
#[derive(Clone)]
enum Steps {
    Of(DaemonBehavior),
    Custom(Arc<NextPatch>),
}

#[derive(Clone)]
struct Daemons {
    client: Client,
    steps: Steps,
    write_permits: Arc<Semaphore>,
}

impl Daemons {
    /// Watches all nodes, and responds to each change on a task of its own.
    async fn run(self, progress: watch::Sender<Progress>) {
        let nodes = Api::<PartialObjectMeta<Node>>::all(self.client.clone());
        let mut events = watcher(nodes, watcher::Config::default()).boxed();
        let mut responses = JoinSet::new();

        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(node) | Event::InitApply(node)) => {
                    progress.send_modify(|progress| progress.record(&node));
                    responses.spawn(self.clone().respond(node));
                }
                Ok(_) => {}
                Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            }
            // Free the tasks that have finished.
            while responses.try_join_next().is_some() {}
        }
    }

    /// Takes the node's next step, and retries until that succeeds or the node has changed.
    async fn respond(self, node: PartialObjectMeta<Node>) {
        loop {
            match self.take_next_step(&node).await {
                Ok(()) => return,
                // The node has changed, so the watch will bring a newer version to respond to.
                Err(kube::Error::Api(status)) if status.code == 409 => return,
                Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
    }

    async fn take_next_step(&self, node: &PartialObjectMeta<Node>) -> kube::Result<()> {
        let patch = match &self.steps {
            Steps::Of(behavior) => {
                let state = NodeState::read(node);
                state.next_patch(&self.client, *behavior).await?
            }
            Steps::Custom(next_patch) => next_patch(node),
        };
        let Some(mut patch) = patch else {
            return Ok(());
        };
        patch["metadata"]["resourceVersion"] = json!(node.resource_version());

        let _permit = self.write_permits.acquire().await;
        let patch = Patch::Merge(patch);
        Api::<Node>::all(self.client.clone())
            .patch_metadata(&node.name_any(), &PatchParams::default(), &patch)
            .await?;
        Ok(())
    }
}
