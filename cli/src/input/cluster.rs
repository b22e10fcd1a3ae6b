//! Reads a cluster, for which an account that can only list is enough, and patches its pools and nodes.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, bail, ensure};
use kube::api::{ListParams, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Api, Client, Config, Resource};
use mco_crds::names::condition::ROLLOUT_WAITING;
use mco_crds::parsed::Node;
use mco_crds::{
    ContainerRuntimeConfig, ControllerConfig, KubeletConfig, MachineConfig, MachineConfigPool,
    MachineConfiguration, RolloutPolicy,
};
use mco_manifests::{Kind, Manifests, Object, Problem};
use mco_render::Severity;
use mco_rollout::{PoolAnnotations, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{ClusterArgs, Pool, State};
use crate::output::Output;

const DEADLINE: Duration = Duration::from_secs(60);
const REQUEST_PATIENCE: Duration = Duration::from_secs(5);
const OFFLINE: &str = "or work offline with -f or --dump";

/// What to read besides the pools.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    configs: bool,
    /// With the RolloutPolicies.
    nodes: bool,
}

impl Reading {
    pub(crate) const POOLS: Self = Self {
        configs: false,
        nodes: false,
    };
    pub(crate) const CONFIGS: Self = Self {
        configs: true,
        nodes: false,
    };
    pub(crate) const NODES: Self = Self {
        configs: false,
        nodes: true,
    };
    pub(crate) const ALL: Self = Self {
        configs: true,
        nodes: true,
    };
}

pub(crate) struct Connection {
    runtime: tokio::runtime::Runtime,
    reader: Reader,
    /// When the work since the last rest began.
    awake_since: Cell<Instant>,
}

/// The KubeletConfigs and ContainerRuntimeConfigs: each one's kind and name, and whether the controller has seen it.
pub(crate) struct Generators(Option<BTreeMap<(String, String), bool>>);

impl Generators {
    /// Why the MachineConfigs that are made of them may not be current yet.
    pub(crate) fn lag(&self, state: &State) -> Option<String> {
        let all = self.0.as_ref()?;
        let owners = state
            .manifests
            .of(Kind::MachineConfig)
            .flat_map(|config| config.metadata().owner_references)
            .flatten();
        let owners = owners
            .filter(|owner| ["KubeletConfig", "ContainerRuntimeConfig"].contains(&&*owner.kind));
        let deleted = owners
            .map(|owner| (owner.kind, owner.name))
            .filter(|owner| !all.contains_key(owner));
        let (kind, name) = all
            .iter()
            .filter(|(_, is_seen)| !**is_seen)
            .map(|(key, _)| key.clone())
            .chain(deleted)
            .next()?;
        Some(format!(
            "waiting for the controller to see the change of {kind} {name}"
        ))
    }
}

