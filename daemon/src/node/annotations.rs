//! The annotations that the daemon reads from its Node and writes to it.
//!
//! To change them, the daemon makes a modified copy of the cached [`AnnotatedNode`], and sends the
//! difference as a patch.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Raw;
use mco_crds::names::annotation::{
    CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, DRIFT, HOST, KEY_ANSWER, KEY_REQUEST,
    LAST_APPLIED_DRAIN, MAINTENANCE, PACKAGES, PATCHING, REASON, REBOOT, REFRESH, REPAIR, RETRY,
    STATE, TASKS, TURN,
};
use mco_crds::parsed::DrainAnnotations;
use mco_crds::{
    DaemonState, DrainRequest, MaintenanceReport, PatchScope, RefreshStage, RetryStage, TurnMark,
    TurnTasks,
};
use mco_render::node_config::NodeValues;
use serde_json::{Value, json};

use crate::host::{HostStatus, TurnId};

/// A reason is cut to this many bytes, because a pool's status quotes the reasons of ten nodes.
const MAX_REASON_LENGTH: usize = 2000;

/// The value of the drift annotation on a node that has drifted. Other nodes lack the annotation.
const DRIFTED: &str = "true";

/// The parts of a Node that matter to the daemon. A missing annotation reads as an empty string.
#[derive(Clone, Debug, Default)]
pub(super) struct AnnotatedNode {
    /// Only the name and the UID, which events and owner references need.
    pub(super) identity: ObjectMeta,
    /// The config that the daemon last reported the host to have.
    pub(super) current: String,
    /// The config that the controller wants the host to have.
    pub(super) desired: String,
    /// `None` until a daemon has adopted the node.
    pub(super) state: Option<DaemonState>,
    /// Why the node is degraded or unreconcilable, or why its drain or its reboot has to wait.
    pub(super) reason: String,
    /// Whether the node is degraded by drift, and not by a failed update.
    pub(super) has_drifted: bool,
    /// Whether the controller has allowed another try at a failed update.
    pub(super) is_retry_granted: bool,
    /// How the controller has sent the node to its desired config.
    pub(super) turn: TurnMark,
    /// Set while an administrator asks for a repair of drift. The value means nothing.
    pub(super) repair_request: Option<String>,
    /// Set while the node asks for a turn to write its templates again, or has that turn.
    pub(super) refresh: Option<RefreshStage>,
    /// The daemon's request for the keys to its secrets, and the controller's answer.
    pub(super) key_request: Option<String>,
    pub(super) key_answer: Option<String>,
    /// What templates see of the Node.
    pub(super) values: NodeValues,
    /// The `tasks` annotation as it is written.
    pub(super) tasks: Option<String>,
    /// Set while an administrator asks for a reboot.
    pub(super) reboot_request: Option<String>,
    /// Set while the node's pool is patched.
    pub(super) patch_scope: Option<PatchScope>,
    /// The annotations that describe the host, as they were last published.
    pub(super) published: BTreeMap<&'static str, String>,
    pub(super) drain: DrainAnnotations,
    /// Whether the Node is cordoned, by anyone.
    pub(super) is_unschedulable: bool,
}

impl AnnotatedNode {
    pub(super) fn from_raw(raw: Raw<Node>) -> Self {
        let spec: Value = raw.parse_spec().unwrap_or_default();
        let status: Value = raw.status();
        let metadata = raw.metadata;
        let annotations = metadata.annotations.unwrap_or_default();

        let mut node = Self::from_annotations(&annotations);
        let name = metadata.name.as_deref().unwrap_or_default();
        let labels = metadata.labels.unwrap_or_default();
        node.values = NodeValues::new(name, labels, annotations, &status["addresses"]);
        node.identity.name = metadata.name;
        node.identity.uid = metadata.uid;
        node.is_unschedulable = spec["unschedulable"] == true;
        node
    }

