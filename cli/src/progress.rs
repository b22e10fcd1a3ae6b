//! Puts into words where each pool and node stands. The states themselves are the rollout core's.

use std::collections::BTreeMap;

use mco_crds::Conditions;
use mco_crds::names::condition::*;
use mco_crds::parsed::Node;
use mco_rollout::{Fleet, PoolDecision, PoolRelation, RolloutState, Turn};
use serde::Serialize;

use crate::input::{Pool, Rollouts, State};

/// The later, the more it needs a look.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    Done,
    Queued,
    Moving,
    Waiting,
    Failed,
}

#[derive(Serialize)]
pub(crate) struct PoolView {
    pub(crate) name: String,
    pub(crate) target: String,
    pub(crate) state: String,
    pub(crate) updated: usize,
    pub(crate) total: usize,
    pub(crate) notes: Vec<Note>,
    /// How many nodes are in each state.
    pub(crate) summary: BTreeMap<&'static str, usize>,
    pub(crate) nodes: Vec<NodeView>,
    #[serde(skip)]
    pub(crate) urgency: Urgency,
}

#[derive(Serialize)]
pub(crate) struct Note {
    pub(crate) text: String,
    pub(crate) remedy: Option<String>,
    #[serde(skip)]
    pub(crate) urgency: Urgency,
}

#[derive(Serialize)]
pub(crate) struct NodeView {
    pub(crate) name: String,
    pub(crate) state: &'static str,
    pub(crate) note: String,
    pub(crate) remedy: Option<String>,
    #[serde(skip)]
    pub(crate) turn: Turn,
    #[serde(skip)]
    pub(crate) urgency: Urgency,
}

impl PoolView {
    pub(crate) fn headline(&self) -> String {
        format!(
            "pool {}: {}, {} of {} nodes updated",
            self.name, self.state, self.updated, self.total
        )
    }
}

pub(crate) fn views(state: &State) -> Vec<PoolView> {
    let rollouts = Rollouts::of(state);
    let decision = rollouts.decide();
    let mut views = Vec::new();
    for pool in state.pools().filter(Pool::exists) {
        if let Some(decided) = decision.pools.get(pool.name()) {
            views.push(pool_view(&pool, decided, &rollouts.fleet));
        }
    }
    views
}

fn pool_view(pool: &Pool, decided: &PoolDecision, fleet: &Fleet) -> PoolView {
    let status = pool.status();
    let nodes = node_views(pool, decided, fleet);
    let mut summary = BTreeMap::new();
    for node in &nodes {
        *summary.entry(node.state).or_default() += 1;
    }
    let (state, urgency) = pool_state(pool, &status.conditions);
    PoolView {
        name: pool.name().into(),
        target: pool.spec.target.name.clone(),
        state,
        updated: usize::try_from(status.updated_machine_count).unwrap_or_default(),
        total: usize::try_from(status.machine_count).unwrap_or_default(),
        notes: notes(pool, decided, &status.conditions),
        summary,
        nodes,
        urgency,
    }
}

fn pool_state(pool: &Pool, conditions: &Conditions) -> (String, Urgency) {
    if let Some(degraded) = conditions.holding(DEGRADED) {
        let word = if degraded.reason.is_empty() {
            DEGRADED
        } else {
            &degraded.reason
        };
        return (word.into(), Urgency::Failed);
    }
    if conditions.holds(RENDER_BLOCKED) {
        return (RENDER_BLOCKED.into(), Urgency::Waiting);
    }
    if let Some(waiting) = conditions.holding(ROLLOUT_WAITING) {
        return (waiting.reason.clone(), Urgency::Waiting);
    }
    if conditions.holds(UPDATED) {
        return (UPDATED.into(), Urgency::Done);
    }
    if pool.spec.paused {
        return (RolloutState::Paused.as_str().into(), Urgency::Waiting);
    }
    if conditions.holds(DRAIN_BLOCKED) {
        return (DRAIN_BLOCKED.into(), Urgency::Waiting);
    }
    let of_policy = conditions
        .get(ROLLOUT_WAITING)
        .map(|condition| condition.reason.as_str());
    let word = of_policy.filter(|word| !word.is_empty() && *word != RolloutState::Done.as_str());
    (word.unwrap_or(UPDATING).into(), Urgency::Moving)
}

