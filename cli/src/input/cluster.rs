//! Reads a cluster. It only lists, so a read-only account is enough.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use kube::api::ListParams;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config, Resource};
use mco_crds::{ControllerConfig, MachineConfig, MachineConfigPool, MachineConfiguration};
use mco_manifests::{Kind, Manifests, Object, Problem};
use mco_render::Severity;
use mco_render::pool::Node;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{ClusterArgs, State};
use crate::output::Output;

const DEADLINE: Duration = Duration::from_secs(60);
const OFFLINE: &str = "or work offline with -f or --dump";

pub(super) fn read(args: &ClusterArgs, with_nodes: bool, output: &mut Output) -> anyhow::Result<State> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let reader = Reader::connect(args).await?;
        let mut manifests = Manifests::default();
        reader.add::<MachineConfig>(Kind::MachineConfig, &mut manifests).await?;
        reader.add::<MachineConfigPool>(Kind::MachineConfigPool, &mut manifests).await?;
        let optional = [
            (
                reader.add::<ControllerConfig>(Kind::ControllerConfig, &mut manifests).await,
                "the OS image is taken from the pools' targets",
            ),
            (
                reader.add::<MachineConfiguration>(Kind::MachineConfiguration, &mut manifests).await,
                "the built-in disruption policy is assumed",
            ),
        ];
        for (outcome, fallback) in optional {
            match outcome.as_ref().map_err(|error| (error, error.downcast_ref::<Denied>())) {
                Ok(()) | Err((_, Some(Denied(404)))) => {}
                Err((error, Some(_))) => {
                    output.problems.push(Problem::new(Severity::Warning, &error.to_string(), fallback))
                }
                Err(_) => outcome?,
            }
        }
        let mut state = State::new(manifests);
        if with_nodes {
            state.nodes = reader.list::<Node>("/api/v1/nodes", "nodes").await?.into();
        }
        Ok(state)
    })
}

/// The server has no such resource, or will not show it.
#[derive(Debug)]
struct Denied(u16);

impl std::fmt::Display for Denied {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "HTTP {}", self.0)
    }
}

struct Reader {
    client: Client,
    address: String,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    metadata: PageMetadata,
}

#[derive(Deserialize)]
struct PageMetadata {
    r#continue: Option<String>,
}

/// The spec is parsed on its own, so that one object that cannot be read does not hide the others.
#[derive(Deserialize)]
struct Item {
    metadata: ItemMetadata,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize, serde::Serialize)]
#[serde(default, rename_all = "camelCase")]
struct ItemMetadata {
    name: String,
    labels: Value,
    annotations: Value,
    owner_references: Value,
}

impl Reader {
    async fn connect(args: &ClusterArgs) -> anyhow::Result<Self> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, and the alternative needs a far heavier build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let options = KubeConfigOptions { context: args.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match args.kubeconfig.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(file) => Config::from_custom_kubeconfig(file, &options)
                .await
                .with_context(|| format!("check --context, {OFFLINE}"))?,
            Err(KubeconfigError::ReadConfig(..))
                if let (None, Ok(config)) = (&args.kubeconfig, Config::incluster()) =>
            {
                config
            }
            Err(KubeconfigError::ReadConfig(error, path)) => {
                bail!("cannot read the kubeconfig {path:?}: {error}; pass --kubeconfig, {OFFLINE}")
            }
            // The parser's message quotes the file, which holds credentials.
            Err(_) => bail!("the kubeconfig is not valid; check it with kubectl config view, {OFFLINE}"),
        };
        config.connect_timeout = Some(Duration::from_secs(10));
        Ok(Self {
            address: config.cluster_url.to_string(),
            client: config.try_into().context("check the kubeconfig's credentials")?,
        })
    }

    async fn add<K: Resource<DynamicType = ()>>(&self, kind: Kind, manifests: &mut Manifests) -> anyhow::Result<()> {
        for Item { metadata, spec, status } in self.list(&K::url_path(&(), None), &K::plural(&())).await? {
            // What cannot be parsed reads as a value of the wrong type, and is reported as that.
            let [spec, status] =
                [spec, status].map(|raw| raw.map(|raw| serde_json::from_str(raw.get()).unwrap_or(json!("unreadable"))));
            manifests.put(Object::new(kind, json!({"metadata": metadata, "spec": spec, "status": status})));
        }
        Ok(())
    }

    async fn list<T: DeserializeOwned>(&self, path: &str, what: &str) -> anyhow::Result<Vec<T>> {
        let (mut all, mut parameters) = (Vec::new(), ListParams::default().limit(200));
        loop {
            let request = kube::core::Request::new(path).list(&parameters)?;
            let page = tokio::time::timeout(DEADLINE, self.client.request::<Page<T>>(request)).await;
            let page =
                page.map_err(|_| anyhow!("{} did not answer in {DEADLINE:?}; try again, {OFFLINE}", self.address))?;
            let page = page.map_err(|error| self.explain(what, error))?;
            all.extend(page.items);
            parameters.continue_token = page.metadata.r#continue.filter(|token| !token.is_empty());
            if parameters.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    fn explain(&self, what: &str, error: kube::Error) -> anyhow::Error {
        let denied = |code, message: String| anyhow::Error::msg(Denied(code)).context(message);
        match &error {
            kube::Error::Api(status) if status.code == 401 => {
                anyhow!("{} does not accept your credentials; log in again", self.address)
            }
            kube::Error::Api(status) if status.code == 403 => {
                denied(403, format!("this account may not list {what}; ask for that right"))
            }
            kube::Error::Api(status) if status.code == 404 => {
                denied(404, format!("{} has no {what}; check --context", self.address))
            }
            kube::Error::Api(status) => anyhow!("cannot list {what}: {}; try again", status.message),
            _ => anyhow!(
                "cannot reach {}: {}; check --context, {OFFLINE}",
                self.address,
                anyhow::Error::new(error).root_cause()
            ),
        }
    }
}
