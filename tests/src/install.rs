//! Puts `deploy/` into a sandbox, and gives our programs the tokens of its ServiceAccounts.

use std::path::{Path, PathBuf};

use anyhow::Context;
use futures::future::try_join_all;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::core::GroupVersionKind;
use kube::{Api, Resource};
use mco_crds::names::NAMESPACE;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{Sandbox, eventually};

/// They refuse the mistakes on which the tests show how the controller copes.
const LEFT_OUT: [&str; 2] = ["machine-config-rendered", "machine-config-pool-selector"];

/// The folder of the manifests.
pub fn deploy_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy")
}

impl Sandbox {
    /// Installs the manifests, whose workloads nothing runs. The CRDs in the folder `crds` take the place of ours.
    ///
    /// It is `kubectl apply --server-side -k deploy`, at a fraction of the cost.
    pub async fn install(&self, crds: Option<&Path>) -> anyhow::Result<()> {
        static OURS: OnceCell<Vec<Value>> = OnceCell::const_new();
        let kustomize =
            async || documents(&self.oc([Path::new("kustomize"), &deploy_folder()]).await?);
        let mut objects = OURS.get_or_try_init(kustomize).await?.clone();
        objects.retain(|object| {
            !LEFT_OUT
                .iter()
                .any(|name| object["metadata"]["name"] == *name)
        });
        if let Some(folder) = crds {
            objects.retain(|object| {
                !object["spec"]["group"]
                    .as_str()
                    .is_some_and(|group| group.ends_with("openshift.io"))
            });
            self.oc([
                Path::new("create"),
                Path::new("--validate=false"),
                Path::new("-f"),
                &std::path::absolute(folder)?,
            ])
            .await?;
        }
        let (namespaces, rest): (Vec<_>, Vec<_>) = objects
            .iter()
            .partition(|object| object["kind"] == "Namespace");
        for stage in [namespaces, rest] {
            try_join_all(stage.into_iter().map(|object| self.put(object))).await?;
        }
        self.take_accounts().await
    }

    /// Grants what the component `cluster-version` grants.
    pub async fn allow_releases(&self) -> anyhow::Result<()> {
        let rights = std::fs::read_to_string(
            deploy_folder().join("components/cluster-version/rights.yaml"),
        )?;
        try_join_all(documents(&rights)?.iter().map(|object| self.put(object))).await?;
        self.until_allowed("operator", json!({"verb": "get", "resource": "secrets"}))
            .await
    }

    /// Waits until what was installed is in force, and has the operator and the controller use their accounts.
    pub async fn take_accounts(&self) -> anyhow::Result<()> {
        // `Established` comes a moment before discovery, which is what clients go by.
        for crd in mco_crds::definitions() {
            let (group, plural) = (
                format!("{}/{}", crd.spec.group, crd.spec.versions[0].name),
                crd.spec.names.plural,
            );
            let is_served = async || {
                let list = self.plane.client().list_api_group_resources(&group).await;
                Ok(list
                    .ok()
                    .filter(|list| list.resources.iter().any(|found| found.name == plural)))
            };
            eventually(&format!("{plural} to be served"), is_served).await?;
        }
        for program in ["operator", "controller"] {
            self.until_allowed(
                program,
                json!({"verb": "create", "group": "coordination.k8s.io", "resource": "leases", "namespace": NAMESPACE}),
            )
            .await?;
            std::fs::write(
                self.plane.kubeconfig(program),
                self.kubeconfig_of(program, Value::Null).await?,
            )?;
        }
        Ok(())
    }

    /// A kubeconfig for the daemon of a node that exists. As in a pod, its token names the node.
    pub async fn daemon_kubeconfig(&self, node: &str) -> anyhow::Result<PathBuf> {
        let bound = json!({"apiVersion": "v1", "kind": "Node", "name": node});
        self.file(
            &format!("{node}.kubeconfig"),
            self.kubeconfig_of("daemon", bound).await?,
        )
    }

    /// Applies one object on the server, without `oc`.
    pub async fn put(&self, object: &Value) -> anyhow::Result<()> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (api_version, metadata) = (text(&object["apiVersion"]), &object["metadata"]);
        let (group, version) = api_version.split_once('/').unwrap_or(("", &api_version));
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(
            group,
            version,
            &text(&object["kind"]),
        ));
        let api: Api<DynamicObject> = match metadata["namespace"].as_str() {
            Some(namespace) => Api::namespaced_with(self.plane.client(), namespace, &resource),
            None => Api::all_with(self.plane.client(), &resource),
        };
        let applied = api
            .patch_metadata(
                &text(&metadata["name"]),
                &PatchParams::apply("tests").force(),
                &Patch::Apply(object),
            )
            .await;
        applied
            .map(drop)
            .with_context(|| format!("cannot apply {} {}", object["kind"], metadata["name"]))
    }

    async fn kubeconfig_of(&self, program: &str, bound: Value) -> anyhow::Result<String> {
        let accounts = k8s_openapi::api::core::v1::ServiceAccount::url_path(&(), Some(NAMESPACE));
        let request =
            json!({"spec": {"expirationSeconds": 30 * 24 * 3600, "boundObjectRef": bound}});
        let reply = self
            .post(
                &format!("{accounts}/machine-config-{program}/token"),
                request,
            )
            .await?;
        let mut kubeconfig: Value =
            serde_json::from_slice(&std::fs::read(self.plane.kubeconfig("nobody"))?)?;
        kubeconfig["users"][0]["user"]["token"] = reply["status"]["token"].clone();
        Ok(kubeconfig.to_string())
    }

    async fn until_allowed(&self, program: &str, attributes: Value) -> anyhow::Result<()> {
        let user = format!("system:serviceaccount:{NAMESPACE}:machine-config-{program}");
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
        let ask = async || {
            self.post(
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                review.clone(),
            )
            .await
        };
        eventually("a right to apply", async || {
            Ok((ask().await?["status"]["allowed"] == true).then_some(()))
        })
        .await
    }

    async fn post(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        let request =
            http::Request::post(path).header(http::header::CONTENT_TYPE, "application/json");
        Ok(self
            .plane
            .client()
            .request(request.body(body.to_string().into())?)
            .await?)
    }
}

fn documents(yaml: &str) -> anyhow::Result<Vec<Value>> {
    mco_manifests::documents(yaml).map_err(anyhow::Error::msg)
}
