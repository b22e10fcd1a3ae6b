//! The last step of a reconcile, which protects the rendered configs that are in use and deletes
//! those that are not needed.
//!
//! The step belongs to the configs loop so that it never sees a render half done, and so never
//! deletes a config that is about to become a target.

use std::collections::BTreeMap;
use std::time::Instant;

use futures::future::join_all;
use jiff::Timestamp;
use mco_common::ApiError;

use super::retention::{Retention, RetentionWrite};
use crate::configs::observation::Observation;
use crate::configs::version_gate::OpenVersionGate;
use crate::configs::writer::ConfigWriter;
use crate::observe::Caches;

/// One reconcile makes only a few of these writes, so that the next render does not wait long. The
/// rest follow, because each write triggers another reconcile when the watch delivers it.
const MAX_WRITES_PER_RECONCILE: usize = 8;

pub(in crate::configs) struct Pruner {
    caches: Caches,
    writer: ConfigWriter,
    /// By config name, when a write to that config last failed.
    last_failures: BTreeMap<String, Instant>,
}

impl Pruner {
    pub(in crate::configs) fn new(caches: &Caches) -> Self {
        Self {
            caches: caches.clone(),
            writer: ConfigWriter::new(caches),
            last_failures: BTreeMap::new(),
        }
    }

    /// Returns the errors of the writes that failed.
    pub(in crate::configs) async fn protect_and_prune(
        &mut self,
        observation: &Observation,
    ) -> Vec<ApiError> {
        let Ok(gate) = &observation.version_gate else {
            return Vec::new();
        };

        let needed_writes = self.decide(gate);
        let batch = self.next_batch(needed_writes);
        let results = join_all(batch.iter().map(|write| self.apply(gate, write))).await;

        let mut errors = Vec::new();
        for (write, result) in batch.iter().zip(results) {
            if let Err(error) = result {
                let name = write.config.name().to_owned();
                self.last_failures.insert(name, Instant::now());
                errors.push(error);
            }
        }
        errors
    }

    /// Decides from a new snapshot, which is taken together with the nodes. While a watch is
    /// behind, no write is needed.
    fn decide(&self, gate: &OpenVersionGate) -> Vec<RetentionWrite> {
        let render_results = self.caches.render_results.borrow().clone();
        let writes = self.caches.with_fleet(|snapshot, fleet| {
            let retention = Retention {
                gate,
                snapshot: &snapshot,
                fleet,
                render_results: &render_results,
                now: Timestamp::now(),
            };
            retention.decide()
        });
        writes.unwrap_or_default()
    }

    /// Picks the writes for this reconcile. Those that have never failed go first, and then those
    /// that failed longest ago, so that writes that keep failing cannot crowd out the others.
    fn next_batch(&mut self, mut writes: Vec<RetentionWrite>) -> Vec<RetentionWrite> {
        self.last_failures
            .retain(|name, _| writes.iter().any(|write| write.config.name() == name));

        writes.sort_by_key(|write| self.last_failures.get(write.config.name()).copied());
        writes.truncate(MAX_WRITES_PER_RECONCILE);
        writes
    }

    async fn apply(&self, gate: &OpenVersionGate, write: &RetentionWrite) -> Result<(), ApiError> {
        match write.patch() {
            Some(patch) => self.writer.patch(gate, &write.config, patch).await,
            None => self.writer.delete(gate, &write.config).await,
        }
    }
}