/// The nodes' own failures are in their rows.
fn notes(pool: &Pool, decided: &PoolDecision, conditions: &Conditions) -> Vec<Note> {
    let waits_for = |state: RolloutState| {
        conditions
            .get(ROLLOUT_WAITING)
            .is_some_and(|it| it.reason == state.as_str())
    };
    let gate_remedy = gate_remedy(pool, decided);
    let kinds = [
        (
            RENDER_DEGRADED,
            Urgency::Failed,
            Some("mend or delete that config; the pool keeps its last good target"),
        ),
        (DEGRADED, Urgency::Failed, None),
        (
            RENDER_BLOCKED,
            Urgency::Waiting,
            Some("bring the operator and the controller to one version"),
        ),
        (
            ROLLOUT_WAITING,
            Urgency::Waiting,
            waits_for(RolloutState::GateClosed).then_some(gate_remedy.as_str()),
        ),
        (
            DRAIN_BLOCKED,
            Urgency::Waiting,
            Some("add a replica, loosen the disruption budget, or delete the pod"),
        ),
        (NODES_CONTESTED, Urgency::Waiting, None),
    ];
    let mut notes = Vec::<Note>::new();
    for (type_, urgency, remedy) in kinds {
        let Some(condition) = conditions.holding(type_) else {
            continue;
        };
        let is_said_elsewhere = (type_ == DEGRADED && condition.reason.is_empty())
            || (type_ == ROLLOUT_WAITING && waits_for(RolloutState::Paused))
            || notes
                .iter()
                .any(|note| note.text.contains(&condition.message));
        if !is_said_elsewhere {
            notes.push(Note {
                text: condition.message.clone(),
                remedy: remedy.map(Into::into),
                urgency,
            });
        }
    }

    let waiting = |text: &str, remedy| Note {
        text: text.into(),
        remedy,
        urgency: Urgency::Waiting,
    };
    if !pool.is_observed() {
        let remedy = "if this lasts, check that it runs".to_owned();
        notes.push(waiting(
            "The controller has not looked at this pool's spec yet",
            Some(remedy),
        ));
    } else if pool.spec.paused {
        notes.push(waiting(
            "It is paused, so no node starts",
            Some(format!("kubectl mco resume {}", pool.name())),
        ));
    } else if decided.status.state == RolloutState::Blocked && notes.is_empty() {
        // OpenShift's controller does not say what it waits for, and ours may not have said it yet.
        notes.push(waiting(&decided.status.message, None));
    }
    notes
}

fn gate_remedy(pool: &Pool, decided: &PoolDecision) -> String {
    let record = &decided.record;
    let is_going_back = record
        .history
        .iter()
        .any(|entry| entry.config == record.target);
    let to = if is_going_back {
        format!(" --to {}", record.target)
    } else {
        String::new()
    };
    format!(
        "mend what the gate looks at, or edit the RolloutPolicy; if a config closed it, run kubectl mco rollback {}{to}",
        pool.name()
    )
}

fn node_views(pool: &Pool, decided: &PoolDecision, fleet: &Fleet) -> Vec<NodeView> {
    let target = &pool.spec.target.name;
    let canaries = decided
        .record
        .rollout
        .as_ref()
        .map_or(&[][..], |rollout| rollout.phase.canaries());
    let mut views = Vec::new();
    for (state, places) in fleet
        .groups(pool.name())
        .filter(|(state, _)| state.relation == PoolRelation::Member)
    {
        for node in places.iter().filter_map(|place| fleet.node(place.name())) {
            let mut view = node_view(node, Turn::of(state, target), target);
            if canaries.contains(&view.name) {
                view.note = format!("(canary) {}", view.note).trim_end().into();
            }
            views.push(view);
        }
    }
    views.sort_by(|a, b| a.name.cmp(&b.name));
    views
}

fn node_view(node: &Node, turn: Turn, target: &str) -> NodeView {
    let name = node.turn.name();
    let view = |state, urgency, note: &str, remedy: Option<&str>| NodeView {
        name: name.into(),
        state,
        note: note.into(),
        remedy: remedy.map(Into::into),
        turn,
        urgency,
    };
    let draining_since = node
        .handshake
        .as_ref()
        .and_then(|handshake| handshake.started);
    match turn {
        Turn::Updated => view("Updated", Urgency::Done, "", None),
        Turn::Waiting => view("Waiting", Urgency::Queued, "", None),
        Turn::AwaitingAdmission => view(
            "Updating",
            Urgency::Moving,
            "its drain waits for room in the budget",
            None,
        ),
        Turn::Draining if let Some(since) = draining_since => {
            view("Draining", Urgency::Moving, &format!("since {since}"), None)
        }
        Turn::Failed if *node.desired != *target => view(
            "Failed",
            Urgency::Failed,
            &node.reason,
            Some("it goes to the new target first"),
        ),
        Turn::Failed if node.retry_requested => view(
            "Failed",
            Urgency::Failed,
            &node.reason,
            Some("it is tried again when its turn comes"),
        ),
        Turn::Failed => {
            let remedy = format!("fix or undo the change, or run kubectl mco retry node/{name}");
            view("Failed", Urgency::Failed, &node.reason, Some(&remedy))
        }
        Turn::Drifted => view(
            "Drifted",
            Urgency::Failed,
            &node.reason,
            Some("put it back"),
        ),
        Turn::NotReady => view(
            "NotReady",
            Urgency::Waiting,
            "",
            Some("see kubectl describe node"),
        ),
        Turn::Cordoned => view(
            "Cordoned",
            Urgency::Waiting,
            "",
            Some("uncordon it when it may be updated"),
        ),
        Turn::Held => view(
            "Held",
            Urgency::Waiting,
            "",
            Some("remove its label mco-rs.dev/hold"),
        ),
        Turn::Leaving => view(
            "Leaving",
            Urgency::Waiting,
            "it is being removed from the cluster",
            None,
        ),
        Turn::NoDaemon => view(
            "NoDaemon",
            Urgency::Waiting,
            "",
            Some("start a daemon there"),
        ),
        _ if node.ready => view("Updating", Urgency::Moving, "", None),
        _ => view("Updating", Urgency::Waiting, "not Ready", None),
    }
}
