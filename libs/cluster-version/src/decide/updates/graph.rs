//! Reads the update graph's answer, which is in upstream's Cincinnati format.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use mco_crds::{Release, Risk};
use serde::Deserialize;
use serde_json::{Value, json};

use super::query::GraphQuery;
use super::risks;

// A status that is too large to write would stop upgrades too. Each list of updates therefore
// keeps only the highest versions that fit within these two limits.
const MAX_LIST_BYTES: usize = 256 << 10;
const MAX_LIST_LENGTH: usize = 500;

/// What came of asking the graph.
pub(crate) type GraphAnswer = Result<Updates, GraphError>;

/// The updates from the current version. Each list has the highest version first.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Updates {
    /// The graph's node for the current version.
    pub(crate) current: Release,
    pub(super) recommended: Vec<Release>,
    pub(super) risky: Vec<RiskyUpdate>,
}

/// An update that the graph lists with risks.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RiskyUpdate {
    pub(super) release: Release,
    pub(super) risks: Vec<Risk>,
}

/// Why asking the graph gave no updates. Each variant gives a reason for `RetrievedUpdates=False`.
#[derive(Clone, Debug, PartialEq, thiserror::Error, strum::IntoStaticStr)]
pub(crate) enum GraphError {
    /// The server cannot be reached, or its reply broke off.
    #[error("{cause}")]
    #[strum(serialize = "RemoteFailed")]
    Unreachable { cause: String },
    /// The request cannot be sent, or the reply is too large.
    #[error("{cause}")]
    #[strum(serialize = "ResponseFailed")]
    RequestFailed { cause: String },
    #[error("unexpected HTTP status: {0}; check spec.upstream")]
    #[strum(serialize = "ResponseFailed")]
    HttpStatus(u16),
    /// The thread that fetched and read the reply ended without a result.
    #[error("{cause}")]
    #[strum(serialize = "ResponseInvalid")]
    Aborted { cause: String },
    #[error("the graph is not valid: {cause}")]
    #[strum(serialize = "ResponseInvalid")]
    Malformed { cause: String },
    #[error("the graph is not valid: {version}: {cause}")]
    #[strum(serialize = "ResponseInvalid")]
    InvalidMetadata { version: String, cause: String },
    #[error("the graph is not valid: an edge leads to node {index}, which it lacks")]
    #[strum(serialize = "ResponseInvalid")]
    DanglingEdge { index: usize },
    #[error("the graph is not valid: a conditional edge leads to {version}, which is no node")]
    #[strum(serialize = "ResponseInvalid")]
    DanglingConditionalEdge { version: String },
    #[error("version {version} is not in the channel {channel:?}; choose another")]
    #[strum(serialize = "VersionNotFound")]
    VersionNotFound { version: String, channel: String },
}

impl GraphError {
    pub(super) fn reason(&self) -> &'static str {
        self.into()
    }
}

/// Finds the updates that `query` asks for in the body of the graph's reply.
pub(crate) fn read_graph(query: &GraphQuery, body: &[u8]) -> GraphAnswer {
    let graph: Graph = serde_json::from_slice(body).map_err(|error| GraphError::Malformed {
        cause: error.to_string(),
    })?;
    let Some(current_index) = graph.index_of(&query.version) else {
        return Err(GraphError::VersionNotFound {
            version: query.version.clone(),
            channel: query.channel.clone(),
        });
    };
    let current = graph.release(current_index)?;
    if query.is_move_to_multi {
        return Ok(Updates {
            recommended: vec![current.clone()],
            risky: Vec::new(),
            current,
        });
    }

    let mut recommended = graph.successors(current_index)?;
    let mut risky = Vec::new();
    for (version, risk_lists) in graph.conditional_successors(&query.version) {
        let Some(index) = graph.index_of(version) else {
            let version = version.into();
            return Err(GraphError::DanglingConditionalEdge { version });
        };
        let release = graph.release(index)?;

        // An image on both kinds of edge is conditional.
        recommended.retain(|other| other.image != release.image);
        // An update that is listed twice, or whose risks cannot be shown, is not offered at all.
        if let [listed_risks] = risk_lists[..]
            && let Some(risks) = risks::validated(listed_risks)
        {
            risky.push(RiskyUpdate { release, risks });
        }
    }

    Ok(Updates {
        current,
        recommended: highest_that_fit(recommended),
        risky: highest_that_fit(risky),
    })
}

