//! The record itself: a pool's target, its history and its rejected configs.
//!
//! **The JSON of these types is a stored format.** A change that an earlier release would misread
//! needs a new [`FORMAT`], and a migration in [`Record::parse`].

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mco_crds::names::{NO_CONFIG, pool_of};
use mco_crds::parsed::MaxUnavailable;
use mco_crds::{RenderedFrom, Rollback};
use serde::{Deserialize, Serialize};

use super::pace::Pace;
use super::patch_round::PatchRound;
use super::rollout::Rollout;

const FORMAT: u32 = 1;
/// How many earlier configs a pool keeps in its history, besides its target.
pub(super) const HISTORY_LENGTH: usize = 10;
const MAX_REJECTIONS: usize = 20;
const MAX_REASON_BYTES: usize = 1200;

/// Everything that a pool remembers. Its size does not grow with the number of nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Record {
    format: u32,
    /// Counts the changes. Of two copies, the one with the higher number is the newer.
    pub serial: u64,
    /// The config that the pool's `spec.configuration` names.
    pub target: String,
    /// The last config that was rendered while the version gate was open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered: Option<RenderedFrom>,
    /// The config that the pool's inputs ask for. It is the target unless it has been rejected.
    pub wanted: String,
    /// An earlier config that an administrator put in the pool's `spec.configuration` while the
    /// version gate was closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) manual_target: Option<String>,
    /// Set while the wanted config is a rejected one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// The latest rollout. After the target changes, this is the rollout to the previous target
    /// until the pool has settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// The round under way, in which nodes that have the rollout's target take turns and keep it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<Rollout>,
    /// The configs that were rolled out in full, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// The configs that are not tried again until someone asks, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<Rejection>,
    /// In a pool that has no good config yet, an earlier target that the nodes may have had before
    /// any rollout. If they all turn out to run it, it moves to the history. Only then can a
    /// rollback lead to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fallback: Option<String>,
    /// The nodes that have not been healthy since their own update, each with the time at which it
    /// became unhealthy.
    #[serde(rename = "hurt", skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) unhealthy_since_update: BTreeMap<String, Timestamp>,
    /// Configs that nodes run, that the cluster lacks, and that an administrator has agreed to
    /// lose.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) accepted: BTreeSet<String>,
    /// The largest odd number of Nodes that the control plane has had since the last `accept`. It
    /// is 0 in a pool without control-plane nodes.
    pub control_plane_size: usize,
    /// The ContainerRuntimeConfig behind each generated MachineConfig. The names of those
    /// MachineConfigs decide the order in which they are merged.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub runtime_configs: BTreeMap<String, String>,
    /// The values of the controller's `--startup-taint`, which the CLI needs to tell new nodes.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub startup_taints: BTreeSet<String>,
    /// The value of the controller's `--max-unavailable`, which the CLI needs for its forecasts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cluster_max_unavailable: Option<String>,
    /// The latest round of patching, while the rollout policy has `patching`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patching: Option<PatchRound>,
    /// Set while the rollout policy has `pauseBetweenNodes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) pace: Option<Pace>,
}

/// A config that a pool has rolled out in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryEntry {
    /// The name of the rendered config.
    pub config: String,
    /// When the config's rollout ended, as nearly as that is known.
    pub at: Option<Timestamp>,
    /// Whether the config was merely found in a pool that had no history. Such a config is kept,
    /// but is not known to be good.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
}

/// A config that a pool was rolled back from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejection {
    /// The name of the rendered config.
    pub config: String,
    /// Who rejected the config.
    pub by: RejectedBy,
    /// Why the config was rejected.
    pub reason: String,
}

/// Who rejected a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RejectedBy {
    /// A person, with `kubectl mco rollback`.
    Administrator,
    /// The pool's rollout policy, after a failure.
    Policy,
    /// The rollback is from a release that kept no record of who asked for it.
    Unknown,
}

/// The record as a whole.
impl Record {
    /// An empty record in the present format.
    pub(crate) fn new() -> Self {
        Self {
            format: FORMAT,
            ..Self::default()
        }
    }

    /// Reads a stored copy. Returns `None` if the copy is damaged, or is in another format.
    pub fn parse(json: &str) -> Option<Self> {
        let record: Self = serde_json::from_str(json).ok()?;
        if record.format != FORMAT {
            return None;
        }
        Some(record)
    }

    /// The text to store.
    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The controller's `--max-unavailable` when it stored this record, if it had one.
    pub fn cluster_max_unavailable(&self) -> Option<MaxUnavailable> {
        MaxUnavailable::parse(self.cluster_max_unavailable.as_deref()?)
    }

    /// Whether the record has been stored at least once.
    pub(crate) fn has_been_stored(&self) -> bool {
        self.serial != 0
    }

    /// The rollback that decides the target now. While changed inputs settle, the stored rollback
    /// may be from a config that the inputs no longer ask for, and then this is `None`.
    pub fn active_rollback(&self) -> Option<&Rollback> {
        self.rollback
            .as_ref()
            .filter(|rollback| rollback.from == self.wanted)
    }

    /// The rollout to the present target, once that has begun.
    pub(crate) fn rollout_to_target(&self) -> Option<&Rollout> {
        self.rollout
            .as_ref()
            .filter(|rollout| rollout.target == self.target)
    }

