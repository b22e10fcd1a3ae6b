//! What goes into a decision, and what comes out of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mco_crds::{ClusterOperatorStatus, ClusterVersionSpec, ClusterVersionStatus, Override};

use super::history::Mode;
use super::record::Target;
use super::report::ApplyReport;
use super::request::{Candidate, Refusal, Request};
use super::updates::{GraphAnswer, GraphQuery};
use crate::task::TaskResult;

/// The status of each ClusterOperator, by name.
pub(crate) type Operators = BTreeMap<String, ClusterOperatorStatus>;

/// Everything that a decision depends on.
pub(crate) struct Inputs<'a> {
    pub(crate) spec: &'a ClusterVersionSpec,
    /// The generation of `spec`.
    pub(crate) generation: i64,
    pub(crate) stored: &'a ClusterVersionStatus,
    /// The value of `--release-image`.
    pub(crate) release_image: Option<&'a str>,
    pub(crate) operators: &'a Operators,
    /// The entries of the verification ConfigMap.
    pub(crate) verification_config: BTreeMap<String, String>,
    /// The query that the lists of updates in `stored` belong to.
    pub(crate) stored_query: Option<&'a GraphQuery>,
    /// The latest result of the graph task.
    pub(crate) graph: Option<TaskResult<GraphQuery, GraphAnswer>>,
    /// The latest result of the retrieve task.
    pub(crate) retrieved: Option<TaskResult<RetrieveInput, RetrieveOutput>>,
    /// The latest result of the apply task.
    pub(crate) applied: Option<TaskResult<ApplyInput, ApplyReport>>,
    pub(crate) now: Timestamp,
}

/// The status to store, and the input of each background task. A task without an input stops.
#[derive(Debug)]
pub(crate) struct Decision {
    pub(crate) status: ClusterVersionStatus,
    /// The graph task's input. The lists of updates in `status` belong to this query.
    pub(crate) query: Option<GraphQuery>,
    pub(crate) retrieve: Option<RetrieveInput>,
    pub(crate) apply: Option<ApplyInput>,
    /// The mode in which a new apply task starts. The mode is no part of [`ApplyInput`], because a
    /// running task changes its mode by itself and must not be restarted for that.
    pub(crate) apply_mode: Mode,
}

/// A release to verify and load.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RetrieveInput {
    pub(crate) request: Request,
    /// `None` for `--release-image`, which is trusted as much as the operator's own image.
    pub(crate) key_sources: Option<KeySources>,
}

/// The loaded release, or the reason why it could not be loaded.
pub(crate) type RetrieveOutput = Result<Candidate, Refusal>;

/// Where the keys for verifying a release come from. The sources are part of the task's input, so
/// a waiting request is verified again when either of them changes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KeySources {
    /// The current release, which may hold a ConfigMap with keys.
    pub(crate) current_release: Option<Target>,
    /// The entries of the verification ConfigMap.
    pub(crate) config_map: BTreeMap<String, String>,
}

/// A release to apply, and to keep applied.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ApplyInput {
    pub(crate) target: Target,
    /// The objects of the release to leave alone.
    pub(crate) unmanaged: Vec<Override>,
}
