//! Simulated nodes: real Node objects whose daemons only answer `desiredConfig`.
//!
//! No host is touched. The fleet also keeps a [`History`] of the updates. A single watch sees every
//! change to every node in order, so the history misses nothing.

mod daemons;
mod state;

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client};
use mco_crds::names::{annotation, label};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use self::daemons::Daemons;
use self::state::FleetState;
pub use self::state::{History, Update};
use crate::eventually::eventually;

/// A set of simulated nodes. Their daemons stop when the fleet is dropped.
pub struct SimulatedFleet {
    api: Api<Node>,
    state: watch::Sender<FleetState>,
    _daemons: AbortOnDropHandle<()>,
}

impl SimulatedFleet {
    /// Starts a fleet with no nodes yet, in which each update takes `update_time`.
    pub fn start(client: Client, update_time: Duration) -> Self {
        let api = Api::all(client);
        let state = watch::Sender::default();
        let daemons = Daemons {
            api: api.clone(),
            state: state.clone(),
            update_time,
        };
        Self {
            api,
            state,
            _daemons: AbortOnDropHandle::new(tokio::spawn(daemons.run())),
        }
    }

    /// Adds a Ready node with the annotations that a daemon writes when it adopts a node.
    ///
    /// A node whose name starts with `master` joins the control plane.
    pub async fn add(&self, name: &str, labels: &[(&str, &str)]) -> anyhow::Result<()> {
        let annotations = json!({
            annotation::CURRENT_CONFIG: "none",
            annotation::DESIRED_CONFIG: "none",
            annotation::STATE: "Done",
        });
        self.create_node(name, labels, annotations).await
    }

    /// Adds a Ready node without annotations, for a real daemon to adopt.
    ///
    /// The fleet records the node's history, but does not update the node.
    pub async fn add_for_real_daemon(&self, name: &str) -> anyhow::Result<()> {
        self.hold(name);
        self.create_node(name, &[], json!({})).await
    }

    /// Adds the nodes `master-0`, `master-1`, and so on, and then `worker-0` and so on.
    pub async fn populate(&self, masters: usize, workers: usize) -> anyhow::Result<()> {
        for index in 0..masters {
            self.add(&format!("master-{index}"), &[]).await?;
        }
        for index in 0..workers {
            self.add(&format!("worker-{index}"), &[]).await?;
        }
        Ok(())
    }

    /// Keeps the nodes whose names start with `prefix` from finishing an update.
    pub fn hold(&self, prefix: &str) {
        self.state.send_modify(|state| state.hold(prefix));
    }

    /// Undoes [`Self::hold`].
    pub fn release(&self, prefix: &str) {
        self.state.send_modify(|state| state.release(prefix));
    }

    /// Returns the history, including every change that the API server has stored so far.
    pub async fn history(&self) -> anyhow::Result<History> {
        eventually("the fleet's watch to catch up", async || {
            let nodes = self.api.list_metadata(&ListParams::default()).await?;
            let state = self.state.borrow();
            if nodes.iter().all(|node| state.has_seen(node)) {
                Ok(Some(state.history.clone()))
            } else {
                Ok(None)
            }
        })
        .await
    }

    /// Returns the history as [`Self::history`] does, and starts a new one.
    pub async fn take_history(&self) -> anyhow::Result<History> {
        let mut history = self.history().await?;
        // Take the history again under the lock, in case an event has arrived meanwhile.
        self.state
            .send_modify(|state| history = std::mem::take(&mut state.history));
        Ok(history)
    }

    async fn create_node(
        &self,
        name: &str,
        labels: &[(&str, &str)],
        annotations: Value,
    ) -> anyhow::Result<()> {
        let mut labels: BTreeMap<&str, &str> = labels.iter().copied().collect();
        if name.starts_with("master") {
            labels.insert(label::CONTROL_PLANE, "");
        }

        let node = serde_json::from_value(json!({
            "metadata": {"name": name, "labels": labels, "annotations": annotations},
            "status": {"conditions": [{"type": "Ready", "status": "True"}]},
        }))?;
        self.api.create(&PostParams::default(), &node).await?;
        Ok(())
    }
}
