//! The place where the API server serves the objects of one kind.

use kube::Resource;
use kube::api::{ApiResource, DynamicObject};
use kube::core::Request;

/// The URL path of the objects of one kind, in one namespace if the kind is namespaced.
#[derive(Clone, Debug)]
pub struct Endpoint {
    kind: String,
    path: String,
}

impl Endpoint {
    /// The endpoint of the kind `K`.
    pub fn of<K: Resource<DynamicType = ()>>(namespace: Option<&str>) -> Self {
        Self {
            kind: K::kind(&()).into(),
            path: K::url_path(&(), namespace),
        }
    }

    /// The endpoint of a kind that was found by discovery.
    pub fn discovered(resource: &ApiResource, namespace: Option<&str>) -> Self {
        Self {
            kind: resource.kind.clone(),
            path: DynamicObject::url_path(resource, namespace),
        }
    }

    /// A builder for requests to this endpoint.
    pub(super) fn request(&self) -> Request {
        Request::new(&self.path)
    }

    /// Describes a request for an error message, such as `update Node worker-1`.
    pub(super) fn describe(&self, verb: &str, name: &str) -> String {
        format!("{verb} {} {name}", self.kind)
    }
}
