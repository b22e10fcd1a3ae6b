//! What the controller tells a daemon to do in a turn, besides taking its desired config. The JSON of
//! these types is a stored format.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::resources::rollout_policy::Updates;

/// The versions of packages, by the names that the host's package manager gives them.
pub type PackageVersions = BTreeMap<String, String>;

/// The value of a Node's `tasks` annotation.
///
/// The controller writes it in the patch that starts a turn, and the node counts as updating for as
/// long as it is there. The daemon removes it at the end of the turn, and leaves it if the turn fails.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TurnTasks {
    /// When the controller gave the tasks. A host carries out the tasks of one such time only once.
    pub granted: Timestamp,
    /// The host reboots if its OS still asks for that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub required_reboot: bool,
    /// A copy of the Node's `reboot` annotation. The host reboots unless that has been removed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_reboot: Option<String>,
    /// The host installs updates, and reboots if its OS then asks for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<PatchOrder>,
}

impl TurnTasks {
    /// Parses the value of the annotation. Returns `None` if that is empty or unreadable.
    pub fn read(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok()
    }
}

/// One host's part in a round of patching.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PatchOrder {
    /// When the round began, which identifies it.
    pub round: Timestamp,
    /// Which updates the host may install.
    pub scope: PatchScope,
    /// The versions that a canary has proved, which are the only ones that the host may install. A
    /// host that is given none is such a canary. It installs the newest versions, and then publishes
    /// [`ProvenPackages`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub versions: Option<PackageVersions>,
}

/// Which updates count as patches. This is also the value of a Node's `patching` annotation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct PatchScope {
    /// The kind of updates.
    pub updates: Updates,
    /// Patterns for packages that are patched although they are held, or belong to the kubelet or
    /// the container runtime. A `*` stands for any text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// Patterns for packages that are never patched.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

impl PatchScope {
    /// Parses the value of the annotation. Returns `None` if that is empty or unreadable.
    pub fn read(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok()
    }
}

/// The value of a canary's `packages` annotation. Its daemon writes it in the patch that ends its
/// turn, and removes it at the end of a later turn in which it is patched and is no canary.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProvenPackages {
    /// The [`round`](PatchOrder::round) in which the node was a canary.
    pub round: Timestamp,
    /// Every package that the host had when it passed its checks. That includes those which needed no
    /// update, because another host may be further behind.
    pub versions: PackageVersions,
}

impl ProvenPackages {
    /// Parses the value of the annotation. Returns `None` if that is empty or unreadable.
    pub fn read(annotation: &str) -> Option<Self> {
        serde_json::from_str(annotation).ok()
    }
}
