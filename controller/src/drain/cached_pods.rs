//! Lists a node's pods from the API server's cache, and reads the version that the cache must reach.
//!
//! An API server on an older etcd answers a consistent list of one node's pods by reading every pod
//! in the cluster. Its cache has an index by node, but may be out of date by any amount. So a drain
//! first asks for the pods' *present version*, which is a consistent read of a single key. A view
//! that has reached that version lacks no pod that was bound before the cordon.

use kube::Api;
use kube::api::ListParams;
use mco_common::Cluster;

use super::context::DrainContext;
use crate::observe::NodePod;

/// Asks the API server for whatever version its cache has.
const ANY_VERSION: &str = "0";

/// A resource version of pods. These can be compared with each other, but not with the version of
/// a Node, which may be stored in another etcd.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct PodVersion(u64);

impl PodVersion {
    /// Returns `None` unless the text is a number that names one version.
    pub(super) fn parse(text: &str) -> Option<Self> {
        if text == ANY_VERSION {
            return None;
        }
        text.parse().ok().map(Self)
    }

    pub(super) fn to_text(self) -> String {
        self.0.to_string()
    }
}

/// A node's pods as the API server's cache has them.
pub(super) struct CachedPods {
    pub(super) pods: Vec<NodePod>,
    pub(super) version: PodVersion,
}

/// A consistent list carries the newest version, whatever it selects. This one selects a single
/// name in one namespace, which may be any, so it costs the API server no more than a `get`.
pub(super) async fn read_present_version(context: &DrainContext) -> Option<PodVersion> {
    let api = Api::namespaced(context.cluster.client(), &context.controller_pods.namespace);
    let one_name = ListParams::default().fields("metadata.name=none");
    let (_, version) = list(context, &api, &one_name).await?;
    Some(version)
}

pub(super) async fn list_from_cache(context: &DrainContext, node: &str) -> Option<CachedPods> {
    let api = Api::all(context.cluster.client());
    let params = ListParams::default()
        .fields(&NodePod::selector_for(node))
        .at(ANY_VERSION);
    let (pods, version) = list(context, &api, &params).await?;
    Some(CachedPods { pods, version })
}

/// A drain can do without these lists, so a failure only gives `None`.
async fn list(
    context: &DrainContext,
    api: &Api<NodePod>,
    params: &ListParams,
) -> Option<(Vec<NodePod>, PodVersion)> {
    let _permit = context.list_permits.acquire().await;
    match Cluster::call("list pods", api.list(params)).await {
        Ok(list) => {
            let version = PodVersion::parse(&list.metadata.resource_version?)?;
            Some((list.items, version))
        }
        Err(error) => {
            // If the cause lasts, the drain's watch will warn of it.
            tracing::debug!("{error}");
            None
        }
    }
}
