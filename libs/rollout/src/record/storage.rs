//! Where a record is kept, and how it outlives other writers.
//!
//! The record is an annotation on its pool, so one patch stores it together with the target. Other
//! tools replace pools and apply old exports of them, so the controller also keeps a backup. Whichever
//! copy has the higher serial number is the record.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::names::annotation;
use mco_crds::{MachineConfigPoolStatus, PoolHistory, RenderedFrom, Rollback, RolloutRecord};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Record, migrate};

/// What an administrator asks of a pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Request {
    /// Reject one config, and go back to another.
    Rollback(Rollback),
    /// Try this config again, after it was rejected or its rollout lost nodes.
    Retry {
        /// The rendered config.
        config: String,
    },
    /// Go on, although something is missing. It names what, so that it cannot cover a later loss.
    Accept {
        /// Configs that nodes run and that the cluster lacks.
        configs: BTreeSet<String>,
        /// How many Nodes the control plane is meant to have.
        control_plane_nodes: usize,
    },
    /// Make this config the target while the version gate is closed. It is read from the pool's spec.
    #[serde(skip)]
    SetTarget(String),
}

impl Request {
    /// The merge patch that puts it on a pool.
    pub fn patch(&self) -> Value {
        let mut annotations = json!({annotation::REQUEST: json!(self).to_string()});
        // A controller from before there were requests acts on this annotation alone.
        match self {
            Self::Rollback(rollback) => {
                annotations[annotation::ROLLBACK] = json!(rollback).to_string().into()
            }
            Self::Retry { .. } => annotations[annotation::ROLLBACK] = Value::Null,
            Self::Accept { .. } | Self::SetTarget(_) => {}
        }
        json!({"metadata": {"annotations": annotations}})
    }
}

/// Our annotations on a pool. Each is `None` if it is missing or cannot be read.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PoolAnnotations {
    /// The pool's copy of the record.
    pub record: Option<Record>,
    /// A request that has not been carried out yet.
    pub request: Option<Request>,
    /// A view of the record, for the operator.
    pub rendered_from: Option<RenderedFrom>,
    /// A view of the record. Setting it asks for a rollback, and removing it for a retry.
    pub rollback: Option<Rollback>,
    /// A view of the record.
    pub history: Option<PoolHistory>,
    /// The key of a request or a rollback that is there, and cannot be read. It asks for nothing.
    pub unreadable: Option<&'static str>,
}

impl PoolAnnotations {
    /// Reads them from a pool's metadata.
    pub fn read(pool: &ObjectMeta) -> Self {
        let text = |key: &str| pool.annotations.as_ref()?.get(key);
        let request = text(annotation::REQUEST).and_then(|json| serde_json::from_str(json).ok());
        let rollback = Rollback::of(pool);
        let unreadable = if rollback.is_none() && text(annotation::ROLLBACK).is_some() {
            Some(annotation::ROLLBACK)
        } else if request.is_none() && text(annotation::REQUEST).is_some() {
            Some(annotation::REQUEST)
        } else {
            None
        };
        Self {
            record: text(annotation::ROLLOUT).and_then(|json| Record::parse(json)),
            rendered_from: RenderedFrom::of(pool),
            history: PoolHistory::of(pool),
            request,
            rollback,
            unreadable,
        }
    }

    /// Those of a pool that has this record and no request.
    pub fn of(record: &Record) -> Self {
        Self {
            record: Some(record.clone()),
            request: None,
            rendered_from: record.rendered.clone(),
            rollback: record.rollback.clone(),
            history: Some(history_view(record)),
            unreadable: None,
        }
    }

    /// As the `annotations` of a merge patch. It removes those that are `None`.
    pub fn to_patch(&self) -> Value {
        fn text(value: &Option<impl Serialize>) -> Option<String> {
            value.as_ref().map(|value| json!(value).to_string())
        }
        json!({
            annotation::ROLLOUT: text(&self.record),
            annotation::REQUEST: text(&self.request),
            annotation::RENDERED_FROM: text(&self.rendered_from),
            annotation::ROLLBACK: text(&self.rollback),
            annotation::HISTORY: text(&self.history),
        })
    }
}

/// The history annotation lists the configs that a pool has left, so not a target that it has reached.
fn history_view(record: &Record) -> PoolHistory {
    let mut view = PoolHistory::default();
    for (age, entry) in record.history.iter().enumerate().rev() {
        if age > 0 || entry.config != record.target {
            view = view.with(&entry.config, entry.at);
        }
    }
    view
}

/// All that a cluster has stored about one pool's rollouts.
#[derive(Clone, Copy)]
pub struct StoredPool<'a> {
    /// The pool's annotations.
    pub annotations: &'a PoolAnnotations,
    /// Its `spec.configuration.name`.
    pub target: &'a str,
    /// Its status.
    pub status: &'a MachineConfigPoolStatus,
    /// The `status.rollout` of its policy, if it has one.
    pub policy_status: Option<&'a RolloutRecord>,
    /// The newest copy of the record that is known apart from the pool's own.
    pub backup: Option<&'a Record>,
}

/// A pool's record, ready for a decision.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Loaded {
    /// The newest copy. Its serial number is 0 if none has been stored yet.
    pub record: Record,
    /// What an administrator has asked for since.
    pub request: Option<Request>,
}

impl Loaded {
    /// A record with no request.
    pub fn new(record: Record) -> Self {
        Self {
            record,
            request: None,
        }
    }
}

impl StoredPool<'_> {
    /// Finds the pool's record, or makes one from what an earlier release stored.
    ///
    /// `own_configs` lists the pool's rendered configs with their creation times. It is called only for a
    /// pool that has no history at all.
    pub fn load(&self, own_configs: impl FnOnce() -> Vec<(String, Option<Timestamp>)>) -> Loaded {
        match (&self.annotations.record, self.backup) {
            (Some(own), Some(backup)) if backup.serial > own.serial => Loaded::new(backup.clone()),
            (Some(own), _) => Loaded {
                record: own.clone(),
                request: self.request(own),
            },
            (None, Some(backup)) => Loaded::new(backup.clone()),
            (None, None) => Loaded::new(migrate::from_earlier_release(self, own_configs)),
        }
    }

    /// What someone has changed on purpose, on a pool whose copy of the record is current.
    fn request(&self, record: &Record) -> Option<Request> {
        let found = self.annotations;
        if found.request.is_some() {
            return found.request.clone();
        }
        // An export from before there were records leaves the record in place, and overwrites these.
        let is_old_export =
            found.rendered_from != record.rendered || found.history != Some(history_view(record));
        if is_old_export || found.unreadable.is_some() {
            return None;
        }
        match (&found.rollback, &record.rollback) {
            (Some(asked), known) if Some(asked) != known.as_ref() => {
                Some(Request::Rollback(asked.clone()))
            }
            (None, Some(known)) => Some(Request::Retry {
                config: known.from.clone(),
            }),
            _ if !self.target.is_empty() && self.target != record.target => {
                Some(Request::SetTarget(self.target.to_owned()))
            }
            _ => None,
        }
    }
}
