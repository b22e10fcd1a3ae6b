//! The tests' vocabulary. Everything here panics on failure, which prints the processes' logs.

use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, Node};
use kube::api::{Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use mco_crds::names::{self, annotation, label};
use mco_crds::{
    ClusterOperatorStatus, Condition, MachineConfig, MachineConfigPool, MachineConfigPoolStatus,
};
use mco_tests::{FolderHost, Process, Sandbox, SimulatedFleet, eventually};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub(crate) const API_VERSION: &str = "machineconfiguration.openshift.io/v1";

pub(crate) struct World {
    pub(crate) fleet: SimulatedFleet,
    pub(crate) sandbox: Sandbox,
}

/// The operator and the controller. They are killed when this is dropped.
pub(crate) struct Running {
    pub(crate) operator: Process,
    pub(crate) controller: Process,
}

impl World {
    /// A cluster with the CRDs and these many nodes, in which nothing of ours runs yet.
    pub(crate) async fn new(masters: usize, workers: usize) -> Self {
        Self::on(Sandbox::empty().await.unwrap(), masters, workers).await
    }

    pub(crate) async fn on(sandbox: Sandbox, masters: usize, workers: usize) -> Self {
        sandbox
            .install(
                std::env::var_os("MCO_TEST_CRDS")
                    .map(PathBuf::from)
                    .as_deref(),
            )
            .await
            .unwrap();
        let fleet = SimulatedFleet::start(sandbox.plane.client(), Duration::from_millis(30));
        fleet.populate(masters, workers).await.unwrap();
        Self { fleet, sandbox }
    }

    /// Version 1, rolled out, with an empty history.
    pub(crate) async fn settled(masters: usize, workers: usize) -> (Self, Running) {
        let world = Self::new(masters, workers).await;
        let running = world.run(&["--settle=0s"]).await;
        (world, running)
    }

    pub(crate) async fn run(&self, controller_flags: &[&str]) -> Running {
        let controller = self
            .sandbox
            .start("controller", "1", controller_flags)
            .unwrap();
        let running = Running {
            operator: self.operator("1", "image-1"),
            controller,
        };
        self.rolled_out("worker", "").await;
        self.sandbox.reported("1").await.unwrap();
        self.fleet.take_history().await.unwrap();
        running
    }

    pub(crate) fn operator(&self, version: &str, image: &str) -> Process {
        self.sandbox
            .start("operator", version, &["--operator-image", image])
            .unwrap()
    }

    pub(crate) fn controller(&self, version: &str) -> Process {
        self.sandbox
            .start("controller", version, &["--settle=0s"])
            .unwrap()
    }

    /// A `--templates` flag for a folder with this one template.
    pub(crate) fn templates(&self, name: &str, text: &str) -> String {
        let folder = self
            .sandbox
            .file("templates", "")
            .unwrap()
            .with_extension("d");
        std::fs::create_dir_all(folder.join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.join(name), text).unwrap();
        format!("--templates={}", folder.display())
    }

    /// Runs `oc` with these words.
    pub(crate) async fn oc(&self, words: &str) -> String {
        self.sandbox.oc(words.split(' ')).await.unwrap()
    }

    pub(crate) async fn apply(&self, object: Value) {
        self.sandbox.apply(&object).await.unwrap();
    }

    pub(crate) async fn patch<K>(&self, name: &str, patch: Value)
    where
        K: Resource<DynamicType = ()> + Clone + std::fmt::Debug + serde::de::DeserializeOwned,
    {
        let (api, parameters) = (self.sandbox.api::<K>(), PatchParams::default());
        match patch.get("status") {
            Some(_) => drop(
                api.patch_status(name, &parameters, &Patch::Merge(patch))
                    .await
                    .unwrap(),
            ),
            None => drop(
                api.patch_metadata(name, &parameters, &Patch::Merge(patch))
                    .await
                    .unwrap(),
            ),
        }
    }

    pub(crate) async fn set_pool(&self, name: &str, spec: Value) {
        self.patch::<MachineConfigPool>(name, json!({"spec": spec}))
            .await;
    }

    pub(crate) async fn set_os_image(&self, release: &str, image: &str) {
        let metadata = json!({"name": names::OS_IMAGE_CONFIG_MAP, "namespace": names::NAMESPACE});
        let data = json!({"releaseVersion": release, "baseOSContainerImage": image});
        self.apply(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
        )
        .await;
    }

    /// Reports a failure as the node's daemon would. Hold the node first, or the simulated one recovers at once.
    pub(crate) async fn fail_node(&self, name: &str, reason: &str) {
        self.annotate(
            name,
            json!({annotation::STATE: "Degraded", annotation::REASON: reason}),
        )
        .await;
    }

    pub(crate) async fn target(&self, pool: &str) -> String {
        self.sandbox
            .api::<MachineConfigPool>()
            .get(pool)
            .await
            .unwrap()
            .spec
            .configuration
            .name
    }

    pub(crate) async fn new_target(&self, pool: &str, before: &str) -> String {
        let changed = self
            .sandbox
            .pool_where(pool, "to get a new target", |pool, _| {
                pool.spec.configuration.name != before
            });
        changed.await.unwrap().spec.configuration.name
    }

    pub(crate) async fn rolled_out(&self, pool: &str, before: &str) -> String {
        self.sandbox.rolled_out(pool, before).await.unwrap()
    }

    /// Applies a file for this role, and waits until its pool has rolled it out.
    pub(crate) async fn roll_out(&self, role: &str, text: &str) -> String {
        let before = self.target(role).await;
        self.apply(motd(role, text)).await;
        self.rolled_out(role, &before).await
    }

    pub(crate) async fn status_where(
        &self,
        pool: &str,
        test: impl Fn(&MachineConfigPoolStatus) -> bool,
    ) -> MachineConfigPoolStatus {
        self.sandbox
            .pool_where(pool, "to have the expected status", |_, status| {
                test(status)
            })
            .await
            .unwrap()
            .status
            .unwrap()
    }

    /// Waits until a pool's condition is True, or is not.
    pub(crate) async fn condition(&self, pool: &str, type_: &str, holds: bool) -> Condition {
        let status = self
            .status_where(pool, |status| {
                status.conditions.get(type_).is_some() && status.conditions.holds(type_) == holds
            })
            .await;
        status.conditions.get(type_).unwrap().clone()
    }

    pub(crate) async fn report_where(
        &self,
        test: impl Fn(&ClusterOperatorStatus) -> bool,
    ) -> ClusterOperatorStatus {
        self.sandbox
            .report_where("to have the expected status", test)
            .await
            .unwrap()
    }

    pub(crate) async fn node_where(&self, name: &str, test: impl Fn(&Node) -> bool) -> Node {
        self.sandbox
            .wait_for(name, "to be as expected", test)
            .await
            .unwrap()
    }

    pub(crate) async fn aimed(&self, node: &str, target: &str) -> Node {
        self.node_where(node, |node| {
            node.annotations()[annotation::DESIRED_CONFIG] == target
        })
        .await
    }

    /// A bare node whose host is a folder. Its daemon is not running yet.
    pub(crate) async fn folder_host(&self, name: &str) -> FolderHost {
        self.fleet.add_bare(name).await.unwrap();
        FolderHost::create(&self.sandbox, name).await.unwrap()
    }

    pub(crate) async fn set_policy(&self, policy: Value) {
        self.sandbox.set_policy(policy).await.unwrap();
    }

    /// Gives every path below /etc this one action.
    pub(crate) async fn after_files(&self, action: &str) {
        self.set_policy(json!({"files": [{"path": "/etc", "actions": [{"type": action}]}]}))
            .await;
    }

    pub(crate) async fn annotate(&self, node: &str, annotations: Value) {
        self.patch::<Node>(node, json!({"metadata": {"annotations": annotations}}))
            .await;
    }

    /// Waits until the node is done with this config.
    pub(crate) async fn done(&self, name: &str, config: &str) -> Node {
        self.node_where(name, |node| is_done(node, config)).await
    }

    /// Waits until the node has this state, with these words in its reason.
    pub(crate) async fn failed(&self, name: &str, state: &str, words: &str) -> Node {
        self.node_where(name, |node| {
            said(node, annotation::STATE) == state && said(node, annotation::REASON).contains(words)
        })
        .await
    }

    /// Applies a MachineConfig for the workers, and returns their new target.
    pub(crate) async fn retarget(&self, config: Value) -> String {
        let before = self.target("worker").await;
        self.apply(config).await;
        self.new_target("worker", &before).await
    }

    pub(crate) async fn config(&self, name: &str) -> MachineConfig {
        self.sandbox.api::<MachineConfig>().get(name).await.unwrap()
    }

    pub(crate) async fn rendered_configs(&self) -> Vec<String> {
        let all = self
            .sandbox
            .api::<MachineConfig>()
            .list_metadata(&Default::default())
            .await
            .unwrap();
        all.iter()
            .map(ResourceExt::name_any)
            .filter(|name| name.starts_with("rendered-") && !name.contains("probe"))
            .collect()
    }

    /// The nodes that were aimed at a config since the history was last taken, once for each time, sorted.
    pub(crate) async fn updated_nodes(&self) -> Vec<String> {
        let mut nodes: Vec<_> = self
            .fleet
            .take_history()
            .await
            .unwrap()
            .updates
            .into_iter()
            .map(|(node, _)| node)
            .collect();
        nodes.sort();
        nodes
    }

    /// Waits for an event with this reason and these words, and returns the messages of all with the reason.
    pub(crate) async fn events(&self, reason: &str, words: &str) -> Vec<String> {
        let api = Api::<Event>::namespaced(self.sandbox.plane.client(), "default");
        let found = eventually("an event", async || {
            let events = api
                .list(&kube::api::ListParams::default().fields(&format!("reason={reason}")))
                .await?;
            let messages: Vec<_> = events
                .into_iter()
                .filter_map(|event| event.message)
                .collect();
            Ok(messages
                .iter()
                .any(|message| message.contains(words))
                .then_some(messages))
        });
        found.await.unwrap()
    }

    /// Returns once the controller has shown that it has seen all earlier changes to MachineConfigs, pools and
    /// nodes. What it has not done by then, it has decided not to do.
    pub(crate) async fn catch_up(&self) {
        let name = self
            .sandbox
            .file("probe", "")
            .unwrap()
            .file_name()
            .unwrap()
            .display()
            .to_string();
        self.apply(machine_config(
            &name,
            "probe",
            json!({"config": {"ignition": {"version": "3.5.0"}, "probe": true}}),
        ))
        .await;
        self.events("ConfigWarning", &name).await;

        let mut pool = custom_pool(&name);
        pool["spec"]["paused"] = true.into();
        pool["spec"]["machineConfigSelector"] = json!({"matchLabels": {label::ROLE: "probe"}});
        self.apply(pool).await;
        self.condition(&name, "Updating", false).await;
        self.apply(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {&name: ""}}}))
            .await;
        self.status_where(&name, |status| {
            status.conditions.holds("NodesUnclaimed")
                && status.conditions.get("RenderBlocked").is_some()
        })
        .await;
        self.oc(&format!(
            "delete --wait=false node/{name} mcp/{name} mc/{name}"
        ))
        .await;
    }
}

