//! The running controller: the permissions that it needs, and the loops that it starts as leader.

use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod, Secret};
use mco_common::{Component, Context, RequiredAccess};
use mco_crds::names::{CONTROLLER_CONFIG, MACHINE_CONFIGURATION};
use mco_crds::{
    ContainerRuntimeConfig, ControllerConfig, KubeletConfig, MachineConfig, MachineConfigPool,
    MachineConfiguration, NodeConfig, RolloutPolicy,
};
use prometheus_client::registry::Registry;

use crate::configs::GeneratedConfigFlags;
use crate::metrics::Metrics;
use crate::observe::{Caches, RolloutSettings};
use crate::{backups, configs, drain, health_gates, key_requests, rollout, status};

pub(crate) struct Controller {
    /// The build version, which the version gate compares with the operator's.
    pub(crate) version: String,
    /// The namespace of the controller's own pods, and of the records' backups.
    pub(crate) namespace: String,
    pub(crate) rollout_settings: RolloutSettings,
    pub(crate) generated_config_flags: GeneratedConfigFlags,
    pub(crate) metrics: Metrics,
}

impl Component for Controller {
    const NAME: &'static str = "machine-config-controller";

    fn needs(&self) -> Vec<RequiredAccess> {
        vec![
            RequiredAccess::of::<ControllerConfig>(&["list", "watch"]).named(CONTROLLER_CONFIG),
            RequiredAccess::status_of::<ControllerConfig>().named(CONTROLLER_CONFIG),
            RequiredAccess::of::<MachineConfig>(&[
                "list", "watch", "create", "update", "patch", "delete",
            ]),
            RequiredAccess::of::<KubeletConfig>(&["list", "watch"]),
            RequiredAccess::status_of::<KubeletConfig>(),
            RequiredAccess::of::<ContainerRuntimeConfig>(&["list", "watch"]),
            RequiredAccess::status_of::<ContainerRuntimeConfig>(),
            RequiredAccess::of::<MachineConfigPool>(&["list", "watch", "patch"]),
            RequiredAccess::status_of::<MachineConfigPool>(),
            RequiredAccess::of::<Node>(&["list", "watch", "patch"]),
            RequiredAccess::of::<MachineConfiguration>(&["list", "watch"])
                .named(MACHINE_CONFIGURATION),
            RequiredAccess::of::<Pod>(&["list", "watch"]),
            RequiredAccess::of::<Pod>(&["create"]).subresource("eviction"),
            RequiredAccess::of::<RolloutPolicy>(&["list", "watch"]).optional(),
            RequiredAccess::of::<RolloutPolicy>(&["update"])
                .subresource("status")
                .optional(),
            RequiredAccess::of::<ConfigMap>(&["list", "watch", "create", "update", "delete"])
                .within(&self.namespace),
            RequiredAccess::of::<NodeConfig>(&["list", "watch"]).optional(),
            RequiredAccess::status_of::<NodeConfig>().optional(),
            RequiredAccess::of::<Secret>(&["list", "watch", "create", "delete"])
                .within(&self.namespace)
                .only_with::<NodeConfig>(),
            RequiredAccess::events(),
        ]
    }

    fn register(&self, registry: &mut Registry) {
        self.metrics.register(registry);
    }

    fn start(&self, context: &mut Context) {
        let caches = Caches::open(context, &self.namespace, &self.rollout_settings);
        let metrics = &self.metrics;
        let controller_pods = drain::ControllerPods {
            namespace: self.namespace.clone(),
            program: Self::NAME,
        };

        configs::start(
            context,
            &caches,
            &self.version,
            &self.generated_config_flags,
            metrics,
        );
        let record_errors = rollout::start(context, &caches);
        backups::start(context, &caches);
        key_requests::start(context, &caches);
        let drain_reports = drain::start(context, &caches, controller_pods, metrics);
        health_gates::start(context, &caches, &self.namespace);
        status::start(context, &caches, record_errors, drain_reports, metrics);
    }
}
