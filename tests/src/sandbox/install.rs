//! Puts `deploy/` into a sandbox, and gives our programs the tokens of their ServiceAccounts.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::Context;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::core::GroupVersionKind;
use kube::{Api, Resource, ResourceExt};
use mco_crds::names::NAMESPACE;
use mco_manifests::parse_documents;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::Sandbox;
use crate::eventually::eventually;
use crate::folders::deploy_folder;

/// These admission policies are left out, because they refuse the mistakes that the tests make on
/// purpose to see how the controller copes.
const OMITTED_POLICIES: [&str; 3] = [
    "machine-config-rendered",
    "machine-config-pool-selector",
    "machine-config-disruption-policy",
];

const TOKEN_LIFETIME_SECONDS: u32 = 30 * 24 * 3600;

/// The output of `oc kustomize deploy`, which is the same for every sandbox.
static MANIFESTS: OnceCell<Vec<Value>> = OnceCell::const_new();

impl Sandbox {
    /// Installs the manifests. If `MCO_TEST_CRDS` names a folder, its CRDs are used.
    pub async fn install_for_test(&self) -> anyhow::Result<()> {
        let upstream_crds = std::env::var_os("MCO_TEST_CRDS").map(PathBuf::from);
        self.install(upstream_crds.as_deref()).await
    }

    /// Installs the manifests. There is no kubelet, so their Deployments and DaemonSet do not run.
    ///
    /// This has the effect of `kubectl apply --server-side -k deploy`, but is much quicker. The
    /// CRDs in the folder `upstream_crds` take the place of our CRDs for upstream's kinds.
    pub async fn install(&self, upstream_crds: Option<&Path>) -> anyhow::Result<()> {
        let mut objects = MANIFESTS
            .get_or_try_init(|| self.kustomize())
            .await?
            .clone();

        if let Some(folder) = upstream_crds {
            objects.retain(|object| !is_crd_of_upstream_kind(object));
            let file_flag = format!("--filename={}", path::absolute(folder)?.display());
            self.oc(["create", "--validate=false", &file_flag]).await?;
        }

        let namespaces: Vec<Value> = objects
            .extract_if(.., |object| object["kind"] == "Namespace")
            .collect();
        self.put_all(&namespaces).await?;
        self.put_all(&objects).await?;
        self.take_accounts().await
    }

    async fn kustomize(&self) -> anyhow::Result<Vec<Value>> {
        let yaml = self.oc([Path::new("kustomize"), &deploy_folder()]).await?;
        let mut objects = parse_documents(&yaml)?;
        for name in OMITTED_POLICIES {
            objects.retain(|object| object["metadata"]["name"] != name);
        }
        Ok(objects)
    }

    /// Gives the operator the rights of the Kustomize component `cluster-version`.
    pub async fn allow_releases(&self) -> anyhow::Result<()> {
        let path = deploy_folder().join("components/cluster-version/rights.yaml");
        let rights = parse_documents(&fs::read_to_string(path)?)?;
        self.put_all(&rights).await?;

        let read_secrets = json!({"verb": "get", "resource": "secrets"});
        self.wait_until_allowed("operator", read_secrets).await
    }

    /// Waits until the installed CRDs and rights are in force, and writes the kubeconfigs of the
    /// operator's and the controller's ServiceAccounts.
    pub async fn take_accounts(&self) -> anyhow::Result<()> {
        for crd in mco_crds::definitions() {
            let group_version = format!("{}/{}", crd.spec.group, crd.spec.versions[0].name);
            self.wait_until_served(&group_version, &crd.spec.names.plural)
                .await?;
        }

        for program in ["operator", "controller"] {
            let create_lease = json!({
                "verb": "create",
                "group": "coordination.k8s.io",
                "resource": "leases",
                "namespace": NAMESPACE,
            });
            self.wait_until_allowed(program, create_lease).await?;

            let kubeconfig = self.account_kubeconfig(program, None).await?;
            fs::write(self.plane.kubeconfig(program), kubeconfig)?;
        }
        Ok(())
    }

