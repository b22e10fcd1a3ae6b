//! The update graph: what to ask it, what its answer means, and the lists in the status.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use mco_crds::{
    ClusterVersionSpec, ClusterVersionStatus, Condition, ConditionalUpdate, Release, Risk,
};
use mco_release::{describe, own_architecture};
use mco_web::Web;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{request, set};

pub(super) const RECOMMENDED: &str = "Recommended";
const RETRIEVED: &str = "RetrievedUpdates";
/// Lists that could not be refreshed for this long are dropped.
const SHELF_LIFE: SignedDuration = SignedDuration::from_hours(24);
/// A status that is too large to write would stop upgrades too, so the lowest updates past these limits are dropped.
const MOST_BYTES: usize = 256 << 10;
const MOST_UPDATES: usize = 500;
const MOST_RISKS: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Query {
    pub(crate) url: String,
    version: String,
    channel: String,
    /// Whether the one update of interest is the same version for several architectures.
    to_multi: bool,
}

/// `RetrievedUpdates=False`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    reason: &'static str,
    message: String,
}

impl Failure {
    pub(crate) fn new(reason: &'static str, cause: impl std::fmt::Display) -> Self {
        Self {
            reason,
            message: format!("Unable to retrieve available updates: {cause}"),
        }
    }
}

pub(crate) type Answer = Result<Updates, Failure>;

/// The ways on from the current version, highest first.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Updates {
    pub(super) current: Release,
    plain: Vec<Release>,
    risky: Vec<(Release, Vec<Risk>)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Graph {
    nodes: Option<Vec<Node>>,
    edges: Option<Vec<(usize, usize)>>,
    conditional_edges: Option<Vec<ConditionalEdges>>,
}

#[derive(Deserialize)]
struct Node {
    version: String,
    payload: String,
    #[serde(default)]
    metadata: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConditionalEdges {
    edges: Vec<Edge>,
    risks: Vec<Risk>,
}

#[derive(Deserialize)]
struct Edge {
    from: String,
    to: String,
}

impl Query {
    pub(crate) fn new(spec: &ClusterVersionSpec, desired: &Release) -> Result<Self, Failure> {
        let unset = |value: &str, message: &str| value.is_empty().then(|| message.to_owned());
        let obstacles = [
            ("InvalidURI", request::upstream_fault(spec)),
            ("InvalidID", request::id_fault(spec)),
            (
                "NoChannel",
                unset(&spec.channel, "The update channel has not been configured."),
            ),
            (
                "NoUpstream",
                unset(
                    &spec.upstream,
                    "No update graph is configured; set spec.upstream to its URL.",
                ),
            ),
            (
                "NoCurrentVersion",
                unset(
                    &desired.version,
                    "There is no release yet to find updates from.",
                ),
            ),
        ];
        if let Some(failure) = obstacles.into_iter().find_map(|(reason, message)| {
            Some(Failure {
                reason,
                message: message?,
            })
        }) {
            return Err(failure);
        }
        let to_multi = request::moves_to_multi(spec, desired);
        let architecture = if to_multi || desired.architecture == Release::MULTI {
            "multi"
        } else {
            own_architecture()
        };
        let (version, channel) = (desired.version.clone(), spec.channel.clone());
        let parameters = [
            ("arch", architecture),
            ("channel", &channel),
            ("id", &spec.cluster_id),
            ("version", &version),
        ];
        Ok(Self {
            url: Web::with_query(&spec.upstream, &parameters),
            version,
            channel,
            to_multi,
        })
    }

