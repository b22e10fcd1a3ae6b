//! A Node, reduced while it is parsed to what a rollout needs. Image lists and managed fields are never built.

use std::collections::BTreeMap;

use crate::names::{REMOVAL_TAINTS, UPDATE_TAINT, UPDATE_TAINT_EFFECT, annotation, label};
use crate::{RetryStage, TurnMark};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

use super::Handshake;

/// What a node's annotations say about its update.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Progress {
    /// No daemon has written a state.
    Unclaimed,
    /// It runs its desired config.
    Done,
    /// It has been told to move, or is moving.
    Updating,
    /// It is `Degraded` or `Unreconcilable`.
    Failed,
    /// It is `Degraded` only because its host no longer matches the config that it completed.
    Drifted,
}

impl Progress {
    /// Whether the node has a `reason`.
    pub fn is_degraded(self) -> bool {
        matches!(self, Self::Failed | Self::Drifted)
    }
}

/// A node's place in the queue: by zone with none last, then oldest first, then by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    zoneless: bool,
    zone: Box<str>,
    created: i64,
    name: Box<str>,
}

impl Turn {
    /// The node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its zone, or empty.
    pub fn zone(&self) -> &str {
        &self.zone
    }
}

/// A node's labels in one allocation; a map for each of 5,000 nodes would be most of the controller's memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels(Box<str>);

impl Labels {
    // Neither separator can occur in a label.
    fn pack(labels: &BTreeMap<String, String>) -> Self {
        Self(
            labels
                .iter()
                .flat_map(|(key, value)| [key, "=", value, ","])
                .collect::<String>()
                .into(),
        )
    }

    /// One label's value.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter()
            .find(|(own, _)| *own == key)
            .map(|(_, value)| value)
    }

    /// Each key and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|pair| pair.split_once('='))
    }
}

