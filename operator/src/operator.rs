//! The running operator: the permissions that it needs, and the loops that it starts.

use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use mco_common::{Component, Context, RequiredAccess};
use mco_crds::{ClusterOperator, ControllerConfig, MachineConfigPool, names};

use crate::pool::Pool;
use crate::release::Release;
use crate::{report, sync};

/// The settings of `machine-config-operator start`.
pub(crate) struct Operator {
    pub(crate) release: Release,
    pub(crate) namespace: String,
    /// How long a built-in pool must be missing before it is created again.
    pub(crate) settle: Duration,
    /// Present only with `--manage-cluster-version`.
    pub(crate) cluster_version: Option<mco_cluster_version::Settings>,
}

impl Component for Operator {
    const NAME: &'static str = "machine-config-operator";

    fn needs(&self) -> Vec<RequiredAccess> {
        let mut needs = vec![
            RequiredAccess::of::<ControllerConfig>(&["list", "watch", "create", "update"])
                .named(names::CONTROLLER_CONFIG),
            RequiredAccess::of::<MachineConfigPool>(&["list", "watch", "create"]),
            RequiredAccess::of::<ClusterOperator>(&["list", "watch", "create"])
                .named(names::CLUSTER_OPERATOR),
            RequiredAccess::status_of::<ClusterOperator>().named(names::CLUSTER_OPERATOR),
            RequiredAccess::of::<ConfigMap>(&["list", "watch"])
                .within(&self.namespace)
                .named(names::OS_IMAGE_CONFIG_MAP),
        ];
        if self.cluster_version.is_some() {
            needs.extend(mco_cluster_version::needs(&self.namespace));
        }
        needs
    }

    /// The sync and the report are separate loops, so that the ClusterOperator keeps following the
    /// pools while the sync waits for a write or retries one.
    fn start(&self, context: &mut Context) {
        let client = context.cluster().client();
        // Both loops read this cache of all the pools.
        let pools = context.store(Api::all(client), None, Pool::new);

        let sync_state = sync::start(context, &self.release, &self.namespace, &pools, self.settle);
        let upgradeable = report::start(context, &self.release, &self.namespace, pools, sync_state);
        if let Some(settings) = &self.cluster_version {
            mco_cluster_version::start(context, settings, &self.namespace, upgradeable);
        }
    }
}
