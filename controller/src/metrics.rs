//! The controller's own metrics. Those that every process has are in `mco_common`.

use jiff::Timestamp;
use mco_crds::MachineConfigPoolStatus;
use mco_crds::names::condition;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

/// The conditions that `mco_pool_condition` reports. The list is fixed, because anyone may add a
/// condition to a pool, and each would become a new series.
const REPORTED_CONDITIONS: [&str; 10] = [
    condition::UPDATED,
    condition::UPDATING,
    condition::DEGRADED,
    condition::NODE_DEGRADED,
    condition::RENDER_DEGRADED,
    condition::RENDER_BLOCKED,
    condition::DRAIN_BLOCKED,
    condition::NODES_UNCLAIMED,
    condition::NODES_CONTESTED,
    condition::ROLLOUT_WAITING,
];

/// The name and the value of each of a series' `N` labels.
type Labels<const N: usize> = [(&'static str, String); N];

/// Clones share the gauges.
#[derive(Clone, Default)]
pub(crate) struct Metrics {
    // By pool.
    machine_count: Family<Labels<1>, Gauge>,
    updated_machine_count: Family<Labels<1>, Gauge>,
    degraded_machine_count: Family<Labels<1>, Gauge>,
    unavailable_machine_count: Family<Labels<1>, Gauge>,
    waiting_for_time: Family<Labels<1>, Gauge>,
    os_image_overridden: Family<Labels<1>, Gauge>,
    required_reboots: Family<Labels<1>, Gauge>,
    requested_reboots: Family<Labels<1>, Gauge>,
    pending_updates: Family<Labels<1>, Gauge>,
    oldest_patch: Family<Labels<1>, Gauge>,

    // By pool and condition.
    conditions: Family<Labels<2>, Gauge>,

    // By node. Only the nodes that are affected have a series.
    failed_drains: Family<Labels<1>, Gauge>,
    control_plane_nodes_in_custom_pools: Family<Labels<1>, Gauge>,

    pub(crate) render_blocked: Gauge,
}

/// What the metrics say of one pool.
pub(crate) struct PoolSample<'a> {
    pub(crate) status: &'a MachineConfigPoolStatus,
    /// The pool waits for a window to open, or for a soak, a freeze or a pause between nodes to end.
    pub(crate) is_waiting_for_time: bool,
    /// A user's MachineConfig chooses the OS image of the pool's target.
    pub(crate) is_os_image_overridden: bool,
    pub(crate) maintenance: MaintenanceSample,
}

/// What the metrics say of one pool's reboots and patches.
#[derive(Default)]
pub(crate) struct MaintenanceSample {
    /// The nodes whose OS asks for a reboot.
    pub(crate) required_reboots: i64,
    /// The nodes of which an administrator has requested a reboot.
    pub(crate) requested_reboots: i64,
    /// The sum over the nodes that know their pending updates, if any node does.
    pub(crate) pending_updates: Option<i64>,
    /// The earliest among the times at which the nodes were last patched.
    pub(crate) oldest_patch: Option<Timestamp>,
}

impl Metrics {
    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register(
            "mco_machine_count",
            "Nodes in the pool",
            self.machine_count.clone(),
        );
        registry.register(
            "mco_updated_machine_count",
            "Nodes that run the pool's target",
            self.updated_machine_count.clone(),
        );
        registry.register(
            "mco_degraded_machine_count",
            "Nodes that report a failure",
            self.degraded_machine_count.clone(),
        );
        registry.register(
            "mco_unavailable_machine_count",
            "Nodes that are updating, cordoned or unhealthy",
            self.unavailable_machine_count.clone(),
        );
        registry.register(
            "mco_pool_waiting_for_time",
            "1 while the pool's policy waits for a window, or for a soak, a freeze or a pause \
             between nodes to end",
            self.waiting_for_time.clone(),
        );
        registry.register(
            "os_image_url_override",
            "1 while a user's MachineConfig chooses the OS image of the pool's target",
            self.os_image_overridden.clone(),
        );
        registry.register(
            "mcc_drain_err",
            "1 while the drain of a node has taken over an hour",
            self.failed_drains.clone(),
        );
        registry.register(
            "mcc_pool_alert",
            "1 for a control-plane node that a custom pool selects too",
            self.control_plane_nodes_in_custom_pools.clone(),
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
        self.register_maintenance(registry);
    }

    fn register_maintenance(&self, registry: &mut Registry) {
        registry.register(
            "mco_reboot_required_machine_count",
            "Nodes whose OS asks for a reboot",
            self.required_reboots.clone(),
        );
        registry.register(
            "mco_reboot_requested_machine_count",
            "Nodes of which an administrator has requested a reboot",
            self.requested_reboots.clone(),
        );
        registry.register(
            "mco_pending_updates",
            "Packages that patching would update, summed over the pool's nodes",
            self.pending_updates.clone(),
        );
        registry.register(
            "mco_last_patched_timestamp_seconds",
            "The earliest among the times at which the pool's nodes were last patched",
            self.oldest_patch.clone(),
        );
    }

    pub(crate) fn set_pool(&self, pool: &str, sample: &PoolSample) {
        let status = sample.status;
        for type_ in REPORTED_CONDITIONS {
            let is_true = status.conditions.is_true(type_);
            set(&self.conditions, &condition_labels(pool, type_), is_true);
        }

        let labels = &pool_labels(pool);
        set(&self.machine_count, labels, status.machine_count);
        set(
            &self.updated_machine_count,
            labels,
            status.updated_machine_count,
        );
        set(
            &self.degraded_machine_count,
            labels,
            status.degraded_machine_count,
        );
        set(
            &self.unavailable_machine_count,
            labels,
            status.unavailable_machine_count,
        );
        set(&self.waiting_for_time, labels, sample.is_waiting_for_time);
        set(
            &self.os_image_overridden,
            labels,
            sample.is_os_image_overridden,
        );

        let maintenance = &sample.maintenance;
        let oldest_patch = maintenance.oldest_patch.map(Timestamp::as_second);
        set(&self.required_reboots, labels, maintenance.required_reboots);
        set(
            &self.requested_reboots,
            labels,
            maintenance.requested_reboots,
        );
        set_or_remove(&self.pending_updates, labels, maintenance.pending_updates);
        set_or_remove(&self.oldest_patch, labels, oldest_patch);
    }

    /// Removes every series that [`Self::set_pool`] has created for this pool.
    pub(crate) fn remove_pool(&self, pool: &str) {
        for type_ in REPORTED_CONDITIONS {
            self.conditions.remove(&condition_labels(pool, type_));
        }

        let labels = &pool_labels(pool);
        self.machine_count.remove(labels);
        self.updated_machine_count.remove(labels);
        self.degraded_machine_count.remove(labels);
        self.unavailable_machine_count.remove(labels);
        self.waiting_for_time.remove(labels);
        self.os_image_overridden.remove(labels);
        self.required_reboots.remove(labels);
        self.requested_reboots.remove(labels);
        self.pending_updates.remove(labels);
        self.oldest_patch.remove(labels);
    }

    pub(crate) fn add_failed_drain(&self, node: &str) {
        set(&self.failed_drains, &node_labels(node), 1);
    }

    pub(crate) fn remove_failed_drain(&self, node: &str) {
        self.failed_drains.remove(&node_labels(node));
    }

    pub(crate) fn clear_failed_drains(&self) {
        self.failed_drains.clear();
    }

    pub(crate) fn add_control_plane_node_in_custom_pool(&self, node: &str) {
        set(
            &self.control_plane_nodes_in_custom_pools,
            &node_labels(node),
            1,
        );
    }

    pub(crate) fn clear_control_plane_nodes_in_custom_pools(&self) {
        self.control_plane_nodes_in_custom_pools.clear();
    }
}

fn set<const N: usize>(
    family: &Family<Labels<N>, Gauge>,
    labels: &Labels<N>,
    value: impl Into<i64>,
) {
    family.get_or_create(labels).set(value.into());
}

/// A value that is not known has no series, because a zero would be taken for a fact.
fn set_or_remove(family: &Family<Labels<1>, Gauge>, labels: &Labels<1>, value: Option<i64>) {
    if let Some(value) = value {
        set(family, labels, value);
    } else {
        family.remove(labels);
    }
}

fn pool_labels(pool: &str) -> Labels<1> {
    [("pool", pool.into())]
}

fn node_labels(node: &str) -> Labels<1> {
    [("node", node.into())]
}

fn condition_labels(pool: &str, condition: &str) -> Labels<2> {
    [("pool", pool.into()), ("condition", condition.into())]
}
