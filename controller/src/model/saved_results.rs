//! The render results in the form in which the model checker keeps them between reconciles.
//!
//! They are part of the model's state, so they hold only what decisions depend on. Messages and
//! hashes would multiply the states.

use std::collections::BTreeMap;
use std::sync::Arc;

use mco_crds::{PoolConfiguration, RenderedFrom, Revision};
use mco_rollout::RenderOutcome;
use serde::{Deserialize, Serialize};

use crate::observe::{PoolRenderResult, RenderResults};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct SavedRenderResults {
    pub(super) revision: Option<Revision>,
    pub(super) pools: BTreeMap<String, SavedPoolResult>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedPoolResult {
    pub(super) outcome: SavedOutcome,
    pub(super) configuration: Option<PoolConfiguration>,
}

/// A [`RenderOutcome`] without its message.
#[derive(Serialize, Deserialize)]
pub(super) enum SavedOutcome {
    Pending,
    Rendered(RenderedFrom),
    Failed,
    VersionGateClosed { matching: Option<String> },
}

impl SavedRenderResults {
    pub(super) fn restore(&self) -> RenderResults {
        let mut pools = BTreeMap::new();
        for (name, saved) in &self.pools {
            let result = PoolRenderResult {
                outcome: saved.outcome.restore(),
                configuration: saved.configuration.clone(),
                sources_version: 0,
                error: None,
                warnings: Vec::new(),
                runtime_configs: None,
            };
            pools.insert(name.clone(), result);
        }

        RenderResults {
            revision: self.revision.clone(),
            closed_gate: None,
            pools: Arc::new(pools),
        }
    }
}

impl SavedOutcome {
    pub(super) fn new(outcome: RenderOutcome) -> Self {
        match outcome {
            RenderOutcome::Rendered(from) => Self::Rendered(from),
            RenderOutcome::Failed => Self::Failed,
            RenderOutcome::VersionGateClosed { matching, .. } => {
                Self::VersionGateClosed { matching }
            }
            _ => Self::Pending,
        }
    }

    fn restore(&self) -> RenderOutcome {
        match self {
            Self::Pending => RenderOutcome::Pending,
            Self::Rendered(from) => RenderOutcome::Rendered(from.clone()),
            Self::Failed => RenderOutcome::Failed,
            Self::VersionGateClosed { matching } => RenderOutcome::VersionGateClosed {
                matching: matching.clone(),
                message: "the gate is closed".into(),
            },
        }
    }
}