    /// The configs that must not be pruned, because nodes may be sent to them.
    pub fn configs_in_use(&self) -> Vec<&str> {
        let mut names = vec![self.target.as_str(), self.wanted.as_str()];
        if let Some(last_good) = self.last_good() {
            names.push(last_good);
        }
        if let Some(fallback) = &self.fallback {
            names.push(fallback);
        }
        if let Some(rendered) = &self.rendered {
            names.push(&rendered.config);
        }
        if let Some(rollout) = &self.rollout {
            names.push(&rollout.target);
        }
        if let Some(rollback) = &self.rollback {
            names.push(&rollback.from);
            names.push(&rollback.to);
        }
        names
    }

    /// Whether the two records agree in everything that must be stored before a node starts. The
    /// rest of a record may be stored a little late.
    pub fn has_same_effect_on_nodes(&self, other: &Self) -> bool {
        is_in_same_phase(self.rollout.as_ref(), other.rollout.as_ref())
            && is_in_same_phase(self.round.as_ref(), other.round.as_ref())
            && self.target == other.target
            && self.rendered == other.rendered
            && self.rollback == other.rollback
            && self.history == other.history
            && self.rejected == other.rejected
            && self.accepted == other.accepted
            && self.control_plane_size == other.control_plane_size
            && self.runtime_configs == other.runtime_configs
            && self.patching == other.patching
    }
}

fn is_in_same_phase(left: Option<&Rollout>, right: Option<&Rollout>) -> bool {
    match (left, right) {
        (Some(left), Some(right)) => {
            left.id == right.id
                && left.phase == right.phase
                && left.is_closing == right.is_closing
                && left.forgiven == right.forgiven
        }
        (None, None) => true,
        (Some(_), None) | (None, Some(_)) => false,
    }
}

/// The history.
impl Record {
    /// The newest config that reached every node that could take it, and that nobody rejected.
    pub fn last_good(&self) -> Option<&str> {
        self.good_configs().next()
    }

    /// The newest good config other than this one. A rollback from `config` leads there.
    pub fn last_good_before(&self, config: &str) -> Option<&str> {
        self.good_configs().find(|good| *good != config)
    }

    /// Whether a config was rolled out in full, and nobody has rejected it.
    pub(crate) fn is_good(&self, config: &str) -> bool {
        self.good_configs().any(|good| good == config)
    }

    /// Whether a config belongs to this pool, and was either rejected or never rolled out in full.
    pub fn is_unproven(&self, pool: &str, config: &str) -> bool {
        let belongs_to_pool = config != NO_CONFIG && pool_of(config) == Some(pool);
        belongs_to_pool && (self.is_rejected(config) || self.history_index(config).is_none())
    }

    /// Whether both configs are in the history, and `to` is the older one.
    pub fn goes_back(&self, from: &str, to: &str) -> bool {
        match (self.history_index(from), self.history_index(to)) {
            (Some(from_index), Some(to_index)) => from_index < to_index,
            _ => false,
        }
    }

    /// Puts a config at the front of the history. If `finished` is `None`, a config that is in the
    /// history already keeps its time.
    pub(crate) fn add_to_history(&mut self, config: &str, finished: Option<Timestamp>) {
        let earlier_time = match self.history_index(config) {
            Some(index) => self.history.remove(index).at,
            None => None,
        };
        let entry = HistoryEntry {
            config: config.to_owned(),
            at: finished.or(earlier_time),
            inherited: false,
        };
        self.history.insert(0, entry);
        self.fallback = None;
    }

    pub(crate) fn remove_from_history(&mut self, config: &str) {
        self.history.retain(|entry| entry.config != config);
    }

    /// Drops the oldest entries, but never the last good config or the target.
    pub(crate) fn trim_history(&mut self) {
        let last_good = self.last_good().map(str::to_owned);
        let mut earlier_configs = 0;
        for entry in std::mem::take(&mut self.history) {
            let is_target = entry.config == self.target;
            if !is_target {
                earlier_configs += 1;
            }
            let is_last_good = last_good.as_ref() == Some(&entry.config);
            if is_target || is_last_good || earlier_configs <= HISTORY_LENGTH {
                self.history.push(entry);
            }
        }
    }

    /// The good configs, newest first.
    fn good_configs(&self) -> impl Iterator<Item = &str> {
        self.history
            .iter()
            .filter(|entry| !entry.inherited && !self.is_rejected(&entry.config))
            .map(|entry| entry.config.as_str())
    }

    fn history_index(&self, config: &str) -> Option<usize> {
        self.history.iter().position(|entry| entry.config == config)
    }
}

/// The rejected configs.
impl Record {
    /// Who rejected a config and why, if anyone did.
    pub fn rejection(&self, config: &str) -> Option<&Rejection> {
        self.rejected
            .iter()
            .find(|rejection| rejection.config == config)
    }

    pub(crate) fn is_rejected(&self, config: &str) -> bool {
        self.rejection(config).is_some()
    }

    pub(crate) fn reject(&mut self, config: &str, by: RejectedBy, reason: &str) {
        let reason_length = reason.floor_char_boundary(MAX_REASON_BYTES);
        let rejection = Rejection {
            config: config.to_owned(),
            by,
            reason: reason[..reason_length].to_owned(),
        };
        self.clear_rejection(config);
        self.rejected.insert(0, rejection);

        if self.fallback.as_deref() == Some(config) {
            self.fallback = None;
        }

        // A config whose rejection is forgotten also leaves the history. Otherwise it would count
        // as a good config again.
        while self.rejected.len() > MAX_REJECTIONS
            && let Some(oldest) = self.rejected.pop()
        {
            self.remove_from_history(&oldest.config);
        }
    }

    pub(crate) fn clear_rejection(&mut self, config: &str) {
        self.rejected.retain(|rejection| rejection.config != config);
    }
}
