//! Showing that the controller does *not* do something, without sleeping.
//!
//! A watch delivers the changes to one kind in order. So once the controller has reacted to a new
//! object, a *probe*, it has also seen every earlier change to that kind.

use mco_crds::names::label;
use serde_json::json;

use super::cluster::Cluster;
use super::objects::{custom_pool, machine_config};

impl Cluster {
    /// Returns once the controller has shown that it has seen all earlier changes to
    /// MachineConfigs, pools and nodes.
    ///
    /// The configs loop and the status loop answer the probes. The rollout loop wakes on the same
    /// changes, so it has had as long to act, but no probe waits for that loop's writes.
    pub(crate) async fn let_controller_catch_up(&self) {
        let probe = self.unique_name("probe");
        self.probe_machine_configs(&probe).await;
        self.probe_pools(&probe).await;
        self.probe_nodes(&probe).await;

        let objects = format!("node/{probe} mcp/{probe} mc/{probe}");
        self.delete_without_waiting(&objects).await;
    }

    /// As [`Cluster::let_controller_catch_up`], for a controller that has a settle time. This
    /// updates the control plane, so check the result with [`Cluster::take_updated_workers`].
    pub(crate) async fn let_all_pools_settle(&self) {
        // A change that is made now settles after every earlier one, and its rollout to the
        // control plane shows when it has.
        let text = self.unique_name("settle");
        self.roll_out_motd("master", &text).await;
        self.let_controller_catch_up().await;
    }

    /// The controller answers a config that has an unknown key with a warning.
    async fn probe_machine_configs(&self, probe: &str) {
        let spec = json!({"config": {"ignition": {"version": "3.5.0"}, "probe": true}});
        self.apply(machine_config(probe, "probe", spec)).await;
        self.wait_for_event("ConfigWarning", probe).await;
    }

    /// The controller answers a new pool with a status.
    async fn probe_pools(&self, probe: &str) {
        let mut pool = custom_pool(probe);
        pool["spec"]["paused"] = json!(true);
        pool["spec"]["machineConfigSelector"] = json!({"matchLabels": {label::ROLE: "probe"}});
        self.apply(pool).await;
        self.wait_for_false_condition(probe, "Updating").await;
    }

    /// The controller answers a node that has no daemon with a condition on the node's pool.
    async fn probe_nodes(&self, probe: &str) {
        let node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": probe, "labels": {probe: ""}},
        });
        self.apply(node).await;
        self.wait_for_pool(probe, |status| {
            let has_tried_to_render = status.conditions.get("RenderBlocked").is_some();
            status.conditions.is_true("NodesUnclaimed") && has_tried_to_render
        })
        .await;
    }
}
