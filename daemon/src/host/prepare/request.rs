//! The input of an update: all that the host needs from the cluster and the command line.

use std::time::Duration;

use mco_crds::{MachineConfigurationSpec, TurnMark};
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
    /// What the config's templates see of the Node.
    pub(crate) node_values: NodeValues,
    /// The keys to the config's secrets, as far as the controller has given them.
    pub(crate) data_keys: DataKeys,
    /// How long the undo timer waits.
    pub(crate) undo_after: Duration,
}
