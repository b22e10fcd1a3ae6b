//! The permissions that the operator checks before it starts this controller.

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use mco_common::RequiredAccess;
use mco_crds::names::{CLUSTER_VERSION, PULL_SECRET};
use mco_crds::{ClusterOperator, ClusterVersion};

/// The permissions that the controller itself needs. Applying a release also takes permissions for
/// the objects in that release.
pub fn needs(namespace: &str) -> Vec<RequiredAccess> {
    vec![
        RequiredAccess::of::<ClusterVersion>(&["list", "watch", "create", "patch"])
            .named(CLUSTER_VERSION),
        RequiredAccess::of::<ClusterVersion>(&["update"])
            .subresource("status")
            .named(CLUSTER_VERSION),
        RequiredAccess::of::<ClusterOperator>(&["list", "watch", "create"]),
        RequiredAccess::status_of::<ClusterOperator>(),
        RequiredAccess::of::<ConfigMap>(&["list", "watch"]).within(namespace),
        RequiredAccess::of::<Secret>(&["get"])
            .within(namespace)
            .named(PULL_SECRET),
        RequiredAccess::events(),
    ]
}
