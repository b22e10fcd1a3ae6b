//! The Prometheus metrics that every process has.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

/// A label set that holds only the label `reconciler`.
type ReconcilerLabel = [(&'static str, &'static str); 1];

/// The metrics of a whole process. Clones share the same values.
#[derive(Clone)]
pub(crate) struct Metrics {
    pub(crate) leader: Gauge,
    reconcile_durations: Family<ReconcilerLabel, Histogram>,
    reconcile_errors: Family<ReconcilerLabel, Counter>,
}

/// The metrics of one reconciler.
pub(crate) struct ReconcilerMetrics {
    pub(crate) duration: Histogram,
    pub(crate) errors: Counter,
}

impl Metrics {
    /// Creates the metrics and adds them to `registry`.
    pub(crate) fn register(registry: &mut Registry, build_version: &str) -> Self {
        let metrics = Self {
            leader: Gauge::default(),
            reconcile_durations: Family::new_with_constructor(duration_histogram),
            reconcile_errors: Family::default(),
        };

        registry.register(
            "mco_build",
            "The build version",
            Info::new([("version", build_version.to_owned())]),
        );
        registry.register(
            "mco_leader",
            "1 while this process does the work",
            metrics.leader.clone(),
        );
        registry.register(
            "mco_reconcile_duration_seconds",
            "How long passes take",
            metrics.reconcile_durations.clone(),
        );
        registry.register(
            "mco_reconcile_errors",
            "Passes that failed",
            metrics.reconcile_errors.clone(),
        );
        metrics
    }

    pub(crate) fn for_reconciler(&self, name: &'static str) -> ReconcilerMetrics {
        let labels = [("reconciler", name)];
        ReconcilerMetrics {
            duration: self.reconcile_durations.get_or_create_owned(&labels),
            errors: self.reconcile_errors.get_or_create_owned(&labels),
        }
    }
}

/// A histogram with buckets from 1 millisecond to about 16 seconds.
fn duration_histogram() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 4.0, 8))
}
