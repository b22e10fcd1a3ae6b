//! The one durable record of each pool.
//!
//! **Its JSON is a stored format.** A change that an earlier release would misread needs a new
//! [`FORMAT`], and a migration in [`Record::parse`].

mod migrate;
mod rollout;
mod storage;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mco_crds::names::NO_CONFIG;
use mco_crds::{RenderedFrom, Rollback};
use serde::{Deserialize, Serialize};

pub use self::rollout::{Cause, Phase, Rollout, Setback};
pub use self::storage::{Loaded, PoolAnnotations, Request, StoredPool};

const FORMAT: u32 = 1;
/// How many earlier configs a pool keeps, besides its target.
const HISTORY_LENGTH: usize = 10;
const REJECTIONS_KEPT: usize = 20;
/// In bytes.
const LONGEST_REASON: usize = 1200;

/// All that a pool remembers. Its size does not grow with the number of nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Record {
    format: u32,
    /// Counts the changes. Of two copies, the one with the higher number is the newer.
    pub serial: u64,
    /// The config that the pool's `spec.configuration` names.
    pub target: String,
    /// The last render under an open version gate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered: Option<RenderedFrom>,
    /// The config that the pool's inputs ask for. It is the target unless it has been rejected.
    pub wanted: String,
    /// An earlier config that an administrator named on the pool while the version gate was closed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) manual_target: Option<String>,
    /// Set while the wanted config is a rejected one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollback: Option<Rollback>,
    /// The latest rollout. It follows the target once the pool has settled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// The configs that were rolled out in full, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEntry>,
    /// The configs that are not tried again until someone asks, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rejected: Vec<Rejection>,
    /// While there is no good config: an earlier target that becomes one if all nodes turn out to run it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) fallback: Option<String>,
    /// The nodes that have not been well since their own update, each with the time at which that began.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) hurt: BTreeMap<String, Timestamp>,
    /// Configs that nodes run, that the cluster lacks, and that an administrator has agreed to lose.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) accepted: BTreeSet<String>,
    /// The largest odd number of control-plane Nodes since the last `accept`; 0 in other pools.
    pub control_plane_size: usize,
    /// The ContainerRuntimeConfig behind each generated MachineConfig. The names carry their order.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub runtime_configs: BTreeMap<String, String>,
}

/// A config that a pool has rolled out in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HistoryEntry {
    /// The rendered config.
    pub config: String,
    /// When its rollout ended, as near as is known.
    pub at: Option<Timestamp>,
    /// It was found in a pool with no history, so it is kept but not known to be good.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
}

/// A config that a pool was rolled back from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejection {
    /// The rendered config.
    pub config: String,
    /// Who rejected it.
    pub by: Rejecter,
    /// Why.
    pub reason: String,
}

/// Who rejected a config.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Rejecter {
    /// A person, with `kubectl mco rollback`.
    Administrator,
    /// The pool's policy, after a failure.
    Policy,
    /// The rollback is older than the record, which cannot tell.
    Unknown,
}

impl Record {
    pub(crate) fn new() -> Self {
        Self {
            format: FORMAT,
            ..Self::default()
        }
    }

    /// Reads a stored copy. One that is damaged, or of another format, gives `None`.
    pub fn parse(json: &str) -> Option<Self> {
        let record: Self = serde_json::from_str(json).ok()?;
        (record.format == FORMAT).then_some(record)
    }

