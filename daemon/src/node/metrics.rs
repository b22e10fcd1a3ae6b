//! The daemon's own metrics. Each family has one series at a time.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::annotations::{Node, State};
use crate::disk::Root;

type Labelled = Family<[(&'static str, String); 2], Gauge>;

#[derive(Clone, Default)]
pub(crate) struct Metrics {
    state: Labelled,
    update: Labelled,
    os: Labelled,
    drift: Gauge,
    pub(super) failed_reboots: Counter,
    pub(super) undone: Counter,
}

impl Metrics {
    pub(crate) fn new(root: &Root) -> Self {
        let release = ["/etc/os-release", "/usr/lib/os-release"]
            .into_iter()
            .find_map(|path| root.read(path).ok()?);
        let field = |key| {
            let value = release
                .iter()
                .flat_map(|text| text.lines())
                .find_map(|line| line.strip_prefix(key));
            label(value.unwrap_or("unknown").trim_matches(['"', '\'']))
        };
        let metrics = Self::default();
        metrics
            .os
            .get_or_create(&[("os", field("ID=")), ("version", field("VERSION_ID="))])
            .set(1);
        metrics
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register(
            "mcd_state",
            "1 for the node's state, with the kind of failure",
            self.state.clone(),
        );
        registry.register(
            "mcd_update_state",
            "1 for the desired config, with the kind of failure",
            self.update.clone(),
        );
        registry.register(
            "mcd_host_os_and_version",
            "1 for the host's OS",
            self.os.clone(),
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
            self.undone.clone(),
        );
    }

    pub(super) fn set(&self, node: &Node) {
        let failure = match node.state {
            _ if node.drifted => "Drift",
            Some(State::Degraded) => "UpdateFailed",
            Some(State::Unreconcilable) => "Unreconcilable",
            _ => "",
        };
        let state = node.state.map_or("", State::as_str);
        for (family, labels) in [
            (
                &self.state,
                [("state", state.into()), ("reason", failure.into())],
            ),
            (
                &self.update,
                [("config", label(&node.desired)), ("err", failure.into())],
            ),
        ] {
            if family.get(&labels).is_none() {
                family.clear();
                family.get_or_create(&labels).set(1);
            }
        }
        self.drift.set(node.drifted.into());
    }
}

/// The encoder does not escape a label's value.
fn label(text: &str) -> String {
    text.replace(
        |c: char| !c.is_ascii_graphic() || c == '"' || c == '\\',
        "_",
    )
}
