//! Asks the API server whether it serves a kind, and under which resource name.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIResource, APIResourceList};
use kube::api::ApiResource;
use kube::core::GroupVersionKind;

use super::cluster::Cluster;
use super::error::ApiError;

/// A kind that the API server serves.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DiscoveredKind {
    /// The kind's group, version and plural name.
    pub resource: ApiResource,
    /// Whether objects of the kind live in namespaces.
    pub namespaced: bool,
}

impl Cluster {
    /// Looks up a kind. Returns `None` if the cluster does not serve it in that API version.
    pub async fn discover_kind(
        &self,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<DiscoveredKind>, ApiError> {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));

        let client = self.client();
        let action = format!("list the kinds in {api_version}");
        let reply = if group.is_empty() {
            Self::call(&action, client.list_core_api_resources(api_version)).await
        } else {
            Self::call(&action, client.list_api_group_resources(api_version)).await
        };

        for served in served_resources(reply)? {
            // A subresource such as `pods/status` has the same kind as its parent.
            let is_subresource = served.name.contains('/');
            if served.kind == kind && !is_subresource {
                let full_kind = GroupVersionKind::gvk(group, version, kind);
                return Ok(Some(DiscoveredKind {
                    resource: ApiResource::from_gvk_with_plural(&full_kind, &served.name),
                    namespaced: served.namespaced,
                }));
            }
        }
        Ok(None)
    }
}

/// The resources in a reply to a discovery request. An unknown API version has no resources.
pub(crate) fn served_resources(
    reply: Result<APIResourceList, ApiError>,
) -> Result<Vec<APIResource>, ApiError> {
    match reply {
        Ok(list) => Ok(list.resources),
        Err(ApiError::Refused { code: 404, .. }) => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}