/// What a rollout needs to know of a node. It deserializes from a Node object.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Wire")]
#[non_exhaustive]
pub struct Node {
    /// Its name and its place in the queue.
    pub turn: Turn,
    /// The version of the object that this was read from.
    pub resource_version: Box<str>,
    /// Its labels.
    pub labels: Labels,
    /// Whether a label puts it in the control plane.
    pub control_plane: bool,
    /// Its `desiredConfig`, or empty.
    pub desired: Box<str>,
    /// How far it is.
    pub progress: Progress,
    /// Its `reason`, if it has failed or drifted.
    pub reason: Box<str>,
    /// Ready, with neither disk pressure nor a network fault. A condition that is absent passes.
    pub ready: bool,
    /// Whether it is marked unschedulable.
    pub cordoned: bool,
    /// Whether its daemon has asked for a drain, and not yet for the uncordon.
    pub drain_requested: bool,
    /// Its drain handshake, while a request is open or a drain holds the node.
    pub handshake: Option<Box<Handshake>>,
    /// Whether it has the taint of a node that waits for its turn.
    pub tainted: bool,
    /// All its other taints.
    pub other_taints: Box<[Taint]>,
    /// Whether `currentConfig` equals `desiredConfig`.
    pub arrived: bool,
    /// Its `currentConfig`, or empty.
    pub current: Box<str>,
    /// Whether a label holds it back from rollouts.
    pub held: bool,
    /// Since when a RolloutPolicy's timeout runs.
    pub started: Option<Timestamp>,
    /// When its Ready condition last changed.
    pub ready_changed: Option<Timestamp>,
    /// The earliest transition among the conditions that now keep it from being `ready`.
    pub unwell_since: Option<Timestamp>,
    /// The latest transition among the conditions that `ready` is made from.
    pub health_changed: Option<Timestamp>,
    /// Whether it is being deleted, or an autoscaler has tainted it for removal.
    pub leaving: bool,
    /// Which rollout last gave it a turn.
    pub mark: TurnMark,
    /// Whether an administrator has asked for its failed update to be tried again.
    pub retry_requested: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: WireMetadata,
    spec: WireSpec,
    status: WireStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireMetadata {
    name: Box<str>,
    resource_version: Box<str>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireSpec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireStatus {
    conditions: Vec<WireCondition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireCondition {
    r#type: String,
    status: String,
    last_transition_time: Option<Time>,
}

impl WireCondition {
    /// `None` for a condition that rollouts do not look at.
    fn is_well(&self) -> Option<bool> {
        match self.r#type.as_str() {
            "Ready" => Some(self.status == "True"),
            "DiskPressure" | "NetworkUnavailable" => Some(self.status == "False"),
            _ => None,
        }
    }

    fn changed(&self) -> Option<Timestamp> {
        self.last_transition_time.as_ref().map(|time| time.0)
    }
}

impl WireStatus {
    fn watched_conditions(&self) -> impl Iterator<Item = &WireCondition> {
        self.conditions
            .iter()
            .filter(|condition| condition.is_well().is_some())
    }

    fn bad_conditions(&self) -> impl Iterator<Item = &WireCondition> {
        self.conditions
            .iter()
            .filter(|condition| condition.is_well() == Some(false))
    }
}

impl From<Wire> for Node {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let annotation = |key| metadata.annotations.get(key).map_or("", String::as_str);
        let desired = annotation(annotation::DESIRED_CONFIG);
        let arrived = !desired.is_empty() && desired == annotation(annotation::CURRENT_CONFIG);
        let handshake = Handshake::read(&metadata.annotations);
        let progress = match annotation(annotation::STATE) {
            "" => Progress::Unclaimed,
            "Done" if arrived => Progress::Done,
            "Degraded"
                if arrived
                    && !handshake.wants_drain()
                    && annotation(annotation::DRIFT) == "true" =>
            {
                Progress::Drifted
            }
            "Degraded" | "Unreconcilable" => Progress::Failed,
            _ => Progress::Updating,
        };
        let ready = status
            .conditions
            .iter()
            .find(|condition| condition.r#type == "Ready");
        let zone = metadata.labels.get(label::ZONE);
        let is_being_removed = spec
            .taints
            .iter()
            .any(|taint| REMOVAL_TAINTS.contains(&taint.key.as_str()));
        let (ours, other_taints): (Vec<_>, Vec<_>) = spec
            .taints
            .into_iter()
            .partition(|taint| taint.key == UPDATE_TAINT && taint.effect == UPDATE_TAINT_EFFECT);
        Self {
            labels: Labels::pack(&metadata.labels),
            control_plane: [label::CONTROL_PLANE, label::LEGACY_MASTER]
                .iter()
                .any(|key| metadata.labels.contains_key(*key)),
            desired: desired.into(),
            progress,
            reason: if progress.is_degraded() {
                annotation(annotation::REASON)
            } else {
                ""
            }
            .into(),
            ready: status.bad_conditions().next().is_none(),
            unwell_since: status
                .bad_conditions()
                .filter_map(WireCondition::changed)
                .min(),
            health_changed: status
                .watched_conditions()
                .filter_map(WireCondition::changed)
                .max(),
            leaving: is_being_removed || metadata.deletion_timestamp.is_some(),
            mark: TurnMark::read(annotation(annotation::TURN)),
            retry_requested: annotation(annotation::RETRY) == RetryStage::Requested.as_str(),
            cordoned: spec.unschedulable,
            drain_requested: handshake.wants_drain(),
            handshake: (handshake.is_open() || handshake.cordon.is_some())
                .then(|| handshake.into()),
            tainted: !ours.is_empty(),
            other_taints: other_taints.into(),
            arrived,
            current: annotation(annotation::CURRENT_CONFIG).into(),
            held: metadata
                .labels
                .get(label::HOLD)
                .is_some_and(|value| value != "false"),
            started: annotation(annotation::UPDATE_STARTED).parse().ok(),
            ready_changed: ready.and_then(WireCondition::changed),
            resource_version: metadata.resource_version,
            turn: Turn {
                zoneless: zone.is_none(),
                zone: zone.map_or("", String::as_str).into(),
                created: metadata
                    .creation_timestamp
                    .map_or(0, |time| time.0.as_second()),
                name: metadata.name,
            },
        }
    }
}
