//! The reasons for which no node of a pool may start.

use mco_crds::diagnostic::Diagnostic;

use crate::input::{Cluster, Pool, RenderOutcome};
use crate::pool::Holds;
use crate::record::Record;

/// Why no node of a pool may start. Updates that are under way still finish.
#[derive(Clone, Copy, Debug)]
pub(crate) enum StopReason<'a> {
    /// The pool's rollout policy is invalid.
    InvalidPolicy(&'a Diagnostic),
    /// The pool's `nodeSelector` or `maxUnavailable` is invalid.
    InvalidSpec(&'a Diagnostic),
    /// Nodes run a config that the cluster lacks, and nobody has accepted that.
    UnknownConfigs,
    /// The pool is paused.
    Paused,
    /// The target has been rejected, and the config to go back to is missing.
    RollbackTargetMissing,
    /// The target does not exist.
    TargetMissing,
    /// The version gate is closed, for the reason in this message.
    VersionGateClosed(&'a str),
    /// The record does not have the render of the pool's present MachineConfigs yet.
    NotRendered,
    /// The pool has changed within the settle time.
    Settling,
}

impl<'a> StopReason<'a> {
    /// The first reason that applies, in the order of the variants.
    pub(crate) fn find(
        cluster: &Cluster<'a>,
        pool: &'a Pool<'a>,
        record: &Record,
        holds: &Holds,
    ) -> Option<Self> {
        if let Some(Err(error)) = pool.policy {
            return Some(Self::InvalidPolicy(error));
        }
        if let Err(error) = pool.spec.rollout_budget() {
            return Some(Self::InvalidSpec(error));
        }
        if !holds.unknown_configs.is_empty() {
            return Some(Self::UnknownConfigs);
        }
        if pool.spec.paused {
            return Some(Self::Paused);
        }
        if record.is_rejected(&record.target) {
            return Some(Self::RollbackTargetMissing);
        }
        if !pool.can_target(&record.target, cluster.configs) {
            return Some(Self::TargetMissing);
        }
        if let Some(reason) = Self::waiting_for_render(pool, record) {
            return Some(reason);
        }
        if !pool.settle.is_settled() {
            return Some(Self::Settling);
        }
        None
    }

    fn waiting_for_render(pool: &'a Pool<'a>, record: &Record) -> Option<Self> {
        // If the target is not the last render, the pool is going back to an earlier config. That
        // needs nothing to be rendered.
        if let Some(rendered) = &record.rendered
            && rendered.config != record.target
        {
            return None;
        }
        match &pool.render_outcome {
            RenderOutcome::VersionGateClosed { message, .. } => {
                Some(Self::VersionGateClosed(message))
            }
            RenderOutcome::Pending => Some(Self::NotRendered),
            RenderOutcome::Rendered(rendered) if rendered.config != record.wanted => {
                Some(Self::NotRendered)
            }
            RenderOutcome::Rendered(_) | RenderOutcome::Failed => None,
        }
    }
}