pub(crate) fn machine_config(name: &str, role: &str, spec: Value) -> Value {
    json!({"apiVersion": API_VERSION, "kind": "MachineConfig", "metadata": {"name": name, "labels": {label::ROLE: role}}, "spec": spec})
}

pub(crate) fn with_file(name: &str, role: &str, file: Value) -> Value {
    machine_config(
        name,
        role,
        json!({"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}}),
    )
}

/// `50-<role>-motd`.
pub(crate) fn motd(role: &str, text: &str) -> Value {
    with_file(
        &format!("50-{role}-motd"),
        role,
        json!({"path": "/etc/motd", "contents": {"source": format!("data:,{text}")}}),
    )
}

/// `60-<role>-bad`, which cannot be rendered.
pub(crate) fn bad_config(role: &str) -> Value {
    with_file(
        &format!("60-{role}-bad"),
        role,
        json!({"path": "/etc/secret", "contents": {"source": "data:,hunter2 "}}),
    )
}

/// A pool of the nodes that have the label `name`, which inherits from `worker`.
pub(crate) fn custom_pool(name: &str) -> Value {
    let roles = json!({"key": label::ROLE, "operator": "In", "values": ["worker", name]});
    let spec = json!({"machineConfigSelector": {"matchExpressions": [roles]}, "nodeSelector": {"matchLabels": {name: ""}}});
    json!({"apiVersion": API_VERSION, "kind": "MachineConfigPool", "metadata": {"name": name}, "spec": spec})
}

pub(crate) fn versions(status: &ClusterOperatorStatus) -> Vec<String> {
    status
        .versions
        .iter()
        .map(|entry| format!("{}={}", entry.name, entry.version))
        .collect()
}

/// An annotation, or nothing.
pub(crate) fn said<'a>(node: &'a Node, key: &str) -> &'a str {
    node.annotations().get(key).map_or("", String::as_str)
}

