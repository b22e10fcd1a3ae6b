//! The root of an Ignition config.

use serde::{Deserialize, Serialize};

use super::list::List;
use super::metadata::Metadata;
use super::passwd::Passwd;
use super::storage::Storage;
use super::systemd::Systemd;

/// An Ignition config: the `spec.config` of a MachineConfig.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Config {
    pub(crate) ignition: Metadata,
    pub(crate) storage: Storage,
    pub(crate) systemd: Systemd,
    pub(crate) passwd: Passwd,
    pub(crate) kernel_arguments: KernelArguments,
}

/// Ignition's own kernel arguments, which apply only on first boot. Running nodes follow the
/// MachineConfig's `spec.kernelArguments` instead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct KernelArguments {
    pub(crate) should_exist: List<String>,
    pub(crate) should_not_exist: List<String>,
}
