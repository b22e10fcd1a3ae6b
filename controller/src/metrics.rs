//! The controller's own metrics.

use mco_crds::MachineConfigPoolStatus;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

const COUNTS: [(&str, &str); 4] = [
    ("mco_machine_count", "Nodes in the pool"),
    ("mco_updated_machine_count", "Nodes that run the pool's target"),
    ("mco_degraded_machine_count", "Nodes that report a failure"),
    ("mco_unavailable_machine_count", "Nodes that are updating, cordoned or unhealthy"),
];

type ByName = Family<[(&'static str, String); 1], Gauge>;

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    counts: [ByName; 4],
    pub(crate) render_blocked: Gauge,
    pub(crate) failed_drains: ByName,
}

impl Metrics {
    pub(crate) fn register(&self, registry: &mut Registry) {
        for ((name, help), family) in COUNTS.into_iter().zip(&self.counts) {
            registry.register(name, help, family.clone());
        }
        registry.register(
            "mcc_drain_err",
            "1 while the drain of a node has taken over an hour",
            self.failed_drains.clone(),
        );
        registry.register("mco_render_blocked", "1 while the version gate is closed", self.render_blocked.clone());
    }

    pub(crate) fn set_counts(&self, pool: &str, status: &MachineConfigPoolStatus) {
        let counts = [
            status.machine_count,
            status.updated_machine_count,
            status.degraded_machine_count,
            status.unavailable_machine_count,
        ];
        for (family, count) in self.counts.iter().zip(counts) {
            family.get_or_create(&[("pool", pool.into())]).set(count.into());
        }
    }

    pub(crate) fn forget(&self, pool: &str) {
        for family in &self.counts {
            family.remove(&[("pool", pool.into())]);
        }
    }
}