    /// A kubeconfig for the daemon of a node that exists. As in a pod, its token names the node.
    pub async fn daemon_kubeconfig(&self, node: &str) -> anyhow::Result<PathBuf> {
        let bound_object = json!({"apiVersion": "v1", "kind": "Node", "name": node});
        let kubeconfig = self
            .account_kubeconfig("daemon", Some(bound_object))
            .await?;
        self.file(&format!("{node}.kubeconfig"), kubeconfig)
    }

    /// Applies one object with server-side apply, without `oc`.
    pub async fn put(&self, manifest: &Value) -> anyhow::Result<()> {
        let object = DynamicObject::deserialize(manifest)?;
        let types = object.types.as_ref().context("the object has no kind")?;
        let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(types)?);
        let api: Api<DynamicObject> = match object.namespace() {
            Some(namespace) => Api::namespaced_with(self.plane.client(), &namespace, &resource),
            None => Api::all_with(self.plane.client(), &resource),
        };

        let name = object.name_any();
        let parameters = PatchParams::apply("tests").force();
        api.patch_metadata(&name, &parameters, &Patch::Apply(manifest))
            .await
            .with_context(|| format!("cannot apply {} {name}", types.kind))?;
        Ok(())
    }

    async fn put_all(&self, manifests: &[Value]) -> anyhow::Result<()> {
        try_join_all(manifests.iter().map(|manifest| self.put(manifest))).await?;
        Ok(())
    }

    /// The text of a kubeconfig with a new token for a program's ServiceAccount.
    async fn account_kubeconfig(
        &self,
        program: &str,
        bound_object: Option<Value>,
    ) -> anyhow::Result<String> {
        let accounts = ServiceAccount::url_path(&(), Some(NAMESPACE));
        let path = format!("{accounts}/machine-config-{program}/token");
        let spec = json!({
            "expirationSeconds": TOKEN_LIFETIME_SECONDS,
            "boundObjectRef": bound_object,
        });
        let reply = self.post(&path, &json!({"spec": spec})).await?;

        // Any of the kubeconfigs will do as a template.
        let template = fs::read(self.plane.kubeconfig("nobody"))?;
        let mut kubeconfig: Value = serde_json::from_slice(&template)?;
        kubeconfig["users"][0]["user"]["token"] = reply["status"]["token"].clone();
        Ok(kubeconfig.to_string())
    }

    /// Clients go by discovery, which lists a CRD a moment after the CRD says `Established`.
    async fn wait_until_served(&self, group_version: &str, plural: &str) -> anyhow::Result<()> {
        let client = self.plane.client();
        eventually(&format!("{plural} to be served"), async || {
            let Ok(list) = client.list_api_group_resources(group_version).await else {
                return Ok(None);
            };
            Ok(list.resources.into_iter().find(|kind| kind.name == plural))
        })
        .await?;
        Ok(())
    }

    async fn wait_until_allowed(&self, program: &str, attributes: Value) -> anyhow::Result<()> {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        let user = format!("system:serviceaccount:{NAMESPACE}:machine-config-{program}");
        let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});

        eventually("a right to apply", async || {
            let reply = self.post(path, &review).await?;
            if reply["status"]["allowed"] == true {
                return Ok(Some(()));
            }
            Ok(None)
        })
        .await
    }

    async fn post(&self, path: &str, body: &Value) -> anyhow::Result<Value> {
        let request = http::Request::post(path)
            .header(http::header::CONTENT_TYPE, "application/json")
            .body(serde_json::to_vec(body)?)?;
        Ok(self.plane.client().request(request).await?)
    }
}

fn is_crd_of_upstream_kind(object: &Value) -> bool {
    let group = object["spec"]["group"].as_str().unwrap_or_default();
    group.ends_with("openshift.io")
}
