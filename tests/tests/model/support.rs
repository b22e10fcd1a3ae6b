//! The clusters, events and expectations that the scenarios are written with.

use mco_crds::MachineConfigPool;
use mco_crds::names::{annotation, label};
use mco_tests::invariants;
use serde_json::{Value, json};

use crate::cache::Program;
use crate::event::Event;
use crate::objects::Write;
use crate::world::World;

/// A cluster with a single pool of two adopted nodes, in which both programs have version 1.
pub(crate) struct TwoNodeCluster {
    /// `master` or `worker`. The nodes are named `<pool>-0` and `<pool>-1`.
    pub(crate) pool: &'static str,
    pub(crate) max_unavailable: usize,
}

impl TwoNodeCluster {
    pub(crate) fn build(self) -> World {
        let [master_pool, worker_pool] = MachineConfigPool::built_in();
        let mut labels = json!({});
        let mut pool = json!(worker_pool);
        if self.pool == "master" {
            labels[label::CONTROL_PLANE] = json!("");
            pool = json!(master_pool);
        }
        pool["spec"]["maxUnavailable"] = json!(self.max_unavailable);

        let annotations = json!({
            annotation::CURRENT_CONFIG: "none",
            annotation::DESIRED_CONFIG: "none",
            annotation::STATE: "Done",
        });
        let node = json!({"metadata": {"labels": labels, "annotations": annotations}});
        let objects = [
            Write::new("Node", &format!("{}-0", self.pool), node.clone()),
            Write::new("Node", &format!("{}-1", self.pool), node),
            Write::new("MachineConfigPool", self.pool, pool),
        ];

        // Deploying the controller also records its version for the invariants.
        let mut world = World::new("1", &objects);
        world.deploy(Program::Controller, "1");
        world
    }
}

/// Gives the workers one kernel argument, in place of any earlier one. `bad` fails on a node.
pub(crate) fn set_kernel_argument(argument: &str) -> Event {
    let config = json!({
        "metadata": {"labels": {label::ROLE: "worker"}},
        "spec": {"kernelArguments": [argument]},
    });
    Event::Write(Write::new("MachineConfig", "50-mine", config))
}

/// Asks the ClusterVersion for a release. In the model, an image is named by its version.
pub(crate) fn request_release(image: &str) -> Event {
    let patch = json!({"spec": {"desiredUpdate": {"image": image}}});
    Event::Write(Write::new("ClusterVersion", "version", patch))
}

/// Sets the condition `Upgradeable` of our ClusterOperator to `True` or `False`.
pub(crate) fn set_upgradeable(status: &str) -> Event {
    let condition = json!({"type": "Upgradeable", "status": status, "reason": "DegradedPool"});
    let patch = json!({"status": {"conditions": [condition]}});
    Event::Write(Write::new("ClusterOperator", "machine-config", patch))
}

/// Returns the spec of the pool's target, if every node runs that target and is back in service.
pub(crate) fn rolled_out_spec(world: &World) -> Option<&'static Value> {
    let pool = world.list("MachineConfigPool")[0];
    let target = pool["spec"]["configuration"]["name"].as_str()?;

    for node in world.list("Node") {
        let has_finished = invariants::annotation(node, "state") == "Done"
            && invariants::annotation(node, "currentConfig") == target;
        let is_in_service = node["spec"]["unschedulable"] != true
            && node["metadata"]["annotations"][annotation::CORDON].is_null();
        if !has_finished || !is_in_service {
            return None;
        }
    }
    world.get("MachineConfig", target).value().get("spec")
}
