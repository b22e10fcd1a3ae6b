//! What a daemon reports about the reboots and the patches of its host, in its Node's `maintenance`
//! annotation. The JSON of these types is a stored format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Whether a host needs a reboot or patches.
///
/// A daemon that writes this report, even an empty one, also carries out
/// [`TurnTasks`](crate::TurnTasks). An earlier release's daemon does neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct MaintenanceReport {
    /// Set while the host's OS asks for a reboot.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required_reboot: Option<RequiredReboot>,
    /// The OS, its version and the architecture, such as `debian 13 amd64`. Hosts of one platform
    /// can install the same versions. A host without apt or dnf has none, and cannot be patched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    /// The updates that patching would install. They are looked for only while the Node has the
    /// `patching` annotation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending: Option<PendingUpdates>,
    /// The last round of patching in which the host has completed its turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_patch: Option<LastPatch>,
}

impl MaintenanceReport {
    /// Parses the value of the annotation. Returns `None` if that is empty or unreadable.
    pub fn read(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok()
    }

    /// Whether the OS asks for a reboot that may help.
    pub fn wants_reboot(&self) -> bool {
        let required = self.required_reboot.as_ref();
        required.is_some_and(|required| !required.has_survived)
    }
}

/// An OS's request for a reboot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct RequiredReboot {
    /// The signal and what it says, such as `/run/reboot-required exists, for linux-image-amd64`.
    pub reason: String,
    /// Whether the same signal was there before the last reboot. Another reboot would not end it, so
    /// it gives the node no turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_survived: bool,
}

/// The result of one look for updates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PendingUpdates {
    /// When the daemon looked.
    pub checked: Timestamp,
    /// How many packages have an update.
    pub count: usize,
    /// The names of the first few of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// Why the daemon could not find out. The count then means nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

/// A host's completed turn in a round of patching.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct LastPatch {
    /// The [`round`](crate::PatchOrder::round) of the order that the host has carried out.
    pub round: Timestamp,
    /// When the turn ended.
    pub ended: Timestamp,
    /// How many packages it installed or upgraded.
    pub count: usize,
}
