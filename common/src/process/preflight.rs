//! Finds at start-up what would otherwise fail again and again: no server, no CRD, no permission, a rival.

use std::collections::BTreeSet;

use anyhow::bail;
use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::Event;
use kube::{Api, Client, Resource};

use crate::{ApiError, Cluster};

const UPSTREAM_NAMESPACE: &str = "openshift-machine-config-operator";
const UPSTREAM_DEPLOYMENTS: [&str; 2] = ["machine-config-operator", "machine-config-controller"];

/// A resource that a process uses, and how.
#[derive(Clone, Debug)]
pub struct Need {
    api_version: String,
    verbs: &'static [&'static str],
    attributes: ResourceAttributes,
    is_optional: bool,
}

impl Need {
    /// These verbs on all objects of kind `K`.
    pub fn of<K: Resource<DynamicType = ()>>(verbs: &'static [&'static str]) -> Self {
        let attributes = ResourceAttributes {
            group: Some(K::group(&()).into()),
            resource: Some(K::plural(&()).into()),
            ..ResourceAttributes::default()
        };
        Self {
            api_version: K::api_version(&()).into(),
            verbs,
            attributes,
            is_optional: false,
        }
    }

    /// Patching the status of objects of kind `K`.
    pub fn status_of<K: Resource<DynamicType = ()>>() -> Self {
        Self::of::<K>(&["patch"]).subresource("status")
    }

    /// On this subresource, such as `eviction`.
    pub fn subresource(mut self, name: &str) -> Self {
        self.attributes.subresource = Some(name.into());
        self
    }

    /// [`Cluster::publish`].
    pub fn events() -> Self {
        Self::of::<Event>(&["create"]).within(crate::api::events::NAMESPACE)
    }

    /// Only if its CRD is installed.
    pub fn optional(self) -> Self {
        Self {
            is_optional: true,
            ..self
        }
    }

    /// Only in this namespace.
    pub fn within(mut self, namespace: &str) -> Self {
        self.attributes.namespace = Some(namespace.into());
        self
    }

    /// Only the object of this name.
    pub fn named(mut self, name: &str) -> Self {
        self.attributes.name = Some(name.into());
        self
    }

    fn resource(&self) -> String {
        let ResourceAttributes {
            resource, group, ..
        } = &self.attributes;
        [resource, group]
            .into_iter()
            .flatten()
            .filter(|part| !part.is_empty())
            .cloned()
            .collect::<Vec<_>>()
            .join(".")
    }

    /// The verbs that are not allowed, as a phrase.
    async fn denied(&self, client: &Client) -> Result<Option<String>, ApiError> {
        let mut denied = Vec::new();
        for verb in self.verbs {
            let mut attributes = ResourceAttributes {
                verb: Some((*verb).into()),
                ..self.attributes.clone()
            };
            // RBAC cannot limit `create` by name.
            attributes.name.take_if(|_| *verb == "create");
            let spec = SelfSubjectAccessReviewSpec {
                resource_attributes: Some(attributes),
                ..Default::default()
            };
            let review = SelfSubjectAccessReview {
                spec,
                ..Default::default()
            };
            let answer = Cluster::call(
                "check permissions",
                Api::all(client.clone()).create(&Default::default(), &review),
            )
            .await?;
            if !answer.status.is_some_and(|status| status.allowed) {
                denied.push(*verb);
            }
        }
        let subresource = self
            .attributes
            .subresource
            .as_ref()
            .map(|name| format!("/{name}"))
            .unwrap_or_default();
        let namespace = self
            .attributes
            .namespace
            .as_ref()
            .map(|name| format!(" in {name}"))
            .unwrap_or_default();
        Ok((!denied.is_empty()).then(|| {
            format!(
                "{} {}{subresource}{namespace}",
                denied.join(","),
                self.resource()
            )
        }))
    }
}

pub(super) async fn check(
    client: &Client,
    address: &str,
    mut needs: Vec<Need>,
) -> anyhow::Result<()> {
    Cluster::call(
        &format!("use the API server at {address}"),
        client.list_core_api_versions(),
    )
    .await?;

    needs.extend(UPSTREAM_DEPLOYMENTS.map(|name| {
        Need::of::<Deployment>(&["get"])
            .within(UPSTREAM_NAMESPACE)
            .named(name)
    }));
    let mut missing = missing_resources(client, &needs).await?;
    needs.retain(|need| !need.is_optional || !missing.contains(&need.resource()));
    missing.retain(|resource| needs.iter().any(|need| need.resource() == *resource));
    let denied: BTreeSet<_> = try_join_all(needs.iter().map(|need| need.denied(client)))
        .await?
        .into_iter()
        .flatten()
        .collect();
    if !denied.is_empty() {
        bail!(
            "this account lacks permissions; grant it: {}",
            Vec::from_iter(denied).join("; ")
        );
    }
    refuse_upstream(client).await?;

    if !missing.is_empty() {
        bail!(
            "the cluster lacks the CRDs {}; install them with: machine-config-operator crds | kubectl apply --server-side -f -",
            Vec::from_iter(missing).join(", ")
        );
    }
    Ok(())
}

async fn refuse_upstream(client: &Client) -> anyhow::Result<()> {
    let deployments = Api::<Deployment>::namespaced(client.clone(), UPSTREAM_NAMESPACE);
    for name in UPSTREAM_DEPLOYMENTS {
        let found = Cluster::call(
            "look for OpenShift's machine-config-operator",
            deployments.get_opt(name),
        )
        .await?;
        let replicas = found.map(|found| {
            (
                found.spec.and_then(|spec| spec.replicas),
                found.status.and_then(|status| status.replicas),
            )
        });
        if replicas.is_some_and(|(wanted, running)| wanted != Some(0) || running.unwrap_or(0) > 0) {
            bail!(
                "OpenShift's machine-config-operator runs in this cluster (Deployment {UPSTREAM_NAMESPACE}/{name}), and the \
                 two would fight over the nodes; use another cluster"
            );
        }
    }
    Ok(())
}

async fn missing_resources(client: &Client, needs: &[Need]) -> Result<BTreeSet<String>, ApiError> {
    let mut missing = BTreeSet::new();
    let groups: BTreeSet<_> = needs
        .iter()
        .map(|need| &need.api_version)
        .filter(|version| version.contains('/'))
        .collect();
    for api_version in groups {
        let served = match Cluster::call(
            "list the cluster's resources",
            client.list_api_group_resources(api_version),
        )
        .await
        {
            Err(ApiError::Refused { code: 404, .. }) => Vec::new(),
            served => served?.resources,
        };
        let is_served = |need: &Need| {
            served
                .iter()
                .any(|resource| Some(&resource.name) == need.attributes.resource.as_ref())
        };
        missing.extend(
            needs
                .iter()
                .filter(|need| need.api_version == *api_version && !is_served(need))
                .map(Need::resource),
        );
    }
    Ok(missing)
}
