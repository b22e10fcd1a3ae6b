//! Describes where each node of a pool stands.

use std::collections::BTreeMap;

use mco_crds::names::label;
use mco_crds::parsed::{NodeSummary, UpdateProgress};
use mco_crds::{MaintenanceReport, RefreshStage, TurnTasks};
use mco_rollout::{Fleet, PoolDecision, PoolRelation, Turn, has_left_load_balancers};
use serde::Serialize;

use super::maintenance::{needs_attention, report_phrases};
use super::urgency::Urgency;
use crate::snapshot::{Causes, Pool};

/// What the note of a canary begins with.
pub(crate) const CANARY_NOTE: &str = "(canary)";

/// A node as `status` shows it. This is also its JSON form.
#[derive(Serialize)]
pub(crate) struct NodeView {
    pub(crate) name: String,
    pub(crate) state: ShownNodeState,
    /// More about the state. It is empty if there is nothing to add.
    pub(crate) note: String,
    pub(crate) remedy: Option<String>,
    /// What the node's present turn is for, or between turns, what its next one will be for.
    pub(crate) causes: Causes,
    pub(crate) maintenance: Option<MaintenanceReport>,
    #[serde(skip)]
    is_in_turn: bool,
    #[serde(skip)]
    pub(crate) turn: Turn,
    #[serde(skip)]
    pub(crate) urgency: Urgency,
}

/// The word that is shown for a node. The names of the variants are part of the output.
#[derive(Clone, Copy, Serialize, strum::IntoStaticStr)]
pub(crate) enum ShownNodeState {
    /// The node runs the target.
    Updated,
    /// The node has not had its turn yet.
    Waiting,
    /// The node is new, and gets its first config outside the rollout.
    Joining,
    /// The node has been sent to a new config, and is not known to be draining.
    Updating,
    /// The node's pods are being evicted.
    Draining,
    /// The node's update has failed.
    Failed,
    /// The host no longer matches its config.
    Drifted,
    /// The node is unhealthy, and is not being updated.
    NotReady,
    /// Somebody else has cordoned the node.
    Cordoned,
    /// The node has the hold label.
    Held,
    /// The node is being removed from the cluster.
    Leaving,
    /// No daemon has claimed the node.
    NoDaemon,
}

impl ShownNodeState {
    pub(crate) fn as_str(self) -> &'static str {
        self.into()
    }
}

/// Describes the members of a pool, sorted by name.
pub(super) fn node_views(
    pool: &Pool,
    decision: &PoolDecision,
    fleet: &Fleet,
    mut causes: BTreeMap<String, Causes>,
) -> Vec<NodeView> {
    let record = &decision.record;
    let mut canaries = Vec::new();
    for rollout in record.rollout.iter().chain(&record.round) {
        canaries.extend_from_slice(rollout.phase.canaries());
    }

    let mut views = Vec::new();
    for (shared_state, sort_keys) in fleet.groups(pool.name()) {
        if shared_state.relation != PoolRelation::Member {
            continue;
        }
        let turn = Turn::of(shared_state, pool.target());
        for sort_key in sort_keys {
            if let Some(node) = fleet.node(sort_key.name()) {
                let causes = causes.remove(node.name()).unwrap_or_default();
                views.push(NodeView::new(node, turn, causes, pool.target()));
            }
        }
    }

    for view in &mut views {
        if canaries.contains(&view.name) {
            view.note = format!("{CANARY_NOTE} {}", view.note).trim_end().to_owned();
        }
    }
    views.sort_by(|first, second| first.name.cmp(&second.name));
    views
}

impl NodeView {
    fn new(node: &NodeSummary, turn: Turn, causes: Causes, target: &str) -> Self {
        let mut description = describe_turn(node, turn, target);
        if description.note.is_empty()
            && let Some(reason) = node.host_facts().and_then(|facts| facts.unsupported)
        {
            description.note = format!("its host cannot be managed: {reason}");
            description.urgency = description.urgency.max(Urgency::Stalled);
        }
        if node.maintenance.as_deref().is_some_and(needs_attention) {
            description.urgency = description.urgency.max(Urgency::Stalled);
        }
        Self {
            name: node.name().to_owned(),
            state: description.state,
            note: description.note,
            remedy: description.remedy,
            causes,
            maintenance: node.maintenance.as_deref().cloned(),
            is_in_turn: matches!(
                node.progress,
                UpdateProgress::Updating | UpdateProgress::Failed
            ),
            turn,
            urgency: description.urgency,
        }
    }

    /// Names the causes of the node's turn. A change of config is the usual one, so this returns
    /// `None` unless a reboot or a patch is among them.
    pub(crate) fn describe_causes(&self) -> Option<String> {
        if !self.causes.has_task() {
            return None;
        }
        let which = if self.is_in_turn { "this" } else { "next" };
        Some(format!("{which} turn: {}", self.causes))
    }

