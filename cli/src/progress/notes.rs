//! Says what holds a pool back, and what to do about it.

use mco_crds::names::condition::{
    DEGRADED, DRAIN_BLOCKED, NODES_CONTESTED, RENDER_BLOCKED, RENDER_DEGRADED, ROLLOUT_WAITING,
};
use mco_crds::{Condition, Conditions};
use mco_rollout::{PoolDecision, Record, RolloutState};
use serde::Serialize;

use super::urgency::Urgency;
use crate::snapshot::Pool;

/// The conditions that give a note while they are true, in the order of their notes.
/// `NodeDegraded` is not among them, because a node's failure is shown in the node's own row.
const NOTED_CONDITIONS: [&str; 6] = [
    RENDER_DEGRADED,
    DEGRADED,
    RENDER_BLOCKED,
    ROLLOUT_WAITING,
    DRAIN_BLOCKED,
    NODES_CONTESTED,
];

/// One thing that holds a pool back.
#[derive(Serialize)]
pub(crate) struct Note {
    pub(crate) text: String,
    pub(crate) remedy: Option<String>,
    #[serde(skip)]
    pub(crate) urgency: Urgency,
}

impl Note {
    fn new(urgency: Urgency, text: &str) -> Self {
        Self {
            text: text.to_owned(),
            remedy: None,
            urgency,
        }
    }

    fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    /// The text on a single line.
    pub(crate) fn one_line(&self) -> String {
        self.text.replace('\n', "; ")
    }
}

pub(super) fn pool_notes(
    pool: &Pool,
    decision: &PoolDecision,
    conditions: &Conditions,
) -> Vec<Note> {
    let mut notes = Vec::new();
    for condition_type in NOTED_CONDITIONS {
        if let Some(condition) = conditions.get_if_true(condition_type)
            && let Some(note) = note_for_condition(condition, pool.name(), &decision.record)
        {
            add_unless_repeated(&mut notes, note);
        }
    }

    if !pool.is_observed() {
        let text = "The controller has not looked at this pool's spec yet";
        let remedy = "if this lasts, check that it runs";
        notes.push(Note::new(Urgency::Stalled, text).with_remedy(remedy));
    } else if pool.spec.paused {
        let text = "It is paused, so no node starts";
        let remedy = format!("kubectl mco resume {}", pool.name());
        notes.push(Note::new(Urgency::Stalled, text).with_remedy(remedy));
    } else if decision.status.state == RolloutState::Blocked && notes.is_empty() {
        // OpenShift's controller does not say what it waits for, and ours may not have said it yet.
        notes.push(Note::new(Urgency::Stalled, &decision.status.message));
    }
    notes
}

/// One condition's message often quotes another's, and the reader needs the same words only once.
/// This compares text only to avoid printing it twice, and draws no conclusion about the pool.
fn add_unless_repeated(notes: &mut Vec<Note>, note: Note) {
    let is_repeated = notes.iter().any(|shown| shown.text.contains(&note.text));
    if !is_repeated {
        notes.push(note);
    }
}

/// Returns `None` for a true condition that is shown in another way.
fn note_for_condition(condition: &Condition, pool_name: &str, record: &Record) -> Option<Note> {
    let message = &condition.message;
    let reason = condition.reason.as_str();

    let note = match condition.type_.as_str() {
        RENDER_DEGRADED => Note::new(Urgency::Failed, message)
            .with_remedy("mend or delete that config; the pool keeps its last good target"),
        // Without a reason of its own, `Degraded` only repeats a failed render or a failed node.
        DEGRADED if reason.is_empty() => return None,
        DEGRADED => Note::new(Urgency::Failed, message),
        RENDER_BLOCKED => Note::new(Urgency::Stalled, message)
            .with_remedy("bring the operator and the controller to one version"),
        // A pause gets its note from the pool's spec.
        ROLLOUT_WAITING if reason == RolloutState::Paused.as_str() => return None,
        ROLLOUT_WAITING if reason == RolloutState::GateClosed.as_str() => {
            Note::new(Urgency::Stalled, message).with_remedy(health_gate_remedy(pool_name, record))
        }
        DRAIN_BLOCKED => Note::new(Urgency::Stalled, message)
            .with_remedy("add a replica, loosen the disruption budget, or delete the pod"),
        _ => Note::new(Urgency::Stalled, message),
    };
    Some(note)
}

fn health_gate_remedy(pool_name: &str, record: &Record) -> String {
    let remedy = "mend what the gate looks at, or edit the RolloutPolicy";
    // No rollback takes a refresh past a gate.
    if record.round.is_some() {
        return remedy.to_owned();
    }

    let mut command = format!("kubectl mco rollback {pool_name}");

    // If the target is an earlier config, the pool is on its way back already. Asking for a
    // rollback to that same config lets it past the closed gate.
    let target = &record.target;
    if record.history.iter().any(|entry| entry.config == *target) {
        command.push_str(&format!(" --to {target}"));
    }

    format!("{remedy}; if a config closed it, run {command}")
}
