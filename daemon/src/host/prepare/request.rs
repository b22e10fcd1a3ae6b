//! The input of an update: all that the host needs from the cluster and the command line.

use std::time::Duration;

use jiff::Timestamp;
use mco_crds::{MachineConfigurationSpec, PatchOrder, TurnMark, TurnTasks};
use mco_render::node_config::NodeValues;
use mco_sealing::DataKeys;
use serde_json::Value;

use crate::host::state::UpdateMode;

pub(crate) struct UpdateRequest {
    /// The name of the MachineConfig to update to.
    pub(crate) name: String,
    /// That MachineConfig's spec, which has not been validated yet.
    pub(crate) spec: Value,
    /// The cluster's settings, which include the disruption policy.
    pub(crate) settings: MachineConfigurationSpec,
    pub(crate) mode: UpdateMode,
    /// What the controller says of the node's part: whether it is new, or a canary.
    pub(crate) turn: TurnMark,
    /// When the turn's tasks were granted, if it has any.
    pub(crate) tasks_granted: Option<Timestamp>,
    /// The tasks of the turn that the host has yet to carry out.
    pub(crate) tasks: Option<TurnTasks>,
    /// Whether the node has asked for its drain. It then goes on in spite of drift, so that it is not
    /// drained for nothing.
    pub(crate) has_asked_for_drain: bool,
    /// What the config's templates see of the Node.
    pub(crate) node_values: NodeValues,
    /// The keys to the config's secrets, as far as the controller has given them.
    pub(crate) data_keys: DataKeys,
    /// How long the undo timer waits.
    pub(crate) undo_after: Duration,
}

impl UpdateRequest {
    pub(super) fn patch(&self) -> Option<&PatchOrder> {
        self.tasks.as_ref()?.patch.as_ref()
    }
}
