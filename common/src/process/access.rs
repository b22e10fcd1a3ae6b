//! Describes the access to the API server that a program needs, and checks that it is granted.

use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use k8s_openapi::api::core::v1::Event;
use kube::api::PostParams;
use kube::{Api, Resource};

use super::retry::patiently;
use crate::api::cluster::{Cluster, WRITE_DEADLINE};
use crate::api::error::ApiError;
use crate::api::events::EVENT_NAMESPACE;

/// A resource that a program uses, and the RBAC verbs that it needs on it.
#[derive(Clone, Debug)]
pub struct RequiredAccess {
    pub(super) api_version: String,
    pub(super) plural: String,
    /// The resource without whose CRD the access is not needed, if there is one.
    pub(super) needed_with: Option<String>,
    group: String,
    subresource: Option<String>,
    namespace: Option<String>,
    object_name: Option<String>,
    verbs: &'static [&'static str],
}

impl RequiredAccess {
    /// Requires these verbs on all objects of kind `K`.
    pub fn of<K: Resource<DynamicType = ()>>(verbs: &'static [&'static str]) -> Self {
        Self {
            api_version: K::api_version(&()).into(),
            plural: K::plural(&()).into(),
            needed_with: None,
            group: K::group(&()).into(),
            subresource: None,
            namespace: None,
            object_name: None,
            verbs,
        }
    }

    /// Requires the permission to patch the status of objects of kind `K`.
    pub fn status_of<K: Resource<DynamicType = ()>>() -> Self {
        Self::of::<K>(&["patch"]).subresource("status")
    }

    /// Requires the permission that [`Cluster::publish`] needs.
    pub fn events() -> Self {
        Self::of::<Event>(&["create"]).within(EVENT_NAMESPACE)
    }

    /// Requires the verbs on a subresource, such as `eviction`, instead of on the resource.
    pub fn subresource(mut self, name: &str) -> Self {
        self.subresource = Some(name.into());
        self
    }

    /// Requires the verbs only if the resource's CRD is installed, which it need not be.
    pub fn optional(mut self) -> Self {
        self.needed_with = Some(self.resource_name());
        self
    }

    /// Requires the verbs only if the CRD of `K` is installed. The program must also list some
    /// [optional](Self::optional) access to `K` itself.
    pub fn only_with<K: Resource<DynamicType = ()>>(mut self) -> Self {
        self.needed_with = Some(Self::of::<K>(&[]).resource_name());
        self
    }

    /// Requires the verbs only in this namespace.
    pub fn within(mut self, namespace: &str) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// Requires the verbs only on the object of this name.
    pub fn named(mut self, name: &str) -> Self {
        self.object_name = Some(name.into());
        self
    }

    /// The resource as kubectl names it, such as `nodes` or `leases.coordination.k8s.io`.
    pub(super) fn resource_name(&self) -> String {
        if self.group.is_empty() {
            return self.plural.clone();
        }
        format!("{}.{}", self.plural, self.group)
    }

    /// Describes the verbs that this account lacks, such as `list,watch pods in default`.
    ///
    /// Returns `None` if it has them all.
    pub(super) async fn describe_denied(
        &self,
        cluster: &Cluster,
    ) -> Result<Option<String>, ApiError> {
        let mut denied_verbs = Vec::new();
        for verb in self.verbs {
            if !patiently(async || self.is_allowed(cluster, verb).await).await? {
                denied_verbs.push(*verb);
            }
        }
        if denied_verbs.is_empty() {
            return Ok(None);
        }

        let mut description = format!("{} {}", denied_verbs.join(","), self.resource_name());
        if let Some(subresource) = &self.subresource {
            description.push_str(&format!("/{subresource}"));
        }
        if let Some(namespace) = &self.namespace {
            description.push_str(&format!(" in {namespace}"));
        }
        Ok(Some(description))
    }

    async fn is_allowed(&self, cluster: &Cluster, verb: &str) -> Result<bool, ApiError> {
        let review = SelfSubjectAccessReview {
            spec: SelfSubjectAccessReviewSpec {
                resource_attributes: Some(self.attributes(verb)),
                ..SelfSubjectAccessReviewSpec::default()
            },
            ..SelfSubjectAccessReview::default()
        };

        let reviews = Api::all(cluster.client());
        let params = PostParams::default();
        // A review is created like any object, so it may have to wait for an admission webhook.
        let request = reviews.create(&params, &review);
        let answer = Cluster::call_within(WRITE_DEADLINE, "check permissions", request).await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }

    fn attributes(&self, verb: &str) -> ResourceAttributes {
        // RBAC cannot limit `create` to a name.
        let name = if verb == "create" {
            None
        } else {
            self.object_name.clone()
        };
        ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(self.group.clone()),
            resource: Some(self.plural.clone()),
            subresource: self.subresource.clone(),
            namespace: self.namespace.clone(),
            name,
            ..ResourceAttributes::default()
        }
    }
}