    /// A schedulable node with no name, and these annotations.
    pub(super) fn from_annotations(annotations: &BTreeMap<String, String>) -> Self {
        let mut published = BTreeMap::new();
        for key in [HOST, MAINTENANCE, PACKAGES] {
            published.extend(annotations.get(key).map(|value| (key, value.clone())));
        }
        Self {
            identity: ObjectMeta::default(),
            current: value_or_empty(annotations, CURRENT_CONFIG).to_owned(),
            desired: value_or_empty(annotations, DESIRED_CONFIG).to_owned(),
            state: value_or_empty(annotations, STATE).parse().ok(),
            reason: value_or_empty(annotations, REASON).to_owned(),
            has_drifted: value_or_empty(annotations, DRIFT) == DRIFTED,
            is_retry_granted: value_or_empty(annotations, RETRY).parse() == Ok(RetryStage::Granted),
            turn: TurnMark::read(value_or_empty(annotations, TURN)),
            repair_request: annotations.get(REPAIR).cloned(),
            refresh: value_or_empty(annotations, REFRESH).parse().ok(),
            key_request: annotations.get(KEY_REQUEST).cloned(),
            key_answer: annotations.get(KEY_ANSWER).cloned(),
            values: NodeValues::default(),
            tasks: annotations.get(TASKS).cloned(),
            reboot_request: annotations.get(REBOOT).cloned(),
            patch_scope: PatchScope::read(value_or_empty(annotations, PATCHING)),
            published,
            drain: DrainAnnotations::read(annotations),
            is_unschedulable: false,
        }
    }

    pub(super) fn name(&self) -> &str {
        self.identity.name.as_deref().unwrap_or_default()
    }

