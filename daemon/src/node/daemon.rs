//! The daemon as a long-running process: the access that it needs, its metrics and its one loop.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::Api;
use mco_common::{Component, Context, RequiredAccess, ServerAddress, Triggers};
use mco_crds::{MachineConfig, MachineConfigNode, MachineConfiguration, names};
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use super::annotations::AnnotatedNode;
use super::api_address::find_kubelets_address;
use super::drift::{DriftChecker, OnDrift};
use super::file_watcher::FileWatcher;
use super::host_worker::HostWorker;
use super::live_watcher::poll_live_items;
use super::maintenance::MaintenanceTracker;
use super::metrics::Metrics;
use super::reconciler::NodeReconciler;
use super::reporter::Reporter;
use super::update::Updater;
use crate::host::Host;

/// The settings from the command line.
pub(crate) struct Options {
    pub(crate) node_name: String,
    pub(crate) undo_after: Duration,
    pub(crate) repair_drift: bool,
}

pub(crate) struct Daemon {
    host: Arc<Host>,
    options: Options,
    metrics: Metrics,
}

impl Daemon {
    pub(crate) fn new(host: Host, options: Options) -> Self {
        let metrics = Metrics::new(host.root());
        Self {
            host: Arc::new(host),
            options,
            metrics,
        }
    }
}

impl Component for Daemon {
    const NAME: &'static str = "machine-config-daemon";
    const ELECTS: bool = false;

    fn needs(&self) -> Vec<RequiredAccess> {
        let node = &self.options.node_name;
        vec![
            RequiredAccess::of::<Node>(&["list", "watch", "patch"]).named(node),
            RequiredAccess::of::<MachineConfig>(&["get"]),
            RequiredAccess::of::<MachineConfiguration>(&["get"])
                .named(names::MACHINE_CONFIGURATION),
            RequiredAccess::of::<MachineConfigNode>(&["get", "create", "patch"]).named(node),
            RequiredAccess::status_of::<MachineConfigNode>().named(node),
            RequiredAccess::events(),
        ]
    }

    fn direct_address(&self) -> Option<ServerAddress> {
        find_kubelets_address(self.host.root())
    }

    fn register(&self, registry: &mut Registry) {
        self.metrics.register(registry);
    }

    fn start(&self, context: &mut Context) {
        if !self.host.root().is_privileged() {
            tracing::warn!("not running as root, so files do not get their owners");
        }

        let node_name = &self.options.node_name;
        let cluster = context.cluster().clone();
        let api = Api::all(cluster.client());
        let nodes = context.store(api, Some(node_name), AnnotatedNode::from_raw);
        let file_watcher = FileWatcher::new();
        let live_drift = watch::Sender::default();
        let host = HostWorker::new(self.host.clone());
        let maintenance = MaintenanceTracker::new(host.clone());
        let triggers = Triggers::default()
            .on(nodes.changes())
            .on(file_watcher.changes())
            .on(live_drift.subscribe())
            .on(maintenance.new_signs())
            .on(maintenance.new_answers());

        let reporter = Reporter::new(cluster, nodes, node_name, self.metrics.clone());
        let reporter = Arc::new(reporter);
        let on_drift = if self.options.repair_drift {
            OnDrift::Repair
        } else {
            OnDrift::Report
        };
        let drift = DriftChecker::new(host.clone(), reporter.clone(), file_watcher, on_drift);
        let poll = poll_live_items(host.clone(), drift.has_live_items(), live_drift);
        let tracking = maintenance.clone().run();
        let stop = context.stop();
        context.spawn(async move {
            stop.run_until_cancelled(async { tokio::join!(poll, tracking) })
                .await;
        });
        let updater = Updater::new(host.clone(), reporter.clone(), self.options.undo_after);

        let reconciler = NodeReconciler::new(host, reporter, maintenance, drift, updater);
        context.reconcile(reconciler, triggers);
    }
}
