//! A Node, reduced to what a rollout needs to know about it.

use std::mem;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::Taint;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

use super::drain::DrainAnnotations;
use super::labels::NodeLabels;
use super::node_wire::{WireMetadata, WireNode};
use super::protection::{ProtectionReason, RemovalAnnotations};
use crate::annotations::daemon_state::DaemonState;
use crate::annotations::host_facts::HostFacts;
use crate::annotations::maintenance::MaintenanceReport;
use crate::annotations::refresh::RefreshStage;
use crate::annotations::retry::RetryStage;
use crate::annotations::tasks::{PatchScope, ProvenPackages, TurnTasks};
use crate::annotations::turn::TurnMark;
use crate::names::{REMOVAL_TAINTS, UPDATE_TAINT, UPDATE_TAINT_EFFECT, annotation, label};

/// The length of a public key in base64.
const KEY_REQUEST_BYTES: usize = 44;

/// What a rollout needs to know about a node. It deserializes from a Node object.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "WireNode")]
#[non_exhaustive]
pub struct NodeSummary {
    /// The node's name, zone and age, which decide the order in which nodes update. This is
    /// unrelated to the `turn` annotation, which is in [`Self::mark`].
    pub turn: NodeSortKey,
    /// The resource version of the Node that this summary was made from.
    pub resource_version: Box<str>,
    /// The node's labels.
    pub labels: NodeLabels,
    /// Whether the node has a control-plane role label.
    pub control_plane: bool,
    /// Whether an administrator has labelled the node so that rollouts skip it.
    pub held: bool,
    /// Whether the node is being deleted, or an autoscaler has tainted it for removal.
    pub leaving: bool,
    /// Whether the controller has noted on the node that it is not new.
    pub joined: bool,

    /// The node's current config, or empty.
    pub current: Box<str>,
    /// The node's desired config, or empty.
    pub desired: Box<str>,
    /// Whether the node has a desired config, and its current config is the same.
    pub arrived: bool,
    /// How far the node's update has come.
    pub progress: UpdateProgress,
    /// The `reason` annotation if the node has failed or drifted, or if its update has to wait for
    /// something on the host. It is empty otherwise.
    pub reason: Box<str>,
    /// The time from which a rollout policy's `nodeTimeout` is counted.
    pub started: Option<Timestamp>,
    /// The `turn` annotation, which says which rollout last let the node start an update.
    pub mark: TurnMark,
    /// Whether an administrator has asked to retry the node's failed update.
    pub retry_requested: bool,
    /// How far the node's request for a refresh has come, if it has made one.
    pub refresh: Option<RefreshStage>,
    /// The value of the `reboot` annotation, while an administrator asks for a reboot.
    pub reboot_request: Option<Box<str>>,
    /// What the daemon says of reboots and patches. A node without a report must be given no tasks.
    pub maintenance: Option<Box<MaintenanceReport>>,
    /// The updates that the controller has told the daemon to look for.
    pub patch_scope: Option<Box<PatchScope>>,
    /// What the node is to do in its turn, besides taking its desired config.
    pub tasks: Option<Box<TurnTasks>>,
    /// The packages that the node has proved as the canary of a round of patching.
    pub proven_packages: Option<Box<ProvenPackages>>,

    /// Whether the node is healthy: Ready, without DiskPressure and without NetworkUnavailable.
    /// A condition that is absent counts as healthy.
    pub ready: bool,
    /// What the Ready condition says. Unlike [`Self::ready`], this ignores the other two conditions.
    pub readiness: Readiness,
    /// When the Ready condition last changed.
    pub ready_changed: Option<Timestamp>,
    /// The earliest transition among the conditions that make the node unhealthy.
    pub unhealthy_since: Option<Timestamp>,
    /// The latest transition among the three conditions that decide the node's health.
    pub health_changed: Option<Timestamp>,

