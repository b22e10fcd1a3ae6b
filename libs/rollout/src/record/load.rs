//! Picks the newest copy of a pool's record, and finds out what an administrator has asked for.

use super::migrate;
use super::pool_record::Record;
use super::request::Request;
use super::stored_pool::{ExistingConfig, StoredPool};

/// A pool's record, ready for a decision.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LoadedRecord {
    /// The newest copy. Its serial number is 0 if no copy has been stored yet.
    pub record: Record,
    /// What an administrator has asked for since that copy was stored.
    pub request: Option<Request>,
}

impl LoadedRecord {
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
    /// A request counts only if the pool's own copy of the record is the newest, so that applying
    /// an old export of the pool asks for nothing.
    ///
    /// `list_configs` lists the pool's rendered configs. It is called only for a pool that has no
    /// history at all.
    pub fn load(&self, list_configs: impl FnOnce() -> Vec<ExistingConfig>) -> LoadedRecord {
        match (&self.annotations.record, self.backup) {
            (Some(on_pool), Some(backup)) if backup.serial > on_pool.serial => {
                LoadedRecord::new(backup.clone())
            }
            (Some(on_pool), _) => LoadedRecord {
                record: on_pool.clone(),
                request: self.request(on_pool),
            },
            (None, Some(backup)) => LoadedRecord::new(backup.clone()),
            (None, None) => LoadedRecord::new(migrate::first_record(self, list_configs)),
        }
    }

    /// The request in the request annotation, or else the one that an edit of the pool implies.
    fn request(&self, record: &Record) -> Option<Request> {
        if let Some(request) = &self.annotations.request {
            return Some(request.clone());
        }

        // An export from a release without records leaves the record in place when it is applied,
        // but overwrites the views and the target. Nobody means those changes as a request.
        let is_old_export = !self.annotations.has_views_of(record);
        if is_old_export || self.annotations.unreadable_key.is_some() {
            return None;
        }
        self.request_implied_by_edit(record)
    }

    fn request_implied_by_edit(&self, record: &Record) -> Option<Request> {
        if let Some(requested) = &self.annotations.rollback
            && record.rollback.as_ref() != Some(requested)
        {
            return Some(Request::Rollback(requested.clone()));
        }
        if let Some(removed) = &record.rollback
            && self.annotations.rollback.is_none()
        {
            let config = removed.from.clone();
            return Some(Request::Retry { config });
        }
        if !self.target.is_empty() && self.target != record.target {
            return Some(Request::SetTarget(self.target.to_owned()));
        }
        None
    }
}
