//! The metrics that every process has.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;

type ByReconciler = [(&'static str, &'static str); 1];

#[derive(Clone)]
pub(crate) struct Metrics {
    pub(crate) leader: Gauge,
    duration: Family<ByReconciler, Histogram>,
    errors: Family<ByReconciler, Counter>,
}

/// One reconciler's share.
pub(crate) struct LoopMetrics {
    pub(crate) duration: Histogram,
    pub(crate) errors: Counter,
}

impl Metrics {
    pub(super) fn register(registry: &mut Registry, version: &str) -> Self {
        let metrics = Self {
            leader: Gauge::default(),
            duration: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 8))
            }),
            errors: Family::default(),
        };
        registry.register(
            "mco_build",
            "The build version",
            Info::new([("version", version.to_owned())]),
        );
        registry.register(
            "mco_leader",
            "1 while this process does the work",
            metrics.leader.clone(),
        );
        registry.register(
            "mco_reconcile_duration_seconds",
            "How long passes take",
            metrics.duration.clone(),
        );
        registry.register(
            "mco_reconcile_errors",
            "Passes that failed",
            metrics.errors.clone(),
        );
        metrics
    }

    pub(crate) fn of(&self, reconciler: &'static str) -> LoopMetrics {
        let labels = [("reconciler", reconciler)];
        LoopMetrics {
            duration: self.duration.get_or_create_owned(&labels),
            errors: self.errors.get_or_create_owned(&labels),
        }
    }
}