impl Connection {
    pub(super) fn open(args: &ClusterArgs) -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        Ok(Self {
            reader: runtime.block_on(Reader::connect(args))?,
            runtime,
            awake_since: Instant::now().into(),
        })
    }

    /// The pools come after their inputs, so that they are never the older.
    pub(crate) fn read(&self, what: Reading, output: &mut Output) -> anyhow::Result<State> {
        let (reader, mut manifests) = (&self.reader, Manifests::default());
        let mut optional = |outcome: anyhow::Result<()>, fallback| {
            match outcome
                .as_ref()
                .map_err(|error| (error, error.downcast_ref::<Denied>()))
            {
                Ok(()) | Err((_, Some(Denied(404)))) => {}
                Err((error, Some(_))) => output.problems.push(Problem::new(
                    Severity::Warning,
                    &error.to_string(),
                    fallback,
                )),
                Err(_) => outcome?,
            }
            anyhow::Ok(())
        };
        self.runtime.block_on(async {
            if what.configs {
                reader
                    .add::<MachineConfig>(Kind::MachineConfig, &mut manifests)
                    .await?;
                let read = reader
                    .add::<ControllerConfig>(Kind::ControllerConfig, &mut manifests)
                    .await;
                optional(read, "the OS image is taken from the pools' targets")?;
                let read = reader
                    .add::<MachineConfiguration>(Kind::MachineConfiguration, &mut manifests)
                    .await;
                optional(read, "the built-in disruption policy is assumed")?;
            }
            reader
                .add::<MachineConfigPool>(Kind::MachineConfigPool, &mut manifests)
                .await?;
            let mut state = State::new(manifests);
            state.has_all_configs = what.configs;
            // Only then is there one to miss, and an account for OpenShift is not asked for a right that it cannot have.
            let has_policy = state
                .pools()
                .any(|pool| pool.status().conditions.get(ROLLOUT_WAITING).is_some());
            if what.nodes {
                let read = reader
                    .add::<RolloutPolicy>(Kind::RolloutPolicy, &mut state.manifests)
                    .await;
                optional(
                    if has_policy { read } else { Ok(()) },
                    "the RolloutPolicies are left out",
                )?;
                state.nodes = reader.list::<Node>("/api/v1/nodes", "nodes").await?.into();
            }
            Ok(state)
        })
    }

    /// An account that may not list them is taken to have changed none.
    pub(crate) fn generators(&self) -> anyhow::Result<Generators> {
        let kinds = [
            ("KubeletConfig", KubeletConfig::url_path(&(), None)),
            (
                "ContainerRuntimeConfig",
                ContainerRuntimeConfig::url_path(&(), None),
            ),
        ];
        let mut all = BTreeMap::new();
        for (kind, path) in kinds {
            let listed = match self
                .runtime
                .block_on(self.reader.list::<Value>(&path, kind))
            {
                Err(error) if error.is::<Denied>() => return Ok(Generators(None)),
                listed => listed?,
            };
            let entry = |object: &Value| {
                let name = object["metadata"]["name"]
                    .as_str()
                    .unwrap_or_default()
                    .to_owned();
                (
                    (kind.to_owned(), name),
                    object["status"]["observedGeneration"] == object["metadata"]["generation"],
                )
            };
            all.extend(listed.iter().map(entry));
        }
        Ok(Generators(Some(all)))
    }

    /// With `target`, only if that is still the pool's. A resource version would change with every node that moves.
    pub(crate) fn patch_pool(
        &self,
        pool: &Pool,
        target: Option<&str>,
        mut patch: Value,
    ) -> anyhow::Result<()> {
        let (name, api) = (
            pool.name(),
            Api::<MachineConfigPool>::all(self.reader.client.clone()),
        );
        let write = async {
            let mut tries = 0..10;
            loop {
                if let Some(target) = target {
                    let now = api.get(name).await?;
                    ensure!(
                        now.spec.configuration.name == target,
                        "its target has just changed; look again"
                    );
                    patch["metadata"]["resourceVersion"] = json!(now.metadata.resource_version);
                }
                match api
                    .patch_metadata(name, &PatchParams::default(), &Patch::Merge(&patch))
                    .await
                {
                    Err(kube::Error::Api(status))
                        if status.code == 409 && tries.next().is_some() => {}
                    written => return Ok(written.map(drop)?),
                }
            }
        };
        self.write(&format!("pool {name}"), write)
    }

    /// Puts a request on a pool, and waits a moment for the controller to take it.
    pub(crate) fn ask(
        &self,
        pool: &Pool,
        request: &Request,
        output: &mut Output,
    ) -> anyhow::Result<()> {
        let name = pool.name();
        let annotations = pool.annotations();
        // A controller from before there were records never removes a request.
        let takes_requests = annotations.record.is_some();
        ensure!(
            annotations.request.is_none() || !takes_requests,
            "the controller has not taken the last request to pool {name} yet; check that it runs, and try again"
        );
        self.patch_pool(pool, Some(&pool.spec.target.name), request.patch())?;

        let api = Api::<MachineConfigPool>::all(self.reader.client.clone());
        let taken = async {
            while api
                .get_metadata(name)
                .await
                .is_ok_and(|it| PoolAnnotations::read(&it.metadata).request.is_some())
            {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        };
        if takes_requests
            && self
                .runtime
                .block_on(async { tokio::time::timeout(REQUEST_PATIENCE, taken).await })
                .is_err()
        {
            let problem = format!("the controller has not taken the request to pool {name} yet");
            output.problems.push(Problem::new(
                Severity::Warning,
                &problem,
                "check that it runs, and then see: kubectl mco status",
            ));
        }
        Ok(())
    }

    pub(crate) fn patch_node(&self, name: &str, patch: &Value) -> anyhow::Result<()> {
        let api = Api::<k8s_openapi::api::core::v1::Node>::all(self.reader.client.clone());
        let write = async {
            api.patch_metadata(name, &PatchParams::default(), &Patch::Merge(patch))
                .await?;
            Ok(())
        };
        self.write(&format!("node {name}"), write)
    }

    fn write(
        &self,
        object: &str,
        write: impl Future<Output = anyhow::Result<()>>,
    ) -> anyhow::Result<()> {
        let written = self
            .runtime
            .block_on(async { tokio::time::timeout(DEADLINE, write).await });
        let Err(error) = written.unwrap_or_else(|_| bail!("there was no answer in {DEADLINE:?}"))
        else {
            return Ok(());
        };
        match error.downcast_ref() {
            Some(kube::Error::Api(status)) => bail!("cannot change {object}: {}", status.message),
            _ => bail!("cannot change {object}: {}", error.root_cause()),
        }
    }

    /// Between two looks. A large cluster takes longer to read, and is read less often.
    pub(crate) fn rest(&self) {
        let pause = (self.awake_since.get().elapsed() * 4)
            .clamp(Duration::from_millis(500), Duration::from_secs(30));
        self.runtime
            .block_on(async { tokio::time::sleep(pause).await });
        self.awake_since.set(Instant::now());
    }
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
    uid: Value,
    generation: Value,
    labels: Value,
    annotations: Value,
    owner_references: Value,
    deletion_timestamp: Value,
}