    /// The causes of the node's turn, and what its daemon reports about reboots and patches.
    pub(crate) fn maintenance_phrases(&self) -> Vec<String> {
        let mut phrases = Vec::from_iter(self.describe_causes());
        if let Some(report) = &self.maintenance {
            phrases.extend(report_phrases(report));
        }
        phrases
    }
}

/// The parts of a [`NodeView`] that depend on the node's turn.
struct TurnDescription {
    state: ShownNodeState,
    urgency: Urgency,
    note: String,
    remedy: Option<String>,
}

impl TurnDescription {
    fn note(mut self, note: &str) -> Self {
        self.note = note.to_owned();
        self
    }

    fn remedy(mut self, remedy: &str) -> Self {
        self.remedy = Some(remedy.to_owned());
        self
    }
}

fn shown_as(state: ShownNodeState, urgency: Urgency) -> TurnDescription {
    TurnDescription {
        state,
        urgency,
        note: String::new(),
        remedy: None,
    }
}

fn describe_turn(node: &NodeSummary, turn: Turn, target: &str) -> TurnDescription {
    use ShownNodeState as State;

    let drain_started = node.drain_annotations().and_then(|drain| drain.started);
    match turn {
        Turn::Updated => shown_as(State::Updated, Urgency::Done),
        Turn::Waiting if node.refresh == Some(RefreshStage::Requested) => {
            shown_as(State::Waiting, Urgency::Queued).note("its templates give a new output")
        }
        Turn::Waiting => shown_as(State::Waiting, Urgency::Queued),
        Turn::Joining => shown_as(State::Joining, Urgency::Moving).note(&node.reason),
        Turn::AwaitingAdmission => shown_as(State::Updating, Urgency::Moving)
            .note("its drain waits for room in the budget"),
        Turn::Draining if let Some(started) = drain_started => {
            let mut note = format!("since {started}");
            if has_left_load_balancers(node) {
                note += ", and out of its load balancers";
            }
            shown_as(State::Draining, Urgency::Moving).note(&note)
        }
        Turn::Failed => shown_as(State::Failed, Urgency::Failed)
            .note(&node.reason)
            .remedy(&remedy_for_failure(node, target)),
        Turn::Drifted => shown_as(State::Drifted, Urgency::Failed)
            .note(&node.reason)
            .remedy("see kubectl mco drift"),
        Turn::NotReady => {
            shown_as(State::NotReady, Urgency::Stalled).remedy("see kubectl describe node")
        }
        Turn::Cordoned => {
            shown_as(State::Cordoned, Urgency::Stalled).remedy("uncordon it when it may be updated")
        }
        Turn::Held => shown_as(State::Held, Urgency::Stalled)
            .remedy(&format!("remove its label {}", label::HOLD)),
        Turn::Leaving => {
            shown_as(State::Leaving, Urgency::Stalled).note("it is being removed from the cluster")
        }
        Turn::NoDaemon => {
            shown_as(State::NoDaemon, Urgency::Stalled).remedy("start a daemon there")
        }
        // What remains is `Updating`, and `Draining` once the last pod has left. Such a node may be
        // rebooting, and so not be Ready.
        _ if !node.reason.is_empty() => {
            shown_as(State::Updating, Urgency::Stalled).note(&node.reason)
        }
        _ if node.ready => shown_as(State::Updating, Urgency::Moving),
        _ => shown_as(State::Updating, Urgency::Stalled).note("not Ready"),
    }
}

fn remedy_for_failure(node: &NodeSummary, target: &str) -> String {
    if node.desired.as_ref() != target {
        return "it goes to the new target first".to_owned();
    }
    if node.retry_requested {
        return "it is tried again when its turn comes".to_owned();
    }
    let name = node.name();
    if let Some(tasks) = &node.tasks
        && node.mark.in_round
    {
        let withdrawal = how_to_withdraw(tasks, name);
        return format!("mend it and run kubectl mco retry node/{name}, or {withdrawal}");
    }
    if node.mark.in_round {
        return format!(
            "correct the values that its templates read, or run kubectl mco retry node/{name}"
        );
    }
    format!("fix or undo the change, or run kubectl mco retry node/{name}")
}

/// Withdrawing any one of a failed turn's tasks ends that turn, so one way is enough.
fn how_to_withdraw(tasks: &TurnTasks, node_name: &str) -> String {
    if tasks.patch.is_some() {
        "change the policy's patching".to_owned()
    } else if tasks.requested_reboot.is_some() {
        format!("run kubectl mco reboot node/{node_name} --cancel")
    } else {
        "turn off the policy's reboots.whenRequired".to_owned()
    }
}
