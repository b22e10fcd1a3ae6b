//! From a cluster's pools, policies and nodes to where each stands, and why. Pure.

use mco_crds::Conditions;
use mco_crds::names::condition::*;
use mco_render::pool::{Node, Progress};
use serde::Serialize;

use crate::input::{Pool, State};

/// The later, the more it needs a look.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mood {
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
    pub(crate) nodes: Vec<NodeView>,
    #[serde(skip)]
    pub(crate) mood: Mood,
}

#[derive(Serialize)]
pub(crate) struct Note {
    pub(crate) text: String,
    pub(crate) remedy: Option<String>,
    #[serde(skip)]
    pub(crate) mood: Mood,
}

#[derive(Serialize)]
pub(crate) struct NodeView {
    pub(crate) name: String,
    pub(crate) state: &'static str,
    pub(crate) note: String,
    pub(crate) remedy: Option<&'static str>,
    #[serde(skip)]
    pub(crate) mood: Mood,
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
    let selectors = state.node_selectors();
    let mut placed: Vec<_> = state
        .nodes
        .iter()
        .map(|node| (node, selectors.membership(node).pool))
        .collect();
    placed.sort_by_key(|(node, _)| node.turn.name());
    let view = |pool: Pool| {
        let canaries = state.policy_status(pool.name()).rollout;
        let canaries = if canaries.finished {
            Vec::new()
        } else {
            canaries.canaries
        };
        let own = placed
            .iter()
            .filter(|(_, own)| own.as_deref() == Some(pool.name()));
        of_pool(
            &pool,
            own.map(|(node, _)| of_node(node, &pool.spec.target.name, &canaries))
                .collect(),
        )
    };
    state.pools().filter(Pool::exists).map(view).collect()
}

fn of_pool(pool: &Pool, nodes: Vec<NodeView>) -> PoolView {
    let (status, name) = (pool.status(), pool.name());
    let conditions = &status.conditions;
    let (updated, total) = (
        status.updated_machine_count as usize,
        status.machine_count as usize,
    );
    let mut notes = notes(conditions);
    let mut add = |text: &str, remedy: String| {
        notes.push(Note {
            text: text.into(),
            remedy: Some(remedy),
            mood: Mood::Waiting,
        })
    };
    let policy = conditions.get(ROLLOUT_WAITING);
    if !pool.is_observed() {
        add(
            "The controller has not looked at this pool's spec yet",
            "if this lasts, check that it runs".into(),
        );
    } else if pool.spec.paused && policy.is_none_or(|policy| policy.reason != "Paused") {
        add(
            "It is paused, so no node starts",
            format!("kubectl mco resume {name}"),
        );
    } else if updated < total && nodes.iter().all(|node| node.mood != Mood::Moving) {
        let down = nodes
            .iter()
            .filter(|node| matches!(node.state, "NotReady" | "Cordoned"))
            .count();
        if down > 0
            && pool
                .spec
                .budget
                .as_ref()
                .is_ok_and(|budget| down >= budget.of(total))
        {
            add(
                "Cordoned or unready nodes use all of maxUnavailable",
                "mend them, or raise it".into(),
            );
        }
    }

    let word = |reason: &str, otherwise: &str| {
        if reason.is_empty() { otherwise } else { reason }.to_owned()
    };
    let (state, mood) = match (conditions.holding(DEGRADED), policy) {
        (Some(degraded), _) => (word(&degraded.reason, DEGRADED), Mood::Failed),
        _ if conditions.holds(RENDER_BLOCKED) => (RENDER_BLOCKED.into(), Mood::Waiting),
        (_, Some(policy)) if policy.status == "True" => (policy.reason.clone(), Mood::Waiting),
        _ if conditions.holds(UPDATED) => (UPDATED.into(), Mood::Done),
        _ if pool.spec.paused => ("Paused".into(), Mood::Waiting),
        _ if conditions.holds(DRAIN_BLOCKED) => (DRAIN_BLOCKED.into(), Mood::Waiting),
        (_, policy) => (
            word(
                policy
                    .map_or("", |it| &it.reason)
                    .trim_start_matches("Done"),
                UPDATING,
            ),
            Mood::Moving,
        ),
    };
    PoolView {
        name: name.into(),
        target: pool.spec.target.name.clone(),
        state,
        updated,
        total,
        notes,
        nodes,
        mood,
    }
}