    /// The text to store.
    pub fn to_json(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The newest config that reached every node that could take it, and that nobody rejected.
    pub fn last_good(&self) -> Option<&str> {
        self.good_configs().next()
    }

    /// Where a rollback from this config leads.
    pub fn last_good_before(&self, config: &str) -> Option<&str> {
        self.good_configs().find(|good| *good != config)
    }

    /// Why a config was rejected, if it was.
    pub fn rejection(&self, config: &str) -> Option<&Rejection> {
        self.rejected
            .iter()
            .find(|rejection| rejection.config == config)
    }

    /// The rollback that decides the target now. While changed inputs settle, the stored one does not.
    pub fn active_rollback(&self) -> Option<&Rollback> {
        self.rollback
            .as_ref()
            .filter(|rollback| rollback.from == self.wanted)
    }

    /// The configs that must not be lost, because nodes may be sent to them.
    pub fn configs_in_use(&self) -> Vec<&str> {
        let mut names = vec![self.target.as_str(), self.wanted.as_str()];
        names.extend(self.last_good());
        names.extend(self.fallback.as_deref());
        if let Some(rendered) = &self.rendered {
            names.push(&rendered.config);
        }
        if let Some(rollout) = &self.rollout {
            names.push(&rollout.target);
        }
        if let Some(rollback) = &self.rollback {
            names.extend([rollback.from.as_str(), rollback.to.as_str()]);
        }
        names
    }

    /// Whether `other` leads nodes the same way. The rest of a record can be stored a little late.
    pub fn directs_nodes_like(&self, other: &Self) -> bool {
        let is_same_rollout = match (&self.rollout, &other.rollout) {
            (Some(own), Some(other)) => own.id == other.id && own.phase == other.phase,
            (own, other) => own.is_none() && other.is_none(),
        };
        is_same_rollout
            && self.target == other.target
            && self.rendered == other.rendered
            && self.rollback == other.rollback
            && self.history == other.history
            && self.rejected == other.rejected
            && self.accepted == other.accepted
            && self.control_plane_size == other.control_plane_size
            && self.runtime_configs == other.runtime_configs
    }

    fn good_configs(&self) -> impl Iterator<Item = &str> {
        let known = self.history.iter().filter(|entry| !entry.inherited);
        let names = known.map(|entry| entry.config.as_str());
        names.filter(|config| !self.is_rejected(config))
    }

    pub(crate) fn is_rejected(&self, config: &str) -> bool {
        self.rejection(config).is_some()
    }

    /// Whether a config of this pool was rejected, or was given up before its rollout ended.
    pub fn is_unproven(&self, pool: &str, config: &str) -> bool {
        let is_own = config != NO_CONFIG && mco_crds::names::pool_of(config) == Some(pool);
        is_own && (self.is_rejected(config) || self.age_of(config).is_none())
    }

    /// Whether moving from one config to the other goes back in the history.
    pub fn goes_back(&self, from: &str, to: &str) -> bool {
        matches!((self.age_of(from), self.age_of(to)), (Some(from), Some(to)) if from < to)
    }

    fn age_of(&self, config: &str) -> Option<usize> {
        self.history.iter().position(|entry| entry.config == config)
    }

    /// Puts a config at the front of the history. Without a new time, any that it had stands.
    pub(crate) fn add_to_history(&mut self, config: &str, at: Option<Timestamp>) {
        let earlier = self.age_of(config).map(|index| self.history.remove(index));
        let at = at.or(earlier.and_then(|entry| entry.at));
        self.history.insert(
            0,
            HistoryEntry {
                config: config.to_owned(),
                at,
                inherited: false,
            },
        );
        self.fallback = None;
    }

    /// Drops the oldest entries, but never the last good config or the target.
    pub(crate) fn trim_history(&mut self) {
        let last_good = self.last_good().map(str::to_owned);
        let mut earlier = 0;
        self.history.retain(|entry| {
            if entry.config == self.target {
                return true;
            }
            earlier += 1;
            earlier <= HISTORY_LENGTH || Some(&entry.config) == last_good.as_ref()
        });
    }

    pub(crate) fn reject(&mut self, config: &str, by: Rejecter, reason: &str) {
        let reason = reason[..reason.floor_char_boundary(LONGEST_REASON)].to_owned();
        self.clear_rejection(config);
        self.rejected.insert(
            0,
            Rejection {
                config: config.to_owned(),
                by,
                reason,
            },
        );
        if self.fallback.as_deref() == Some(config) {
            self.fallback = None;
        }
        // A config whose rejection is forgotten must not pass for a good one again.
        while self.rejected.len() > REJECTIONS_KEPT {
            if let Some(oldest) = self.rejected.pop() {
                self.history.retain(|entry| entry.config != oldest.config);
            }
        }
    }

    pub(crate) fn clear_rejection(&mut self, config: &str) {
        self.rejected.retain(|rejection| rejection.config != config);
    }
}
