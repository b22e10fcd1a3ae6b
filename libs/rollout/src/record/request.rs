//! The requests that an administrator makes of a pool. Their JSON is a stored format.

use std::collections::BTreeSet;

use mco_crds::Rollback;
use mco_crds::names::annotation;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What an administrator asks of a pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Request {
    /// Reject one config, and go back to another.
    Rollback(Rollback),
    /// Try a config again, after it was rejected or nodes vanished during its rollout.
    Retry {
        /// The name of the rendered config.
        config: String,
    },
    /// Go on although something is missing. The request names what is missing, so that it cannot
    /// cover a later loss.
    Accept {
        /// Configs that nodes run and that the cluster lacks.
        configs: BTreeSet<String>,
        /// How many Nodes the control plane is meant to have.
        control_plane_nodes: usize,
    },
    /// Make this config the target while the version gate is closed. An administrator asks for
    /// that by editing the pool's `spec.configuration`, so it never appears in an annotation.
    #[serde(skip)]
    SetTarget(String),
}

impl Request {
    /// The merge patch that puts the request on a pool.
    pub fn patch(&self) -> Value {
        let mut annotations = json!({annotation::REQUEST: json!(self).to_string()});

        // A controller from a release without requests acts on the rollback annotation alone.
        match self {
            Self::Rollback(rollback) => {
                annotations[annotation::ROLLBACK] = json!(rollback).to_string().into();
            }
            Self::Retry { .. } => annotations[annotation::ROLLBACK] = Value::Null,
            Self::Accept { .. } | Self::SetTarget(_) => {}
        }
        json!({"metadata": {"annotations": annotations}})
    }
}