    /// Whether the node is marked unschedulable.
    pub cordoned: bool,
    /// Whether the daemon has asked for a drain, and has not yet asked for the uncordon.
    pub drain_requested: bool,
    /// The drain annotations, but only while a request is pending or a drain has cordoned the
    /// node. Most nodes have neither, so leaving them out saves memory.
    pub handshake: Option<Box<DrainAnnotations>>,
    /// The daemon's request for the keys to its secrets, until that has an answer.
    pub key_request: Option<Box<str>>,
    /// Whether the node has the taint that marks nodes which are waiting to update.
    pub tainted: bool,
    /// All the other taints of the node.
    pub other_taints: Box<[Taint]>,
    /// The unique names of the volumes that are attached to the node, but only while it waits for a
    /// drain.
    pub attached_volumes: Box<[Box<str>]>,

    removal: Option<Box<RemovalAnnotations>>,
    /// The facts stay text, because the controller never reads them.
    host: Box<str>,
}

/// What a node's Ready condition says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// The condition is True.
    Ready,
    /// The condition is False or Unknown.
    NotReady,
    /// The node has no such condition.
    Unreported,
}

impl NodeSummary {
    /// The node's name.
    pub fn name(&self) -> &str {
        self.turn.name()
    }

    /// The node's zone, or empty.
    pub fn zone(&self) -> &str {
        self.turn.zone()
    }

    /// The node's position in the order in which nodes update.
    pub fn sort_key(&self) -> &NodeSortKey {
        &self.turn
    }

    /// The drain annotations, while a request is pending or a drain has cordoned the node.
    pub fn drain_annotations(&self) -> Option<&DrainAnnotations> {
        self.handshake.as_deref()
    }

    /// When the Node was created.
    pub fn created(&self) -> Timestamp {
        Timestamp::from_second(self.turn.created_second).unwrap_or_default()
    }

    /// The annotations that concern the node's removal by an autoscaler.
    pub fn removal_annotations(&self) -> RemovalAnnotations {
        self.removal.as_deref().cloned().unwrap_or_default()
    }

    /// Why we protect the node from autoscalers, if we do.
    pub fn protection(&self) -> Option<ProtectionReason> {
        self.removal.as_ref()?.reason()
    }

    /// What the node's daemon has found out about its host. An earlier release's daemon publishes
    /// nothing.
    pub fn host_facts(&self) -> Option<HostFacts> {
        HostFacts::read(&self.host)
    }

    /// The text that [`Self::host_facts`] parses. Many nodes have the same one.
    pub fn host_facts_text(&self) -> &str {
        &self.host
    }
}

/// How far a node's update has come, judged from its state, its configs and its drain request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum UpdateProgress {
    /// No daemon has written a `state` annotation on the node.
    Unclaimed,
    /// The node runs its desired config.
    Done,
    /// The node has been told to update, or is updating.
    Updating,
    /// The daemon reports `Degraded` or `Unreconcilable`, and the cause is not just drift.
    Failed,
    /// The daemon reports `Degraded` only because the host no longer matches its current config.
    Drifted,
}

impl UpdateProgress {
    /// Whether the node has failed or drifted, and so has a `reason`.
    pub fn is_degraded(self) -> bool {
        matches!(self, Self::Failed | Self::Drifted)
    }
}

/// Orders nodes for an update: by zone, then oldest first, then by name. Nodes without a zone come
/// last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeSortKey {
    // The derived `Ord` compares the fields from top to bottom.
    has_no_zone: bool,
    zone: Box<str>,
    created_second: i64,
    name: Box<str>,
}

impl NodeSortKey {
    fn new(name: Box<str>, zone: Option<&String>, created: Option<&Time>) -> Self {
        let created_second = match created {
            Some(Time(time)) => time.as_second(),
            None => 0,
        };
        Self {
            has_no_zone: zone.is_none(),
            zone: zone.cloned().unwrap_or_default().into(),
            created_second,
            name,
        }
    }

    /// The node's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The node's zone, or empty.
    pub fn zone(&self) -> &str {
        &self.zone
    }
}

