//! Finds where each kind of a release is served, and watches the objects of it that we applied.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::api::ApiResource;
use mco_common::{ApiError, Change, Cluster, watch_labelled};
use mco_crds::names::label::FROM_RELEASE;
use mco_release::{Identity, Manifest};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// What the watches have seen since it was last taken: kinds, each with a name, or with none for all its objects.
#[derive(Default)]
pub(super) struct Changed(BTreeSet<(String, Option<String>)>);

impl Changed {
    pub(super) fn covers(&self, Identity { kind, name, .. }: &Identity) -> bool {
        [None, Some(name.clone())]
            .into_iter()
            .any(|name| self.0.contains(&(kind.clone(), name)))
    }
}

#[derive(Clone)]
pub(super) struct Served {
    pub(super) resource: ApiResource,
    pub(super) is_namespaced: bool,
}

/// Dropping it ends the watches.
pub(super) struct Kinds {
    cluster: Cluster,
    served: BTreeMap<(String, String), Served>,
    changed: watch::Sender<Changed>,
    watches: JoinSet<()>,
}

impl Kinds {
    pub(super) fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            served: BTreeMap::new(),
            changed: watch::Sender::default(),
            watches: JoinSet::new(),
        }
    }

    pub(super) fn changes(&self) -> watch::Receiver<Changed> {
        self.changed.subscribe()
    }

    pub(super) fn take_changed(&self) -> Changed {
        let mut taken = Changed::default();
        self.changed.send_if_modified(|changed| {
            taken = std::mem::take(changed);
            false
        });
        taken
    }

    /// `None` if the cluster does not have the manifest's kind in that version.
    pub(super) async fn find(&mut self, manifest: &Manifest) -> Result<Option<Served>, ApiError> {
        let Manifest {
            api_version,
            identity: Identity { kind, .. },
            ..
        } = manifest;
        let key = (api_version.clone(), kind.clone());
        if let Some(served) = self.served.get(&key) {
            return Ok(Some(served.clone()));
        }
        let Some((resource, is_namespaced)) = self.cluster.discover(api_version, kind).await?
        else {
            return Ok(None);
        };
        self.watch(resource.clone());
        Ok(Some(
            self.served
                .entry(key)
                .or_insert(Served {
                    resource,
                    is_namespaced,
                })
                .clone(),
        ))
    }

    fn watch(&mut self, resource: ApiResource) {
        let (changed, kind) = (self.changed.clone(), resource.kind.clone());
        self.watches.spawn(watch_labelled(
            self.cluster.client(),
            resource,
            FROM_RELEASE,
            move |change| {
                let name = match change {
                    Change::Lost | Change::Listed(_) => return,
                    Change::Synced => None,
                    Change::Applied(object) | Change::Deleted(object) => Some(object.name_any()),
                };
                changed.send_modify(|changed| changed.0.extend([(kind.clone(), name)]));
            },
        ));
    }
}