/// The graph as it is sent. A server may send null for an empty list.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Graph {
    nodes: Option<Vec<Node>>,
    /// Each edge is a pair `[from, to]` of indexes into `nodes`.
    edges: Option<Vec<(usize, usize)>>,
    conditional_edges: Option<Vec<ConditionalEdges>>,
}

#[derive(Deserialize)]
struct Node {
    version: String,
    /// The release image.
    payload: String,
    #[serde(default)]
    metadata: Value,
}

/// Edges that share their risks.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ConditionalEdges {
    edges: Vec<Edge>,
    risks: Vec<Risk>,
}

/// A conditional edge, which names its nodes by version.
#[derive(Deserialize)]
struct Edge {
    from: String,
    to: String,
}

impl Graph {
    fn nodes(&self) -> &[Node] {
        self.nodes.as_deref().unwrap_or_default()
    }

    fn index_of(&self, version: &str) -> Option<usize> {
        self.nodes().iter().position(|node| node.version == version)
    }

    fn release(&self, index: usize) -> Result<Release, GraphError> {
        let Some(node) = self.nodes().get(index) else {
            return Err(GraphError::DanglingEdge { index });
        };
        match mco_release::describe_release(&node.version, &node.payload, &node.metadata) {
            Ok(release) => Ok(release),
            Err(error) => Err(GraphError::InvalidMetadata {
                version: node.version.clone(),
                cause: error.to_string(),
            }),
        }
    }

    /// The releases that unconditional edges lead to from one node, each of them once.
    fn successors(&self, index: usize) -> Result<Vec<Release>, GraphError> {
        let mut successors = BTreeSet::new();
        for &(from, to) in self.edges.as_deref().unwrap_or_default() {
            if from == index {
                successors.insert(to);
            }
        }
        successors.into_iter().map(|to| self.release(to)).collect()
    }

    /// The versions that conditional edges lead to from `version`, each with the risks of every
    /// edge that leads there.
    fn conditional_successors(&self, version: &str) -> BTreeMap<&str, Vec<&[Risk]>> {
        let mut successors: BTreeMap<&str, Vec<&[Risk]>> = BTreeMap::new();
        for group in self.conditional_edges.as_deref().unwrap_or_default() {
            for edge in &group.edges {
                if edge.from == version {
                    successors.entry(&edge.to).or_default().push(&group.risks);
                }
            }
        }
        successors
    }
}

/// An entry in one of the two lists of updates.
trait ListEntry {
    fn version(&self) -> &str;

    /// Roughly how many bytes the entry takes in the status.
    fn json_size(&self) -> usize;
}

impl ListEntry for Release {
    fn version(&self) -> &str {
        &self.version
    }

    fn json_size(&self) -> usize {
        json!(self).to_string().len()
    }
}

impl ListEntry for RiskyUpdate {
    fn version(&self) -> &str {
        &self.release.version
    }

    fn json_size(&self) -> usize {
        json!([self.release, self.risks]).to_string().len()
    }
}

/// Sorts the updates with the highest version first, and drops those that exceed the limits.
fn highest_that_fit<T: ListEntry>(mut updates: Vec<T>) -> Vec<T> {
    updates.sort_by_cached_key(|update| Reverse(semver::Version::parse(update.version()).ok()));
    updates.truncate(MAX_LIST_LENGTH);

    let mut kept = Vec::new();
    let mut bytes = 0;
    for update in updates {
        bytes += update.json_size();
        if bytes > MAX_LIST_BYTES {
            break;
        }
        kept.push(update);
    }
    kept
}