/// The nodes' own failures are in their rows.
fn notes(conditions: &Conditions) -> Vec<Note> {
    let gate = conditions
        .get(ROLLOUT_WAITING)
        .filter(|it| it.reason == "GateClosed");
    let kinds = [
        (
            RENDER_DEGRADED,
            Mood::Failed,
            Some("mend or delete that config; the pool keeps its last good target"),
        ),
        (DEGRADED, Mood::Failed, None),
        (
            RENDER_BLOCKED,
            Mood::Waiting,
            Some("bring the operator and the controller to one version"),
        ),
        (
            ROLLOUT_WAITING,
            Mood::Waiting,
            gate.map(|_| "mend what the gate looks at, or edit the RolloutPolicy"),
        ),
        (
            DRAIN_BLOCKED,
            Mood::Waiting,
            Some("add a replica, loosen the disruption budget, or delete the pod"),
        ),
        (NODES_CONTESTED, Mood::Waiting, None),
    ];
    let mut notes = Vec::<Note>::new();
    for (type_, mood, remedy) in kinds {
        let found = conditions
            .holding(type_)
            .filter(|it| type_ != DEGRADED || !it.reason.is_empty());
        if let Some(found) =
            found.filter(|found| notes.iter().all(|note| !note.text.contains(&found.message)))
        {
            notes.push(Note {
                text: found.message.clone(),
                remedy: remedy.map(Into::into),
                mood,
            });
        }
    }
    notes
}

fn of_node(node: &Node, target: &str, canaries: &[String]) -> NodeView {
    let (name, is_aimed) = (node.turn.name(), *node.desired == *target);
    let draining = node
        .handshake
        .as_ref()
        .and_then(|handshake| handshake.started);
    let (state, mood, note, remedy) = match node.progress {
        Progress::Unclaimed => (
            "NoDaemon",
            Mood::Waiting,
            String::new(),
            Some("start a daemon there"),
        ),
        Progress::Drifted => (
            "Drifted",
            Mood::Failed,
            node.reason.to_string(),
            Some("put it back"),
        ),
        Progress::Failed if is_aimed => (
            "Failed",
            Mood::Failed,
            node.reason.to_string(),
            Some("fix or undo the change"),
        ),
        _ if node.held && !is_aimed => (
            "Held",
            Mood::Waiting,
            String::new(),
            Some("remove its label mco-rs.dev/hold"),
        ),
        Progress::Failed => (
            "Failed",
            Mood::Failed,
            node.reason.to_string(),
            Some("it goes to the new target first"),
        ),
        Progress::Updating if let Some(since) = draining => {
            ("Draining", Mood::Moving, format!("since {since}"), None)
        }
        Progress::Updating => (
            "Updating",
            Mood::Moving,
            if node.ready { "" } else { "not Ready" }.into(),
            None,
        ),
        _ if !node.ready => (
            "NotReady",
            Mood::Waiting,
            String::new(),
            Some("see kubectl describe node"),
        ),
        _ if node.cordoned => (
            "Cordoned",
            Mood::Waiting,
            String::new(),
            Some("uncordon it when it may be updated"),
        ),
        _ if is_aimed => ("Updated", Mood::Done, String::new(), None),
        _ => ("Waiting", Mood::Queued, String::new(), None),
    };
    let note = if canaries.iter().any(|canary| canary == name) {
        format!("(canary) {note}").trim_end().into()
    } else {
        note
    };
    NodeView {
        name: name.into(),
        state,
        note,
        remedy,
        mood,
    }
}
