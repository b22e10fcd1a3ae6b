//! What one pool's status is decided from.

use jiff::Timestamp;
use mco_common::ApiError;
use mco_rollout::{Fleet, PoolDecision};

use crate::drain::DrainReports;
use crate::observe::{CachedPool, RenderResults};

pub(crate) struct PoolStatusInput<'a> {
    pub(crate) name: &'a str,
    pub(crate) pool: &'a CachedPool,
    pub(crate) fleet: &'a Fleet,
    pub(crate) decision: &'a PoolDecision,
    pub(crate) render_results: &'a RenderResults,
    pub(crate) drain_reports: &'a DrainReports,
    /// Whether the pool has a rollout policy, valid or not.
    pub(crate) has_policy: bool,
    /// Why the pool's record and target cannot be stored, if they cannot.
    pub(crate) record_error: Option<&'a ApiError>,
    pub(crate) now: Timestamp,
}

impl PoolStatusInput<'_> {
    /// The target that is stored on the pool. It is empty until the pool's first render.
    pub(super) fn target(&self) -> &str {
        &self.pool.spec.target.name
    }
}
