//! The ClusterVersion. The stories that need no cluster are told to the operator's pure core, in its own tests.

mod applying;
mod kills;
mod retrieving;
mod with_oc;

use std::path::{Path, PathBuf};

use mco_crds::{ClusterOperator, ClusterVersion, ClusterVersionStatus, names};
use mco_tests::{Process, Registry};
use serde_json::{Value, json};

use crate::support::*;

/// A cluster and a registry. Each release sets ConfigMap `default/release` to its version.
struct Upgrades {
    registry: Registry,
    cache: PathBuf,
    world: World,
}

impl Upgrades {
    async fn new() -> Self {
        Self::on(World::new(0, 0).await, Registry::stand_in().await.unwrap()).await
    }

    async fn on(world: World, registry: Registry) -> Self {
        world.sandbox.allow_releases().await.unwrap();
        Self {
            registry,
            cache: world.sandbox.plane.folder().join("beside/cache"),
            world,
        }
    }

    async fn release(&self, version: &str, files: &[(&str, Value)]) -> String {
        self.release_with(version, files, &[]).await
    }

    async fn release_with(&self, version: &str, files: &[(&str, Value)], flags: &[&str]) -> String {
        let files = [
            &[("0000_10_release_version", config_map("release", version))],
            files,
        ]
        .concat();
        self.registry
            .release(&self.world.sandbox, version, &files, flags)
            .await
            .unwrap()
    }

    fn operator(&self, first: &str, flags: &[&str]) -> Process {
        self.operator_with(
            &self.world.sandbox.plane.kubeconfig("operator"),
            first,
            flags,
        )
    }

    fn operator_with(&self, kubeconfig: &Path, first: &str, flags: &[&str]) -> Process {
        let cache = self.cache.to_str().unwrap();
        let own = [
            "--leader-elect=false",
            "--manage-cluster-version",
            "--release-image",
            first,
            "--payload-cache",
            cache,
        ];
        self.world
            .sandbox
            .start_with(kubeconfig, "operator", "1", &[&own, flags].concat())
            .unwrap()
    }

    async fn ask(&self, update: Value) {
        let mut whole = json!({"image": "", "version": "", "force": false});
        update
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(field, value)| whole[field] = value.clone());
        self.set(json!({"desiredUpdate": if update.is_null() { update } else { whole }}))
            .await;
    }

    async fn set(&self, spec: Value) {
        self.world
            .patch::<ClusterVersion>(names::CLUSTER_VERSION, json!({"spec": spec}))
            .await;
    }

    async fn says(&self, type_: &str, words: &str) -> ClusterVersionStatus {
        self.world.sandbox.version_says(type_, words).await.unwrap()
    }

    async fn reaches(&self, version: &str) -> ClusterVersionStatus {
        self.says(
            "Progressing",
            &format!("False : Cluster version is {version}"),
        )
        .await
    }

    async fn status(&self) -> ClusterVersionStatus {
        self.world
            .sandbox
            .api::<ClusterVersion>()
            .get(names::CLUSTER_VERSION)
            .await
            .unwrap()
            .status
            .unwrap_or_default()
    }

    /// The value in a ConfigMap of `default`.
    async fn value(&self, name: &str) -> Option<String> {
        let maps = kube::Api::<k8s_openapi::api::core::v1::ConfigMap>::namespaced(
            self.world.sandbox.plane.client(),
            "default",
        );
        maps.get_opt(name).await.unwrap()?.data?.remove("value")
    }

    async fn becomes(&self, name: &str, value: Option<&str>) {
        let is_so = async || Ok((self.value(name).await.as_deref() == value).then_some(()));
        mco_tests::eventually(&format!("{name} to be {value:?}"), is_so)
            .await
            .unwrap();
    }

    /// The user is `u`, and the password `p`.
    async fn add_pull_secret(&self, registry: std::net::SocketAddr) {
        let login = format!("--docker-server={registry} --docker-username=u --docker-password=p");
        self.world
            .oc(&format!(
                "create secret docker-registry pull-secret -n {} {login}",
                names::NAMESPACE
            ))
            .await;
    }

    /// Reports as a component would.
    async fn report(&self, name: &str, version: &str, degraded: &str) {
        self.world
            .sandbox
            .wait_for::<ClusterOperator>(name, "to be created", |_| true)
            .await
            .unwrap();
        let condition = |type_, status| json!({"type": type_, "status": status, "lastTransitionTime": jiff::Timestamp::now().to_string()});
        let conditions = [
            condition("Available", "True"),
            condition("Degraded", degraded),
        ];
        let status = json!({"versions": [{"name": "operator", "version": version}], "conditions": conditions});
        self.world
            .patch::<ClusterOperator>(name, json!({"status": status}))
            .await;
    }
}

fn config_map(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": {"value": value}})
}

fn annotated(mut object: Value, key: &str) -> Value {
    object["metadata"]["annotations"][format!("release.openshift.io/{key}")] = "true".into();
    object
}

fn expectation(name: &str, versions: &[(&str, &str)]) -> Value {
    let versions: Value = versions
        .iter()
        .map(|(name, version)| json!({"name": name, "version": version}))
        .collect();
    let status = json!({"versions": versions, "relatedObjects": [{"group": "", "resource": "namespaces", "name": name}]});
    json!({"apiVersion": "config.openshift.io/v1", "kind": "ClusterOperator", "metadata": {"name": name}, "status": status})
}

/// Newest first.
fn history(status: &ClusterVersionStatus) -> Vec<String> {
    status
        .history
        .iter()
        .map(|entry| format!("{} {}", entry.version, entry.state))
        .collect()
}