impl Reader {
    async fn connect(args: &ClusterArgs) -> anyhow::Result<Self> {
        #[expect(
            deprecated,
            reason = "ring lacks post-quantum key exchange, and the alternative needs a far heavier build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let options = KubeConfigOptions {
            context: args.context.clone(),
            ..KubeConfigOptions::default()
        };
        let mut config = match args
            .kubeconfig
            .as_ref()
            .map_or_else(Kubeconfig::read, Kubeconfig::read_from)
        {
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
            Err(_) => {
                bail!("the kubeconfig is not valid; check it with kubectl config view, {OFFLINE}")
            }
        };
        config.connect_timeout = Some(Duration::from_secs(10));
        Ok(Self {
            address: config.cluster_url.to_string(),
            client: config
                .try_into()
                .context("check the kubeconfig's credentials")?,
        })
    }

    async fn add<K: Resource<DynamicType = ()>>(
        &self,
        kind: Kind,
        manifests: &mut Manifests,
    ) -> anyhow::Result<()> {
        for Item {
            metadata,
            spec,
            status,
        } in self.list(&K::url_path(&(), None), &K::plural(&())).await?
        {
            // What cannot be parsed reads as a value of the wrong type, and is reported as that.
            let [spec, status] = [spec, status].map(|raw| {
                raw.map(|raw| serde_json::from_str(raw.get()).unwrap_or(json!("unreadable")))
            });
            manifests.put(Object::new(
                kind,
                json!({"metadata": metadata, "spec": spec, "status": status}),
            ));
        }
        Ok(())
    }

    async fn list<T: DeserializeOwned>(&self, path: &str, what: &str) -> anyhow::Result<Vec<T>> {
        let (mut all, mut parameters) = (Vec::new(), ListParams::default().limit(200));
        loop {
            let request = kube::core::Request::new(path).list(&parameters)?;
            let page =
                tokio::time::timeout(DEADLINE, self.client.request::<Page<T>>(request)).await;
            let page = page.map_err(|_| {
                anyhow!(
                    "{} did not answer in {DEADLINE:?}; try again, {OFFLINE}",
                    self.address
                )
            })?;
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
                anyhow!(
                    "{} does not accept your credentials; log in again",
                    self.address
                )
            }
            kube::Error::Api(status) if status.code == 403 => denied(
                403,
                format!("this account may not list {what}; ask for that right"),
            ),
            kube::Error::Api(status) if status.code == 404 => denied(
                404,
                format!("{} has no {what}; check --context", self.address),
            ),
            kube::Error::Api(status) => {
                anyhow!("cannot list {what}: {}; try again", status.message)
            }
            _ => anyhow!(
                "cannot reach {}: {}; check --context, {OFFLINE}",
                self.address,
                anyhow::Error::new(error).root_cause()
            ),
        }
    }
}
