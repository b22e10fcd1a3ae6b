//! Discovers where the cluster serves each kind in a release, and watches the objects of those
//! kinds that a release has applied.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kube::ResourceExt;
use kube::api::{ApiResource, TypeMeta};
use mco_common::{ApiError, Change, Cluster, DiscoveredKind, watch_labelled};
use mco_crds::names::label::FROM_RELEASE;
use mco_release::{Identity, Manifest};
use tokio::sync::watch;
use tokio::task::JoinSet;

/// The kinds that have been discovered, each with a watch. Dropping this ends the watches.
pub(super) struct Kinds {
    cluster: Cluster,
    served: HashMap<TypeMeta, DiscoveredKind>,
    changed: watch::Sender<ChangedObjects>,
    watches: JoinSet<()>,
}

impl Kinds {
    pub(super) fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            served: HashMap::new(),
            changed: watch::Sender::default(),
            watches: JoinSet::new(),
        }
    }

    pub(super) fn changes(&self) -> watch::Receiver<ChangedObjects> {
        self.changed.subscribe()
    }

    /// Returns what the watches have seen since the last call.
    pub(super) fn take_changed(&self) -> ChangedObjects {
        let mut taken = ChangedObjects::default();
        self.changed.send_if_modified(|changed| {
            taken = std::mem::take(changed);
            // Emptying the set must not wake the task for another pass.
            false
        });
        taken
    }

    /// Finds a manifest's kind, and starts a watch if the kind is new. Returns `None` if the
    /// cluster does not serve the kind in the manifest's API version.
    pub(super) async fn discover(
        &mut self,
        manifest: &Manifest,
    ) -> Result<Option<DiscoveredKind>, ApiError> {
        let key = TypeMeta {
            api_version: manifest.api_version.clone(),
            kind: manifest.identity.kind.clone(),
        };
        if let Some(served) = self.served.get(&key) {
            return Ok(Some(served.clone()));
        }

        let discovered = self.cluster.discover_kind(&key.api_version, &key.kind);
        let Some(served) = discovered.await? else {
            return Ok(None);
        };
        self.watch(served.resource.clone());
        self.served.insert(key, served.clone());
        Ok(Some(served))
    }

    fn watch(&mut self, resource: ApiResource) {
        let client = self.cluster.client();
        let changed = self.changed.clone();
        let kind = resource.kind.clone();
        let watch = watch_labelled(client, resource, FROM_RELEASE, move |change| match change {
            Change::Lost | Change::Listed(_) => {}
            // The watch has listed its objects afresh, and may have missed changes before that.
            Change::Synced => changed.send_modify(|changed| changed.add_kind(&kind)),
            Change::Applied(object) | Change::Deleted(object) => {
                changed.send_modify(|changed| changed.add_object(&kind, object.name_any()));
            }
        });
        self.watches.spawn(watch);
    }
}

/// The objects that may have changed. Groups and namespaces are not told apart, which at worst
/// makes a pass read an object needlessly.
#[derive(Default)]
pub(super) struct ChangedObjects {
    whole_kinds: BTreeSet<String>,
    names_by_kind: BTreeMap<String, BTreeSet<String>>,
}

impl ChangedObjects {
    pub(super) fn includes(&self, object: &Identity) -> bool {
        if self.whole_kinds.contains(&object.kind) {
            return true;
        }
        match self.names_by_kind.get(&object.kind) {
            Some(names) => names.contains(&object.name),
            None => false,
        }
    }

    fn add_kind(&mut self, kind: &str) {
        self.whole_kinds.insert(kind.into());
    }

    fn add_object(&mut self, kind: &str, name: String) {
        let names = self.names_by_kind.entry(kind.into()).or_default();
        names.insert(name);
    }
}