impl From<WireNode> for NodeSummary {
    fn from(mut node: WireNode) -> Self {
        Self::take_from(&mut node)
    }
}

impl NodeSummary {
    /// Leaves the node's labels, annotations and addresses in place.
    pub(super) fn take_from<Addresses: Default>(node: &mut WireNode<Addresses>) -> Self {
        let name = mem::take(&mut node.metadata.name);
        let resource_version = mem::take(&mut node.metadata.resource_version);
        let metadata = &node.metadata;
        let drain = DrainAnnotations::read(&metadata.annotations);
        let progress = update_progress(metadata, &drain);
        let health = node.status.health();
        let taints = NodeTaints::new(mem::take(&mut node.spec.taints));
        let retry_stage = metadata.annotation(annotation::RETRY).parse();
        let readiness = match node.status.is_ready() {
            Some(true) => Readiness::Ready,
            Some(false) => Readiness::NotReady,
            None => Readiness::Unreported,
        };
        let mut attached_volumes = Box::default();
        if drain.wants_drain() && drain.is_pending() {
            attached_volumes = node.status.attached_volumes();
        }

        Self {
            labels: NodeLabels::pack(&metadata.labels),
            control_plane: is_control_plane(metadata),
            held: is_held(metadata),
            leaving: taints.has_removal_taint || metadata.deletion_timestamp.is_some(),
            joined: metadata.annotation(annotation::JOINED) == "true",

            current: metadata.annotation(annotation::CURRENT_CONFIG).into(),
            desired: metadata.annotation(annotation::DESIRED_CONFIG).into(),
            arrived: is_at_desired_config(metadata),
            progress,
            reason: reason_in_force(metadata, progress).into(),
            started: metadata.annotation(annotation::UPDATE_STARTED).parse().ok(),
            mark: TurnMark::read(metadata.annotation(annotation::TURN)),
            retry_requested: retry_stage == Ok(RetryStage::Requested),
            refresh: refresh_stage(metadata),
            reboot_request: metadata
                .annotations
                .get(annotation::REBOOT)
                .map(|value| value.as_str().into()),
            maintenance: MaintenanceReport::read(metadata.annotation(annotation::MAINTENANCE))
                .map(Box::new),
            patch_scope: PatchScope::read(metadata.annotation(annotation::PATCHING)).map(Box::new),
            tasks: TurnTasks::read(metadata.annotation(annotation::TASKS)).map(Box::new),
            proven_packages: ProvenPackages::read(metadata.annotation(annotation::PACKAGES))
                .map(Box::new),

            ready: health.is_healthy,
            readiness,
            ready_changed: node.status.ready_changed_at(),
            unhealthy_since: health.unhealthy_since,
            health_changed: health.last_transition,

            cordoned: node.spec.unschedulable,
            drain_requested: drain.wants_drain(),
            handshake: keep_if_active(drain),
            key_request: unanswered_key_request(metadata),
            tainted: taints.has_update_taint,
            other_taints: taints.others.into(),
            attached_volumes,

            removal: RemovalAnnotations::read(&metadata.annotations).map(Box::new),
            host: metadata.annotation(annotation::HOST).into(),

            resource_version,
            turn: NodeSortKey::new(
                name,
                metadata.labels.get(label::ZONE),
                metadata.creation_timestamp.as_ref(),
            ),
        }
    }
}

