//! The daemon's own Prometheus metrics.

use mco_crds::{DaemonState, MaintenanceReport};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::annotations::AnnotatedNode;
use crate::environment_file::read_os_release;
use crate::programs::Environment;
use crate::rootfs::Root;

/// Two labels, each a name and a value.
type Labels = [(&'static str, String); 2];

/// A gauge that carries its information in its labels. It has one series, whose value is 1.
type InfoGauge = Family<Labels, Gauge>;

/// A gauge that has no series while its value is unknown.
type OptionalGauge = Family<[(&'static str, String); 0], Gauge>;

#[derive(Clone, Default)]
pub(super) struct Metrics {
    state: InfoGauge,
    update_state: InfoGauge,
    host_os: InfoGauge,
    drift: Gauge,
    failed_reboots: Counter,
    undone_updates: Counter,
    reboot_required: Gauge,
    pending_updates: OptionalGauge,
    last_patched: OptionalGauge,
}

impl Metrics {
    pub(super) fn new(root: &Root) -> Self {
        let os_release = read_os_release(root);
        let os_labels = [
            ("os", os_release_label(&os_release, "ID")),
            ("version", os_release_label(&os_release, "VERSION_ID")),
        ];

        let metrics = Self::default();
        set_only_series(&metrics.host_os, &os_labels);
        metrics
    }

    pub(super) fn register(&self, registry: &mut Registry) {
        registry.register(
            "mcd_state",
            "1 for the node's state, with the kind of failure",
            self.state.clone(),
        );
        registry.register(
            "mcd_update_state",
            "1 for the desired config, with the kind of failure",
            self.update_state.clone(),
        );
        registry.register(
            "mcd_host_os_and_version",
            "1 for the host's OS",
            self.host_os.clone(),
        );
        registry.register(
            "mcd_config_drift",
            "1 while the host differs from its config",
            self.drift.clone(),
        );
        registry.register(
            "mcd_reboots_failed",
            "Reboots that systemd refused",
            self.failed_reboots.clone(),
        );
        registry.register(
            "mcd_updates_undone",
            "Updates that this process undid",
            self.undone_updates.clone(),
        );
        registry.register(
            "mcd_reboot_required",
            "1 while the host's OS asks for a reboot",
            self.reboot_required.clone(),
        );
        registry.register(
            "mcd_pending_updates",
            "Packages that patching would update",
            self.pending_updates.clone(),
        );
        registry.register(
            "mcd_last_patched_timestamp_seconds",
            "When the host last completed its turn in a round of patching",
            self.last_patched.clone(),
        );
    }

    /// Makes the gauges show what the Node's annotations say.
    pub(super) fn observe(&self, node: &AnnotatedNode) {
        let failure = failure_kind(node);
        let state_labels = [
            ("state", node.state_text().to_owned()),
            ("reason", failure.to_owned()),
        ];
        set_only_series(&self.state, &state_labels);

        let update_labels = [
            ("config", sanitize(&node.desired)),
            ("err", failure.to_owned()),
        ];
        set_only_series(&self.update_state, &update_labels);

        self.drift.set(node.has_drifted.into());
    }

    pub(super) fn observe_maintenance(&self, report: &MaintenanceReport) {
        self.reboot_required
            .set(report.required_reboot.is_some().into());

        let pending = report
            .pending
            .as_ref()
            .filter(|pending| pending.problem.is_none());
        let count = pending.and_then(|pending| i64::try_from(pending.count).ok());
        set_or_clear(&self.pending_updates, count);

        let patched = report
            .last_patch
            .as_ref()
            .map(|patch| patch.ended.as_second());
        set_or_clear(&self.last_patched, patched);
    }

    pub(super) fn count_failed_reboot(&self) {
        self.failed_reboots.inc();
    }

    pub(super) fn count_undone_update(&self) {
        self.undone_updates.inc();
    }
}

fn set_or_clear(gauge: &OptionalGauge, value: Option<i64>) {
    match value {
        Some(value) => {
            gauge.get_or_create(&[]).set(value);
        }
        None => gauge.clear(),
    }
}

fn set_only_series(gauge: &InfoGauge, labels: &Labels) {
    if gauge.get(labels).is_none() {
        gauge.clear();
        gauge.get_or_create(labels).set(1);
    }
}

/// A label's value for the node's failure. It is empty if the node has not failed.
fn failure_kind(node: &AnnotatedNode) -> &'static str {
    if node.has_drifted {
        return "Drift";
    }
    match node.state {
        Some(DaemonState::Degraded) => "UpdateFailed",
        Some(DaemonState::Unreconcilable) => "Unreconcilable",
        Some(DaemonState::Done | DaemonState::Working) | None => "",
    }
}

fn os_release_label(os_release: &Environment, name: &str) -> String {
    match os_release.get(name) {
        Some(value) => sanitize(value),
        None => "unknown".to_owned(),
    }
}

/// The metrics encoder does not escape a label's value, so what would need escaping is replaced.
fn sanitize(value: &str) -> String {
    value.replace(is_unsafe_in_label, "_")
}

fn is_unsafe_in_label(character: char) -> bool {
    !character.is_ascii_graphic() || character == '"' || character == '\\'
}
