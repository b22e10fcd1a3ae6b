//! The controller's own metrics.

use mco_crds::MachineConfigPoolStatus;
use mco_crds::names::condition::*;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

const COUNTS: [(&str, &str); 6] = [
    ("mco_machine_count", "Nodes in the pool"),
    (
        "mco_updated_machine_count",
        "Nodes that run the pool's target",
    ),
    ("mco_degraded_machine_count", "Nodes that report a failure"),
    (
        "mco_unavailable_machine_count",
        "Nodes that are updating, cordoned or unhealthy",
    ),
    (
        "mco_pool_waiting_for_time",
        "1 while the pool's policy waits for a window, or for a soak or a freeze to end",
    ),
    (
        "os_image_url_override",
        "1 while a user's MachineConfig chooses the OS image of the pool's target",
    ),
];
/// Only these, since anyone may add a condition to a pool.
const CONDITIONS: [&str; 10] = [
    UPDATED,
    UPDATING,
    DEGRADED,
    NODE_DEGRADED,
    RENDER_DEGRADED,
    RENDER_BLOCKED,
    DRAIN_BLOCKED,
    NODES_UNCLAIMED,
    NODES_CONTESTED,
    ROLLOUT_WAITING,
];

type ByName = Family<[(&'static str, String); 1], Gauge>;

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    counts: [ByName; 6],
    conditions: Family<[(&'static str, String); 2], Gauge>,
    pub(crate) render_blocked: Gauge,
    pub(crate) failed_drains: ByName,
    shared_nodes: ByName,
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
        registry.register(
            "mcc_pool_alert",
            "1 for a control-plane node that a custom pool selects too",
            self.shared_nodes.clone(),
        );
        registry.register(
            "mco_pool_condition",
            "1 while a condition of the pool is True",
            self.conditions.clone(),
        );
        registry.register(
            "mco_render_blocked",
            "1 while the version gate is closed",
            self.render_blocked.clone(),
        );
    }

    pub(crate) fn set(
        &self,
        pool: &str,
        status: &MachineConfigPoolStatus,
        waits_for_time: bool,
        overrides_os: bool,
    ) {
        for type_ in CONDITIONS {
            self.conditions
                .get_or_create(&labels(pool, type_))
                .set(status.conditions.holds(type_).into());
        }
        let counts = [
            status.machine_count,
            status.updated_machine_count,
            status.degraded_machine_count,
            status.unavailable_machine_count,
            waits_for_time.into(),
            overrides_os.into(),
        ];
        for (family, count) in self.counts.iter().zip(counts) {
            family
                .get_or_create(&[("pool", pool.into())])
                .set(count.into());
        }
    }

    pub(crate) fn set_shared<'a>(&self, nodes: impl Iterator<Item = &'a str>) {
        self.shared_nodes.clear();
        nodes.for_each(|node| {
            _ = self
                .shared_nodes
                .get_or_create(&[("node", node.into())])
                .set(1)
        });
    }

    pub(crate) fn forget(&self, pool: &str) {
        for type_ in CONDITIONS {
            self.conditions.remove(&labels(pool, type_));
        }
        for family in &self.counts {
            family.remove(&[("pool", pool.into())]);
        }
    }
}

fn labels(pool: &str, condition: &str) -> [(&'static str, String); 2] {
    [("pool", pool.into()), ("condition", condition.into())]
}