fn update_progress(metadata: &WireMetadata, drain: &DrainAnnotations) -> UpdateProgress {
    let state = metadata.annotation(annotation::STATE);
    if state.is_empty() {
        return UpdateProgress::Unclaimed;
    }

    // A refresh and tasks may leave both configs as they are, so only their annotations show the turn.
    let is_refreshing = refresh_stage(metadata) == Some(RefreshStage::Granted);
    let has_tasks = !metadata.annotation(annotation::TASKS).is_empty();
    let has_work = !is_at_desired_config(metadata) || is_refreshing || has_tasks;
    let reports_drift = metadata.annotation(annotation::DRIFT) == "true";
    let has_only_drifted = !has_work && !drain.wants_drain() && reports_drift;
    match state.parse() {
        Ok(DaemonState::Done) if !has_work => UpdateProgress::Done,
        Ok(DaemonState::Degraded) if has_only_drifted => UpdateProgress::Drifted,
        // The node has been given a turn in spite of its drift, and its daemon has yet to react.
        Ok(DaemonState::Degraded) if reports_drift && has_work => UpdateProgress::Updating,
        Ok(DaemonState::Degraded | DaemonState::Unreconcilable) => UpdateProgress::Failed,
        // A state that we do not know counts as updating, so the node counts as unavailable.
        Ok(DaemonState::Done | DaemonState::Working) | Err(_) => UpdateProgress::Updating,
    }
}

fn refresh_stage(metadata: &WireMetadata) -> Option<RefreshStage> {
    metadata.annotation(annotation::REFRESH).parse().ok()
}

fn is_at_desired_config(metadata: &WireMetadata) -> bool {
    let desired = metadata.annotation(annotation::DESIRED_CONFIG);
    let current = metadata.annotation(annotation::CURRENT_CONFIG);
    !desired.is_empty() && desired == current
}

fn reason_in_force(metadata: &WireMetadata, progress: UpdateProgress) -> &str {
    let is_working = metadata.annotation(annotation::STATE) == DaemonState::Working.as_str();
    if progress.is_degraded() || is_working {
        metadata.annotation(annotation::REASON)
    } else {
        ""
    }
}

/// An answer quotes its request.
fn unanswered_key_request(metadata: &WireMetadata) -> Option<Box<str>> {
    let request = metadata.annotation(annotation::KEY_REQUEST);
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    let is_request = request.len() == KEY_REQUEST_BYTES && request.bytes().all(is_base64);
    let is_answered = metadata
        .annotation(annotation::KEY_ANSWER)
        .contains(request);
    (is_request && !is_answered).then(|| request.into())
}

fn is_control_plane(metadata: &WireMetadata) -> bool {
    metadata.labels.contains_key(label::CONTROL_PLANE)
        || metadata.labels.contains_key(label::LEGACY_MASTER)
}

fn is_held(metadata: &WireMetadata) -> bool {
    match metadata.labels.get(label::HOLD) {
        Some(value) => value != "false",
        None => false,
    }
}

fn keep_if_active(drain: DrainAnnotations) -> Option<Box<DrainAnnotations>> {
    if drain.is_pending() || drain.cordon.is_some() {
        Some(Box::new(drain))
    } else {
        None
    }
}

/// A node's taints, with the controller's own taint set apart.
#[derive(Default)]
struct NodeTaints {
    has_update_taint: bool,
    has_removal_taint: bool,
    /// Every taint except the controller's own.
    others: Vec<Taint>,
}