pub(crate) fn is_done(node: &Node, config: &str) -> bool {
    [
        annotation::STATE,
        annotation::CURRENT_CONFIG,
        annotation::DESIRED_CONFIG,
    ]
    .map(|key| said(node, key))
        == ["Done", config, config]
}

pub(crate) fn is_cordoned(node: &Node) -> bool {
    node.spec
        .as_ref()
        .is_some_and(|spec| spec.unschedulable == Some(true))
}

pub(crate) fn file(path: &str, text: &str) -> Value {
    json!({"path": path, "contents": {"source": mco_render::data_url(text.as_bytes())}})
}

/// A MachineConfig for the workers with these Ignition sections.
pub(crate) fn for_workers(name: &str, mut config: Value) -> Value {
    config["ignition"] = json!({"version": "3.5.0"});
    machine_config(name, "worker", json!({"config": config}))
}

pub(crate) fn taints(node: &Node) -> Vec<&str> {
    node.spec
        .iter()
        .flat_map(|spec| spec.taints.iter().flatten())
        .map(|taint| taint.key.as_str())
        .collect()
}

pub(crate) async fn logged(process: &Process, words: &str) -> String {
    let found = eventually(words, async || {
        Ok(process
            .log()
            .lines()
            .rfind(|line| line.contains(words))
            .map(str::to_owned))
    });
    found.await.unwrap()
}

#[track_caller]
pub(crate) fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in: {text}");
    }
}

pub(crate) const NO_NODES: [&str; 0] = [];

pub(crate) async fn get(process: &Process, path: &str) -> String {
    let line = logged(process, "serving metrics").await;
    let address = line
        .split(['=', '"'])
        .find(|word| word.starts_with("127.0.0.1:"))
        .unwrap();
    let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
    stream
        .write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())
        .await
        .unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await.unwrap();
    reply
}

pub(crate) async fn serves(process: &Process, path: &str, words: &str) {
    eventually(words, async || {
        Ok(get(process, path).await.contains(words).then_some(()))
    })
    .await
    .unwrap();
}