    /// The state as the annotation spells it, or an empty string if the node has none.
    pub(super) fn state_text(&self) -> &'static str {
        self.state.map(DaemonState::as_str).unwrap_or_default()
    }

    pub(super) fn is_done(&self) -> bool {
        self.state == Some(DaemonState::Done)
    }

    pub(super) fn maintenance_report(&self) -> Option<MaintenanceReport> {
        MaintenanceReport::read(self.published.get(MAINTENANCE)?)
    }

    pub(super) fn has_tasks(&self) -> bool {
        self.granted_tasks().is_some()
    }

    pub(super) fn turn_id(&self) -> TurnId {
        TurnId {
            config: self.desired.clone(),
            tasks_granted: self.granted_tasks().map(|tasks| tasks.granted),
        }
    }

    /// The tasks that `host` has yet to carry out, without any whose reason has gone since the grant.
    pub(super) fn open_tasks(&self, host: &HostStatus) -> Option<TurnTasks> {
        let mut tasks = self.granted_tasks()?;
        let finished = host.finished_tasks.as_ref();
        if finished.is_some_and(|receipt| receipt.granted == tasks.granted) {
            return None;
        }
        // If the request has been withdrawn and made again, this turn serves the new one.
        tasks.requested_reboot = tasks.requested_reboot.and(self.reboot_request.clone());
        tasks.required_reboot &= host.wants_reboot;
        // The policy may have dropped or changed its patching. An install that has been made stands.
        if host.installed_for.is_none() {
            tasks
                .patch
                .take_if(|order| Some(&order.scope) != self.patch_scope.as_ref());
        }

        let is_empty =
            !tasks.required_reboot && tasks.requested_reboot.is_none() && tasks.patch.is_none();
        (!is_empty).then_some(tasks)
    }

    /// Whether the node's request for a reboot is the one that `host` has served in this turn.
    pub(super) fn is_reboot_request_served(&self, host: &HostStatus) -> bool {
        host.finished_tasks.as_ref().is_some_and(|receipt| {
            Some(receipt.granted) == self.turn_id().tasks_granted
                && receipt.reboot_request == self.reboot_request
        })
    }

    fn granted_tasks(&self) -> Option<TurnTasks> {
        TurnTasks::read(self.tasks.as_ref()?)
    }

    /// Whether the node has asked for a drain for its desired config, and has no answer yet.
    pub(super) fn is_awaiting_drain(&self) -> bool {
        self.has_requested_drain() && self.drain.is_pending()
    }

    /// Whether the controller has drained the node for its desired config.
    pub(super) fn is_drained(&self) -> bool {
        // If someone has uncordoned the node since, pods may have come back. A node for which the
        // controller recorded no cordon, such as the only node of a cluster, has none to lose.
        let has_lost_cordon = self.drain.cordon.is_some() && !self.is_unschedulable;
        self.has_requested_drain() && !self.drain.is_pending() && !has_lost_cordon
    }

    fn has_requested_drain(&self) -> bool {
        self.drain.desired_drain() == Some(DrainRequest::Drain(&self.desired))
    }

    /// A copy with this current config, state and reason, and without the drift annotation.
    pub(super) fn with_state(&self, current: &str, state: DaemonState, reason: &str) -> Self {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_LENGTH)];
        Self {
            current: current.to_owned(),
            state: Some(state),
            reason: reason.to_owned(),
            has_drifted: false,
            ..self.clone()
        }
    }

    /// A copy that is degraded for this reason, on a host that has the config `current`.
    pub(super) fn degraded(&self, current: &str, reason: &str) -> Self {
        self.with_state(current, DaemonState::Degraded, reason)
    }

    /// The same node, asking to be drained for its desired config.
    pub(super) fn requesting_drain(mut self) -> Self {
        self.drain
            .set_desired_drain(DrainRequest::Drain(&self.desired));
        // An earlier answer to the same request may no longer hold. Erasing that answer makes the
        // controller drain the node again.
        if !self.drain.is_pending() && !self.is_drained() {
            self.drain.applied.clear();
        }
        self
    }

    /// The same node, without the annotations that only a turn needs.
    pub(super) fn between_turns(self) -> Self {
        Self {
            refresh: None,
            tasks: None,
            key_request: None,
            key_answer: None,
            ..self
        }
    }

    /// The same node, asking to be uncordoned.
    pub(super) fn requesting_uncordon(mut self) -> Self {
        self.drain
            .set_desired_drain(DrainRequest::Uncordon(&self.desired));
        self
    }

    /// The merge patch that gives `old` this node's annotations, or `None` if it has them.
    pub(super) fn patch_from(&self, old: &Self) -> Option<Value> {
        let old_annotations = old.writable_annotations();
        let mut changed = self.writable_annotations();
        changed.retain(|key, value| old_annotations.get(key) != Some(value));
        if changed.is_empty() {
            return None;
        }
        Some(json!({"metadata": {"annotations": changed}}))
    }

    /// The annotations that the daemon may write. In a patch, `None` removes an annotation.
    fn writable_annotations(&self) -> BTreeMap<&'static str, Option<&str>> {
        let drift = if self.has_drifted {
            Some(DRIFTED)
        } else {
            None
        };
        let retry = if self.is_retry_granted {
            Some(RetryStage::Granted.as_str())
        } else {
            None
        };
        BTreeMap::from([
            (CURRENT_CONFIG, Some(self.current.as_str())),
            (DESIRED_CONFIG, Some(self.desired.as_str())),
            (STATE, self.state.map(DaemonState::as_str)),
            (REASON, Some(self.reason.as_str())),
            (DRIFT, drift),
            (RETRY, retry),
            (REPAIR, self.repair_request.as_deref()),
            (REFRESH, self.refresh.map(RefreshStage::as_str)),
            (TASKS, self.tasks.as_deref()),
            (REBOOT, self.reboot_request.as_deref()),
            (KEY_REQUEST, self.key_request.as_deref()),
            (KEY_ANSWER, self.key_answer.as_deref()),
            (DESIRED_DRAIN, Some(self.drain.wanted.as_str())),
            (LAST_APPLIED_DRAIN, Some(self.drain.applied.as_str())),
        ])
    }
}

fn value_or_empty<'a>(annotations: &'a BTreeMap<String, String>, key: &str) -> &'a str {
    annotations.get(key).map(String::as_str).unwrap_or_default()
}
