//! What to ask the update graph.

use mco_crds::{ClusterVersionSpec, Release};
use mco_release::native_architecture;

use crate::decide::spec::{FieldError, check_cluster_id, check_upstream, requests_move_to_multi};

/// A request for the updates from one version in one channel.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct GraphQuery {
    /// `spec.upstream` with the query's parameters.
    pub(crate) url: String,
    pub(super) version: String,
    pub(super) channel: String,
    /// Whether the only update of interest is the multi-architecture image of the same version.
    pub(super) is_move_to_multi: bool,
}

/// Why the graph cannot be asked. Each variant gives a reason for `RetrievedUpdates=False`.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
pub(crate) enum QueryError {
    #[error(transparent)]
    #[strum(serialize = "InvalidURI")]
    InvalidUpstream(FieldError),
    #[error(transparent)]
    #[strum(serialize = "InvalidID")]
    InvalidClusterId(FieldError),
    #[error("The update channel has not been configured.")]
    NoChannel,
    #[error("No update graph is configured; set spec.upstream to its URL.")]
    NoUpstream,
    #[error("There is no release yet to find updates from.")]
    NoCurrentVersion,
}

/// Whether a decision can expect to learn more from the graph.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum GraphState {
    /// There is a query, and the graph task has no result for it yet.
    Awaited,
    /// The graph has answered, or has failed to, or cannot be asked.
    Known,
}

impl GraphQuery {
    /// The query for the updates from the `current` release.
    pub(crate) fn new(spec: &ClusterVersionSpec, current: &Release) -> Result<Self, QueryError> {
        check_upstream(&spec.upstream).map_err(QueryError::InvalidUpstream)?;
        check_cluster_id(&spec.cluster_id).map_err(QueryError::InvalidClusterId)?;
        if spec.channel.is_empty() {
            return Err(QueryError::NoChannel);
        }
        if spec.upstream.is_empty() {
            return Err(QueryError::NoUpstream);
        }
        if current.version.is_empty() {
            return Err(QueryError::NoCurrentVersion);
        }

        let is_move_to_multi = requests_move_to_multi(spec, current);
        let architecture = if is_move_to_multi || current.architecture == Release::MULTI {
            "multi"
        } else {
            native_architecture()
        };
        let parameters = [
            ("arch", architecture),
            ("channel", &spec.channel),
            ("id", &spec.cluster_id),
            ("version", &current.version),
        ];
        Ok(Self {
            url: mco_web::with_query(&spec.upstream, &parameters),
            version: current.version.clone(),
            channel: spec.channel.clone(),
            is_move_to_multi,
        })
    }
}

impl QueryError {
    pub(super) fn reason(&self) -> &'static str {
        self.into()
    }
}
