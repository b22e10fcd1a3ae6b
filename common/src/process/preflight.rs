//! The checks at start-up.
//!
//! A missing permission or a missing CRD would make every reconcile fail. It is more helpful to
//! exit at once, with one message that says what to do. An API server that is busy or out of reach
//! may soon be back, so each request is tried for a while.

use std::collections::BTreeSet;

use anyhow::bail;
use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::Deployment;
use kube::Api;

use super::access::RequiredAccess;
use super::retry::patiently;
use crate::api::cluster::Cluster;
use crate::api::discovery::served_resources;
use crate::api::error::ApiError;

/// Where upstream, which is OpenShift's own machine-config-operator, runs.
const UPSTREAM_NAMESPACE: &str = "openshift-machine-config-operator";
const UPSTREAM_DEPLOYMENTS: [&str; 2] = ["machine-config-operator", "machine-config-controller"];

/// Fails unless a program that needs the `required` access can work in this cluster.
pub(super) async fn check(
    cluster: &Cluster,
    mut required: Vec<RequiredAccess>,
) -> anyhow::Result<()> {
    check_connection(cluster).await?;

    for name in UPSTREAM_DEPLOYMENTS {
        let get_deployment = RequiredAccess::of::<Deployment>(&["get"]);
        required.push(get_deployment.within(UPSTREAM_NAMESPACE).named(name));
    }

    // An optional resource whose CRD is not installed needs no further checks.
    let unserved = find_unserved_resources(cluster, &required).await?;
    required.retain(|access| {
        let needed_with = access.needed_with.as_ref();
        !needed_with.is_some_and(|resource| unserved.contains(resource))
    });

    check_permissions(cluster, &required).await?;
    // Upstream is ruled out first, because the advice to install our CRDs is wrong where it runs.
    check_upstream_is_not_running(cluster).await?;
    check_crds(&required, &unserved)
}

async fn check_connection(cluster: &Cluster) -> Result<(), ApiError> {
    let action = format!("use the API server at {}", cluster.address());
    let client = cluster.client();
    patiently(async || Cluster::call(&action, client.list_core_api_versions()).await).await?;
    Ok(())
}

/// The names of the required resources that the API server does not serve.
async fn find_unserved_resources(
    cluster: &Cluster,
    required: &[RequiredAccess],
) -> Result<BTreeSet<String>, ApiError> {
    let mut api_versions = BTreeSet::new();
    for access in required {
        // The core group, whose API version has no slash, is always served.
        if access.api_version.contains('/') {
            api_versions.insert(access.api_version.as_str());
        }
    }

    let client = cluster.client();
    let mut unserved = BTreeSet::new();
    for api_version in api_versions {
        let reply = patiently(async || {
            let request = client.list_api_group_resources(api_version);
            Cluster::call("list the cluster's resources", request).await
        })
        .await;
        let served = served_resources(reply)?;

        for access in required {
            let is_served = served.iter().any(|resource| resource.name == access.plural);
            if access.api_version == api_version && !is_served {
                unserved.insert(access.resource_name());
            }
        }
    }
    Ok(unserved)
}

async fn check_permissions(cluster: &Cluster, required: &[RequiredAccess]) -> anyhow::Result<()> {
    let reviews = required
        .iter()
        .map(|access| access.describe_denied(cluster));
    let mut denied = BTreeSet::new();
    for review in try_join_all(reviews).await? {
        let Some(description) = review else {
            continue;
        };
        denied.insert(description);
    }

    if !denied.is_empty() {
        let permissions = Vec::from_iter(denied).join("; ");
        bail!("this account lacks permissions; grant it: {permissions}");
    }
    Ok(())
}

async fn check_upstream_is_not_running(cluster: &Cluster) -> anyhow::Result<()> {
    let deployments = Api::<Deployment>::namespaced(cluster.client(), UPSTREAM_NAMESPACE);
    for name in UPSTREAM_DEPLOYMENTS {
        let action = "look for OpenShift's machine-config-operator";
        let get_deployment = async || Cluster::call(action, deployments.get_opt(name)).await;
        let Some(deployment) = patiently(get_deployment).await? else {
            continue;
        };
        if !is_scaled_to_zero(&deployment) {
            bail!(
                "OpenShift's machine-config-operator runs in this cluster (Deployment \
                 {UPSTREAM_NAMESPACE}/{name}), and the two would fight over the nodes; use another \
                 cluster"
            );
        }
    }
    Ok(())
}

/// Whether a Deployment asks for no pods, and has none left.
fn is_scaled_to_zero(deployment: &Deployment) -> bool {
    let wants_no_pods = match &deployment.spec {
        Some(spec) => spec.replicas == Some(0),
        None => false,
    };
    let has_pods = match &deployment.status {
        Some(status) => status.replicas.unwrap_or(0) > 0,
        None => false,
    };
    wants_no_pods && !has_pods
}

fn check_crds(required: &[RequiredAccess], unserved: &BTreeSet<String>) -> anyhow::Result<()> {
    let mut missing = Vec::new();
    for resource in unserved {
        // `unserved` also names optional resources, which have been taken out of `required`.
        let is_required = required
            .iter()
            .any(|access| access.resource_name() == *resource);
        if is_required {
            missing.push(resource.as_str());
        }
    }

    if !missing.is_empty() {
        bail!(
            "the cluster lacks the CRDs {}; install them with: machine-config-operator crds | \
             kubectl apply --server-side -f -",
            missing.join(", ")
        );
    }
    Ok(())
}
