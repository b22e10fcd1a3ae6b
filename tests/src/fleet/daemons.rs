//! The fleet's daemons: one watch on all nodes, and a task for each node that is updating.

use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use mco_crds::names::annotation;
use serde_json::json;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::state::{FleetState, ObservedNode};

const RETRY_DELAY: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub(super) struct Daemons {
    pub(super) api: Api<Node>,
    pub(super) state: watch::Sender<FleetState>,
    pub(super) update_time: Duration,
}

impl Daemons {
    /// Records each change to a node, and starts an update where one is needed.
    pub(super) async fn run(self) {
        let mut events = watcher(self.api.clone(), watcher::Config::default())
            .default_backoff()
            .boxed();
        let mut updates = JoinSet::new();

        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Apply(node) | Event::InitApply(node)) => {
                    let mut needs_task = false;
                    self.state
                        .send_modify(|state| needs_task = state.observe(&node));
                    if needs_task {
                        updates.spawn(self.clone().update(node.name_any()));
                    }
                }
                Ok(Event::Delete(node)) => self.state.send_modify(|state| state.forget(&node)),
                Ok(Event::Init | Event::InitDone) | Err(_) => {}
            }
            // Free the tasks that have finished.
            while updates.try_join_next().is_some() {}
        }
    }

    /// Updates one node until the watch shows that the node is done.
    async fn update(self, name: String) {
        if !self.update_time.is_zero() {
            tokio::time::sleep(self.update_time).await;
        }
        loop {
            self.wait_until(|state| !state.is_held(&name)).await;
            let Some(node) = self.next_update(&name) else {
                return;
            };
            match self.report_done(&name, &node.desired_config).await {
                Ok(()) => {
                    self.wait_until(|state| state.has_changed(&name, &node))
                        .await;
                }
                Err(_) => tokio::time::sleep(RETRY_DELAY).await,
            }
        }
    }

    fn next_update(&self, name: &str) -> Option<ObservedNode> {
        let mut node = None;
        self.state
            .send_modify(|state| node = state.next_update(name));
        node
    }

    async fn report_done(&self, name: &str, config: &str) -> kube::Result<()> {
        let annotations = json!({
            annotation::CURRENT_CONFIG: config,
            annotation::STATE: "Done",
            annotation::REASON: "",
        });
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        self.api
            .patch_metadata(name, &PatchParams::default(), &patch)
            .await?;
        Ok(())
    }

    async fn wait_until(&self, condition: impl FnMut(&FleetState) -> bool) {
        // Waiting fails only when no sender is left, and `self` holds one.
        let _ = self.state.subscribe().wait_for(condition).await;
    }
}
