//! A pool's latest round of patching, as the record stores it. Its JSON is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mco_crds::PatchScope;
use serde::{Deserialize, Serialize};

/// One round of patching. It stays in the record until the next one begins, because a node that was
/// skipped or that joins later still gets this round's versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PatchRound {
    /// When the round began, which identifies it.
    pub began: Timestamp,
    /// The time from which `every` counts. It is the opening of the window in which the round began.
    pub(crate) counts_from: Timestamp,
    /// Which updates the round installs.
    pub scope: PatchScope,
    /// The first node of each platform, by the platform.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub provers: BTreeMap<String, Prover>,
    /// The nodes that have failed in a turn with a patch, and have not been patched and healthy
    /// since. While there are any, no other node is patched.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub failed: BTreeSet<String>,
    /// The nodes that were given the patch in a round, and were then deleted while in trouble. A
    /// round ends when no node waits, so it cannot count the losses of a pool that has one node.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) lost: BTreeSet<String>,
}

/// The node that installs the newest versions, which the other nodes of its platform then get. The
/// versions are too many for the record, and stay in the node's `packages` annotation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Prover {
    /// The node's name.
    pub node: String,
    /// Since when the node has been patched and healthy, while its soak lasts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub healthy_since: Option<Timestamp>,
    /// Whether the node has been patched and healthy for all of the soak, if there is one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_passed: bool,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::record::Record;

    #[test]
    fn the_stored_form_of_patching_and_of_the_pace_is_read_and_written_unchanged() {
        let time = "2027-01-05T02:00:00Z";
        let stored = json!({
            "format": 1, "serial": 7, "target": "a", "wanted": "a", "controlPlaneSize": 0,
            "clusterMaxUnavailable": "10%",
            "pace": {"finished": {"5": 2}, "inTurn": 1, "lastFinished": time},
            "patching": {
                "began": time,
                "countsFrom": time,
                "scope": {"updates": "Security", "exclude": ["nvidia-*"]},
                "provers": {
                    "debian 13 amd64": {"node": "n1", "hasPassed": true},
                    "fedora 43 x86_64": {"node": "n2", "healthySince": time},
                },
                "failed": ["n3"],
                "lost": ["n4"],
            },
        });

        let record = Record::parse(&stored.to_string()).unwrap();

        let written: Value = serde_json::from_str(&record.to_json()).unwrap();
        assert_eq!(written, stored);
    }
}
