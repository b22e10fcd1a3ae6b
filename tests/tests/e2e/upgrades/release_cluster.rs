//! A cluster with a registry, and the steps of an upgrade.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::ConfigMap;
use mco_crds::{ClusterVersion, ClusterVersionStatus, names};
use mco_tests::{Process, Registry};
use serde_json::{Value, json};

use super::manifests::setting;
use crate::support::*;

/// A manifest in a release, after its file name. A name has the form
/// `0000_<run level>_<component>_<rest>`, and decides when the manifest is applied.
pub(super) type ReleaseFile<'a> = (&'a str, Value);

/// A cluster whose operator may apply releases, and a registry to pull them from.
pub(super) struct ReleaseCluster {
    pub(super) registry: Registry,
    /// Where the operator unpacks releases. Nothing else belongs in its parent folder.
    pub(super) cache: PathBuf,
    pub(super) cluster: Cluster,
}

/// Setting up.
impl ReleaseCluster {
    /// Starts a cluster with no nodes, and a stand-in registry.
    pub(super) async fn new() -> Self {
        let cluster = Cluster::new(Masters(0), Workers(0)).await;
        let registry = Registry::in_memory().await.unwrap();
        Self::with_registry(cluster, registry).await
    }

    pub(super) async fn with_registry(cluster: Cluster, registry: Registry) -> Self {
        cluster.sandbox.allow_releases().await.unwrap();
        Self {
            registry,
            cache: cluster.folder().join("beside/cache"),
            cluster,
        }
    }

    /// Pushes a release with these files, and returns its name by digest. Every release also
    /// holds the [`setting`] `release`, whose value is the release's version.
    pub(super) async fn push(&self, version: &str, files: &[ReleaseFile<'_>]) -> String {
        self.push_with(version, files, &[]).await
    }

    /// As [`Self::push`], with further flags for `kubectl mco release new`.
    pub(super) async fn push_with(
        &self,
        version: &str,
        files: &[ReleaseFile<'_>],
        flags: &[&str],
    ) -> String {
        let mut all_files = vec![("0000_10_release_version", setting("release", version))];
        all_files.extend_from_slice(files);

        let sandbox = &self.cluster.sandbox;
        let pushed = self.registry.release(sandbox, version, &all_files, flags);
        pushed.await.unwrap()
    }

    /// Starts an operator that manages the ClusterVersion. It installs `first_release` if the
    /// cluster has no history yet.
    pub(super) fn start_operator(&self, first_release: &str, flags: &[&str]) -> Process {
        let kubeconfig = self.cluster.sandbox.plane.kubeconfig("operator");
        self.start_operator_through(&kubeconfig, first_release, flags)
    }

    /// As [`Self::start_operator`], with another kubeconfig.
    pub(super) fn start_operator_through(
        &self,
        kubeconfig: &Path,
        first_release: &str,
        flags: &[&str],
    ) -> Process {
        let mut all_flags = vec![
            // The tests kill operators, and the next one should not wait for a lease to expire.
            "--leader-elect=false",
            "--manage-cluster-version",
            "--release-image",
            first_release,
            "--payload-cache",
            self.cache.to_str().unwrap(),
        ];
        all_flags.extend(flags);

        let sandbox = &self.cluster.sandbox;
        let started = sandbox.start_with(kubeconfig, "operator", "1", &all_flags);
        started.unwrap()
    }

    /// Gives the operator a login for this registry, with the user `u` and the password `p`.
    pub(super) async fn add_pull_secret(&self, registry: SocketAddr) {
        let create = format!(
            "create secret docker-registry pull-secret -n {} \
             --docker-server={registry} --docker-username=u --docker-password=p",
            names::NAMESPACE
        );
        self.cluster.oc(&create).await;
    }
}

/// Changing the ClusterVersion.
impl ReleaseCluster {
    /// Asks for an update to this release.
    pub(super) async fn request(&self, image: &str) {
        self.request_update(json!({"image": image})).await;
    }

    pub(super) async fn request_by_force(&self, image: &str) {
        let update = json!({"image": image, "force": true});
        self.request_update(update).await;
    }

    /// Sets `spec.desiredUpdate` to these fields, with nothing left from an earlier request.
    pub(super) async fn request_update(&self, fields: Value) {
        let mut update = json!({"image": "", "version": "", "force": false});
        for (name, value) in fields.as_object().unwrap() {
            update[name] = value.clone();
        }
        self.patch_spec(json!({"desiredUpdate": update})).await;
    }

    pub(super) async fn clear_request(&self) {
        self.patch_spec(json!({"desiredUpdate": null})).await;
    }

    pub(super) async fn patch_spec(&self, spec: Value) {
        self.cluster
            .patch::<ClusterVersion>(names::CLUSTER_VERSION, json!({"spec": spec}))
            .await;
    }
}

/// Reading the ClusterVersion, and the objects that releases have applied.
impl ReleaseCluster {
    pub(super) async fn status(&self) -> ClusterVersionStatus {
        let version: ClusterVersion = self.cluster.get(names::CLUSTER_VERSION).await;
        version.status.unwrap_or_default()
    }

    /// Waits until the status describes the current spec, and this condition contains `words`.
    /// For that purpose a condition reads `<status> <reason>: <message>`, or `absent`.
    pub(super) async fn wait_for(&self, type_: &str, words: &str) -> ClusterVersionStatus {
        let sandbox = &self.cluster.sandbox;
        sandbox.version_says(type_, words).await.unwrap()
    }

    /// Waits until the cluster has finished its update to this version.
    pub(super) async fn wait_until_at(&self, version: &str) -> ClusterVersionStatus {
        let finished = format!("False : Cluster version is {version}");
        self.wait_for("Progressing", &finished).await
    }

    /// The value of a [`setting`] in the cluster, if it exists.
    pub(super) async fn setting(&self, name: &str) -> Option<String> {
        let config_maps = self.cluster.api_in::<ConfigMap>("default");
        let config_map = config_maps.get_opt(name).await.unwrap()?;
        config_map.data?.remove("value")
    }

    pub(super) async fn wait_for_setting(&self, name: &str, value: &str) {
        wait_until(&format!("{name} to be {value:?}"), async || {
            self.setting(name).await.as_deref() == Some(value)
        })
        .await;
    }

    /// Deletes the setting that every release holds. When it comes back, its value shows which
    /// release the operator is applying.
    pub(super) async fn delete_release_setting(&self) {
        self.cluster
            .delete_without_waiting("configmap/release")
            .await;
    }
}

/// The entries of `status.history`, newest first, each as `<version> <state>`.
pub(super) fn history(status: &ClusterVersionStatus) -> Vec<String> {
    let mut entries = Vec::new();
    for entry in &status.history {
        entries.push(format!("{} {}", entry.version, entry.state));
    }
    entries
}