    pub(crate) fn read(&self, body: &[u8]) -> Answer {
        let invalid = |cause: String| {
            Failure::new(
                "ResponseInvalid",
                format!("the graph is not valid: {cause}"),
            )
        };
        let graph: Graph =
            serde_json::from_slice(body).map_err(|error| invalid(error.to_string()))?;
        let nodes = graph.nodes.unwrap_or_default();
        let release = |index: usize| {
            let node = nodes
                .get(index)
                .ok_or_else(|| invalid(format!("an edge leads to node {index}, which it lacks")))?;
            describe(&node.version, &node.payload, &node.metadata)
                .map_err(|why| invalid(format!("{}: {why}", node.version)))
        };
        let Self {
            version, channel, ..
        } = self;
        let own = nodes
            .iter()
            .position(|node| node.version == *version)
            .ok_or_else(|| {
                Failure::new(
                    "VersionNotFound",
                    format!("version {version} is not in the channel {channel:?}; choose another"),
                )
            })?;
        let current = release(own)?;
        if self.to_multi {
            return Ok(Updates {
                plain: vec![current.clone()],
                current,
                risky: Vec::new(),
            });
        }

        let successors = graph
            .edges
            .iter()
            .flatten()
            .filter(|(from, _)| *from == own)
            .map(|(_, to)| *to);
        let mut plain = BTreeSet::from_iter(successors)
            .into_iter()
            .map(release)
            .collect::<Result<Vec<_>, _>>()?;
        let mut targets = BTreeMap::<_, Vec<_>>::new();
        for ConditionalEdges { edges, risks } in graph.conditional_edges.iter().flatten() {
            edges
                .iter()
                .filter(|edge| edge.from == *version)
                .for_each(|edge| targets.entry(&edge.to).or_default().push(risks));
        }
        let mut risky = Vec::new();
        for (to, listings) in targets {
            let index = nodes.iter().position(|node| node.version == *to);
            let target = release(index.ok_or_else(|| {
                invalid(format!(
                    "a conditional edge leads to {to}, which is no node"
                ))
            })?)?;
            plain.retain(|other| other.image != target.image);
            if let [risks] = listings[..] {
                risky.extend(usable(risks).map(|risks| (target, risks)));
            }
        }
        Ok(Updates {
            current,
            plain: highest(plain, |it| it),
            risky: highest(risky, |(it, _)| it),
        })
    }
}

/// The risks with only their rules of known types; `None` unless all can be shown to the administrator.
fn usable(risks: &[Risk]) -> Option<Vec<Risk>> {
    let mut risks = risks.to_vec();
    for risk in &mut risks {
        risk.matching_rules.retain(|rule| match &*rule.type_ {
            "PromQL" => rule
                .promql
                .as_ref()
                .is_some_and(|query| !query.promql.is_empty()),
            other => other == "Always",
        });
    }
    let is_whole = |risk: &Risk| {
        let is_url = risk
            .url
            .parse::<http::Uri>()
            .is_ok_and(|url| url.scheme().is_some());
        is_url
            && !risk.name.is_empty()
            && !risk.message.is_empty()
            && !risk.matching_rules.is_empty()
    };
    let names: BTreeSet<_> = risks
        .iter()
        .filter(|risk| is_whole(risk))
        .map(|risk| &risk.name)
        .collect();
    (names.len() == risks.len() && (1..=MOST_RISKS).contains(&risks.len())).then_some(risks)
}

fn highest<T: serde::Serialize>(mut updates: Vec<T>, release: fn(&T) -> &Release) -> Vec<T> {
    updates.sort_by_cached_key(|update| {
        Reverse(release(update).version.parse::<semver::Version>().ok())
    });
    let mut bytes = 0;
    let fits = |update: &T| {
        bytes += json!(update).to_string().len();
        bytes <= MOST_BYTES
    };
    updates
        .into_iter()
        .take(MOST_UPDATES)
        .take_while(fits)
        .collect()
}

/// Sets both lists and `RetrievedUpdates`. `listed` is what the stored lists are the answer to.
pub(super) fn list(
    status: &mut ClusterVersionStatus,
    query: &Result<Query, Failure>,
    listed: Option<&Query>,
    answer: Option<&Answer>,
    now: Timestamp,
) {
    let failing_since = status
        .conditions
        .denied(RETRIEVED)
        .and_then(Condition::since);
    let is_stale = failing_since.is_some_and(|since| now.duration_since(since) >= SHELF_LIFE);
    let is_other_query = query
        .as_ref()
        .ok()
        .is_none_or(|query| Some(query) != listed);
    let before = std::mem::take(&mut status.conditional_updates);
    let condition = match (query, answer) {
        (Err(failure), _) | (_, Some(Err(failure))) => Some(
            Condition::new(RETRIEVED, false)
                .reason(failure.reason)
                .message(&failure.message),
        ),
        (Ok(_), None) => is_other_query.then(|| Condition::unknown(RETRIEVED).reason("Retrieving")),
        (Ok(_), Some(Ok(Updates { plain, risky, .. }))) => {
            status.available_updates = Some(plain.clone()).filter(|plain| !plain.is_empty());
            status.conditional_updates = risky
                .iter()
                .map(|(to, risks)| conditional(to, risks, &before, now))
                .collect();
            return set(&mut status.conditions, Condition::new(RETRIEVED, true), now);
        }
    };
    if is_other_query || is_stale {
        status.available_updates = None;
    } else {
        status.conditional_updates = before;
    }
    condition
        .into_iter()
        .for_each(|condition| set(&mut status.conditions, condition, now));
}

/// Of the rules only `Always` can be evaluated, so a conditional update is never recommended.
fn conditional(
    release: &Release,
    risks: &[Risk],
    before: &[ConditionalUpdate],
    now: Timestamp,
) -> ConditionalUpdate {
    let applies = |risk: &Risk| {
        risk.matching_rules
            .iter()
            .any(|rule| rule.type_ == "Always")
    };
    let is_reason = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.len() <= 1024
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let describe = |risk: &Risk| {
        let Risk {
            name, message, url, ..
        } = risk;
        match applies(risk) {
            true => (
                if is_reason(name) {
                    name
                } else {
                    "ExposedToRisks"
                }
                .to_owned(),
                format!("{message} {url}"),
            ),
            false => (
                "EvaluationFailed".into(),
                format!("PromQL is not evaluated, so check {name} yourself: {message} {url}"),
            ),
        }
    };
    let (reasons, messages): (BTreeSet<_>, Vec<_>) = risks.iter().map(describe).unzip();
    let reason = reasons
        .first()
        .filter(|_| reasons.len() == 1)
        .map_or("MultipleReasons", String::as_str);
    let verdict = if risks.iter().any(applies) {
        Condition::new(RECOMMENDED, false)
    } else {
        Condition::unknown(RECOMMENDED)
    };

    let mut update = before
        .iter()
        .find(|old| old.release.image == release.image)
        .cloned()
        .unwrap_or_default();
    (update.release, update.risks) = (release.clone(), risks.into());
    set(
        &mut update.conditions,
        verdict.reason(reason).message(messages.join("\n\n")),
        now,
    );
    update
}
