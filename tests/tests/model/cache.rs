//! The programs' caches, and what a cache holds while it is stale.

use std::collections::BTreeSet;

use crate::objects::{ObjectKey, Objects, Write};

/// A program that has caches and can be restarted. The model's daemons have neither property.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Program {
    Operator,
    Controller,
}

/// Names one program's cache of one kind.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Cache {
    pub(crate) program: Program,
    pub(crate) kind: &'static str,
}

impl Program {
    pub(crate) fn cache_of(self, kind: &'static str) -> Cache {
        Cache {
            program: self,
            kind,
        }
    }
}

/// A cache that has stopped following the API server.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct StaleCache {
    pub(crate) cache: Cache,
    /// The objects as they were when the cache stopped.
    pub(crate) objects: Objects,
    /// The objects that have changed since. The program's writes to these meet a conflict.
    pub(crate) outdated: BTreeSet<ObjectKey>,
    /// The writes to nodes that the controller's rollout loop has made, and has not yet seen.
    pub(crate) pending_writes: Vec<Write>,
}

impl StaleCache {
    pub(crate) fn new(cache: Cache, live_objects: &Objects) -> Self {
        Self {
            cache,
            objects: live_objects.of_kind(cache.kind),
            outdated: BTreeSet::new(),
            pending_writes: Vec::new(),
        }
    }
}
