//! The few fields of a Node object that are deserialized.
//!
//! Serde skips every other field, so a Node's large image list and managed fields are never built
//! in memory.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::condition::ConditionStatus;

const READY: &str = "Ready";
const DISK_PRESSURE: &str = "DiskPressure";
const NETWORK_UNAVAILABLE: &str = "NetworkUnavailable";

/// `Addresses` is the type that the node's addresses are read as. By default they are skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireNode<Addresses: Default = IgnoredAny> {
    pub(super) metadata: WireMetadata,
    pub(super) spec: WireSpec,
    pub(super) status: WireStatus<Addresses>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireMetadata {
    pub(super) name: Box<str>,
    pub(super) resource_version: Box<str>,
    pub(super) creation_timestamp: Option<Time>,
    pub(super) deletion_timestamp: Option<Time>,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct WireSpec {
    pub(super) unschedulable: bool,
    pub(super) taints: Vec<Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WireStatus<Addresses: Default> {
    pub(super) addresses: Addresses,
    conditions: Vec<WireCondition>,
    volumes_attached: Vec<WireVolume>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireVolume {
    name: Box<str>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireCondition {
    #[serde(rename = "type")]
    type_: String,
    status: String,
    last_transition_time: Option<Time>,
}

/// What the conditions Ready, DiskPressure and NetworkUnavailable say together.
pub(super) struct NodeHealth {
    /// Whether none of the three conditions reports a problem.
    pub(super) is_healthy: bool,
    /// The earliest transition among the conditions that report a problem.
    pub(super) unhealthy_since: Option<Timestamp>,
    /// The latest transition among all three conditions.
    pub(super) last_transition: Option<Timestamp>,
}

/// The value of an annotation. A missing annotation reads as an empty one.
pub(super) fn annotation_or_empty<'a>(
    annotations: &'a BTreeMap<String, String>,
    key: &str,
) -> &'a str {
    match annotations.get(key) {
        Some(value) => value,
        None => "",
    }
}

impl WireMetadata {
    pub(super) fn annotation(&self, key: &str) -> &str {
        annotation_or_empty(&self.annotations, key)
    }
}

impl<Addresses: Default> WireStatus<Addresses> {
    pub(super) fn health(&self) -> NodeHealth {
        let mut health = NodeHealth {
            is_healthy: true,
            unhealthy_since: None,
            last_transition: None,
        };
        for condition in &self.conditions {
            let healthy_status = match condition.type_.as_str() {
                READY => ConditionStatus::True,
                DISK_PRESSURE | NETWORK_UNAVAILABLE => ConditionStatus::False,
                _ => continue,
            };
            let changed_at = condition.changed_at();

            // `None` orders before every time, so `max` keeps whichever time is known.
            health.last_transition = health.last_transition.max(changed_at);
            if condition.status != healthy_status.as_str() {
                health.is_healthy = false;
                health.unhealthy_since = earliest(health.unhealthy_since, changed_at);
            }
        }
        health
    }

    /// Whether the Ready condition is True, or `None` if the node has no such condition.
    pub(super) fn is_ready(&self) -> Option<bool> {
        Some(self.ready_condition()?.status == ConditionStatus::True.as_str())
    }

    /// When the Ready condition last changed.
    pub(super) fn ready_changed_at(&self) -> Option<Timestamp> {
        self.ready_condition()?.changed_at()
    }

    pub(super) fn attached_volumes(&self) -> Box<[Box<str>]> {
        let volumes = self.volumes_attached.iter();
        volumes.map(|volume| volume.name.clone()).collect()
    }

    fn ready_condition(&self) -> Option<&WireCondition> {
        let mut conditions = self.conditions.iter();
        conditions.find(|condition| condition.type_ == READY)
    }
}

impl WireCondition {
    fn changed_at(&self) -> Option<Timestamp> {
        let Time(time) = self.last_transition_time.as_ref()?;
        Some(*time)
    }
}

/// The earlier of two times, ignoring a time that is not known.
fn earliest(first: Option<Timestamp>, second: Option<Timestamp>) -> Option<Timestamp> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.min(second)),
        _ => first.or(second),
    }
}
