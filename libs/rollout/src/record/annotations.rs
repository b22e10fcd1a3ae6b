//! Reads and writes our annotations on a pool: its record, the views of it, and any request.
//!
//! A view is an annotation of its own that repeats one part of the record, for the programs that do
//! not read the record itself.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_crds::names::annotation;
use mco_crds::{PoolHistory, RenderedFrom, Rollback};
use serde::Serialize;
use serde_json::{Value, json};

use super::pool_record::Record;
use super::request::Request;

/// Our annotations on a pool. Each is `None` if it is missing or cannot be read.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PoolAnnotations {
    /// The pool's copy of the record.
    pub record: Option<Record>,
    /// A request that has not been carried out yet.
    pub request: Option<Request>,
    /// A view of the record's last render, which the operator reads.
    pub rendered_from: Option<RenderedFrom>,
    /// A view of the record's rollback. Setting this annotation asks for a rollback, and removing
    /// it asks for a retry.
    pub rollback: Option<Rollback>,
    /// A view of the record's history.
    pub history: Option<PoolHistory>,
    /// The key of a request or rollback annotation that is present but cannot be read. Such an
    /// annotation asks for nothing.
    pub unreadable_key: Option<&'static str>,
}

impl PoolAnnotations {
    /// Reads the annotations from a pool's metadata.
    pub fn read(pool: &ObjectMeta) -> Self {
        let record = annotation_text(pool, annotation::ROLLOUT).and_then(Record::parse);
        let request_text = annotation_text(pool, annotation::REQUEST);
        let request = request_text.and_then(|text| serde_json::from_str(text).ok());
        let rollback_text = annotation_text(pool, annotation::ROLLBACK);
        let rollback = Rollback::of(pool);

        let unreadable_key = if rollback_text.is_some() && rollback.is_none() {
            Some(annotation::ROLLBACK)
        } else if request_text.is_some() && request.is_none() {
            Some(annotation::REQUEST)
        } else {
            None
        };
        Self {
            record,
            request,
            rendered_from: RenderedFrom::of(pool),
            rollback,
            history: PoolHistory::of(pool),
            unreadable_key,
        }
    }

    /// The annotations of a pool that has this record and no request.
    pub fn of(record: &Record) -> Self {
        Self {
            record: Some(record.clone()),
            request: None,
            rendered_from: record.rendered.clone(),
            rollback: record.rollback.clone(),
            history: Some(history_view(record)),
            unreadable_key: None,
        }
    }

    /// The `annotations` of a merge patch, which also removes each annotation that is `None`.
    pub fn to_patch(&self) -> Value {
        json!({
            annotation::ROLLOUT: patch_value(self.record.as_ref()),
            annotation::REQUEST: patch_value(self.request.as_ref()),
            annotation::RENDERED_FROM: patch_value(self.rendered_from.as_ref()),
            annotation::ROLLBACK: patch_value(self.rollback.as_ref()),
            annotation::HISTORY: patch_value(self.history.as_ref()),
        })
    }

    /// Whether the views that only the controller writes agree with this record.
    pub(super) fn has_views_of(&self, record: &Record) -> bool {
        self.rendered_from == record.rendered && self.history == Some(history_view(record))
    }
}

fn annotation_text<'a>(pool: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    let text = pool.annotations.as_ref()?.get(key)?;
    Some(text)
}

/// The value as JSON text, or the null with which a merge patch removes an annotation.
fn patch_value(value: Option<&impl Serialize>) -> Value {
    match value {
        Some(value) => Value::String(json!(value).to_string()),
        None => Value::Null,
    }
}

/// The history annotation lists only the configs that a pool has left. It therefore omits the
/// record's newest entry while that is still the target.
fn history_view(record: &Record) -> PoolHistory {
    let mut view = PoolHistory::default();
    for (index, entry) in record.history.iter().enumerate().rev() {
        let is_reached_target = index == 0 && entry.config == record.target;
        if !is_reached_target {
            view = view.with(&entry.config, entry.at);
        }
    }
    view
}