impl NodeTaints {
    fn new(taints: Vec<Taint>) -> Self {
        let mut node_taints = Self::default();
        for taint in taints {
            if REMOVAL_TAINTS.contains(&taint.key.as_str()) {
                node_taints.has_removal_taint = true;
            }
            if taint.key == UPDATE_TAINT && taint.effect == UPDATE_TAINT_EFFECT {
                node_taints.has_update_taint = true;
            } else {
                node_taints.others.push(taint);
            }
        }
        node_taints
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::names::annotation::{
        CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, DRIFT, REFRESH, STATE, TASKS,
    };

    /// The progress of a node whose current and desired config are `a`, after these changes.
    fn progress_with(changes: &[(&str, &str)]) -> UpdateProgress {
        let mut annotations = json!({CURRENT_CONFIG: "a", DESIRED_CONFIG: "a"});
        for (key, value) in changes {
            annotations[key] = json!(value);
        }
        summary(json!({"metadata": {"annotations": annotations}})).progress
    }

    fn summary(node: Value) -> NodeSummary {
        serde_json::from_value(node).unwrap()
    }

    fn condition(type_: &str, status: &str, changed_at: &str) -> Value {
        json!({"type": type_, "status": status, "lastTransitionTime": changed_at})
    }

    #[test]
    fn a_node_is_done_only_at_its_desired_config() {
        let has_new_desired = [(STATE, "Done"), (DESIRED_CONFIG, "b")];

        assert_eq!(progress_with(&[(STATE, "Done")]), UpdateProgress::Done);
        assert_eq!(progress_with(&has_new_desired), UpdateProgress::Updating);
    }

    #[test]
    fn a_missing_state_is_unclaimed_and_an_unknown_one_is_updating() {
        assert_eq!(progress_with(&[]), UpdateProgress::Unclaimed);
        assert_eq!(progress_with(&[(STATE, "Other")]), UpdateProgress::Updating);
    }

    #[test]
    fn a_drifted_node_that_is_given_a_turn_is_updating() {
        let idle = [(STATE, "Degraded"), (DRIFT, "true")];
        let updating = [(STATE, "Degraded"), (DRIFT, "true"), (DESIRED_CONFIG, "b")];
        let drained = [
            (STATE, "Degraded"),
            (DRIFT, "true"),
            (DESIRED_DRAIN, "drain-a"),
        ];

        assert_eq!(progress_with(&idle), UpdateProgress::Drifted);
        assert_eq!(progress_with(&updating), UpdateProgress::Updating);
        assert_eq!(progress_with(&drained), UpdateProgress::Failed);
    }

    #[test]
    fn the_drift_of_a_node_that_is_given_a_turn_is_not_what_its_update_waits_for() {
        let annotations = json!({
            CURRENT_CONFIG: "a",
            DESIRED_CONFIG: "b",
            STATE: "Degraded",
            DRIFT: "true",
            annotation::REASON: "/etc/motd has changed",
        });

        let node = summary(json!({"metadata": {"annotations": annotations}}));

        assert_eq!(&*node.reason, "");
    }

    #[test]
    fn a_refresh_is_an_update_from_the_moment_that_it_is_granted() {
        let waiting = [(STATE, "Done"), (REFRESH, "requested")];
        let granted = [(STATE, "Done"), (REFRESH, "granted")];
        let drifted = [(STATE, "Degraded"), (DRIFT, "true"), (REFRESH, "granted")];
        let failed = [(STATE, "Degraded"), (REFRESH, "granted")];

        assert_eq!(progress_with(&waiting), UpdateProgress::Done);
        assert_eq!(progress_with(&granted), UpdateProgress::Updating);
        assert_eq!(progress_with(&drifted), UpdateProgress::Updating);
        assert_eq!(progress_with(&failed), UpdateProgress::Failed);
    }

    #[test]
    fn a_node_with_tasks_is_updating_until_its_daemon_removes_them() {
        let tasks = (TASKS, r#"{"requiredReboot":true}"#);

        assert_eq!(
            progress_with(&[(STATE, "Done"), tasks]),
            UpdateProgress::Updating
        );
        assert_eq!(
            progress_with(&[(STATE, "Degraded"), tasks]),
            UpdateProgress::Failed
        );
    }

    #[test]
    fn a_node_has_been_unhealthy_since_its_earliest_bad_condition() {
        let conditions = [
            condition("Ready", "Unknown", "2027-01-02T00:00:00Z"),
            condition("DiskPressure", "True", "2027-01-01T00:00:00Z"),
            condition("NetworkUnavailable", "False", "2027-01-03T00:00:00Z"),
            condition("MemoryPressure", "True", "2027-01-04T00:00:00Z"),
        ];

        let node = summary(json!({"status": {"conditions": conditions}}));

        assert!(!node.ready);
        assert_eq!(node.unhealthy_since, "2027-01-01T00:00:00Z".parse().ok());
        assert_eq!(node.ready_changed, "2027-01-02T00:00:00Z".parse().ok());
        assert_eq!(node.health_changed, "2027-01-03T00:00:00Z".parse().ok());
    }
}
