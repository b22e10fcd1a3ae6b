//! Measures the rotation of a Secret that a NodeConfig puts on every node.
//!
//! Each daemon asks for the new value's key, and the controller seals that key for it. Real daemons
//! have cores of their own, so the stand-ins make their request keys before the clock starts, and
//! the answers are opened after it has stopped.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, anyhow, ensure};
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use kube::api::PartialObjectMeta;
use mco_crds::MachineConfig;
use mco_crds::names::NAMESPACE;
use mco_crds::names::annotation::{CURRENT_CONFIG, DESIRED_CONFIG, KEY_ANSWER, KEY_REQUEST, STATE};
use mco_render::HostConfig;
use mco_render::node_config::EncryptedValue;
use mco_sealing::{Answer, RequestKey};
use mco_tests::StandInDaemons;
use serde_json::{Value, json};

use super::CONTROLLER_MEMORY;
use super::cluster::{BenchCluster, RolloutCost};
use super::floor::{BlindClient, Floor};
use crate::objects::{annotate, node_config, node_name};
use crate::report::Report;

const NEW_VALUE: &str = "the new token";

/// Besides a taint, these are the start and the answer to the request for keys.
const WRITES_TO_EACH_NODE: usize = 2;

/// One daemon's side of the exchange of keys.
struct Exchange {
    key: RequestKey,
    request: String,
    /// The controller's answer.
    answer: OnceLock<String>,
}

type ExchangesByNode = HashMap<String, Exchange>;

pub(crate) async fn run(report: &mut Report, nodes: usize) -> anyhow::Result<()> {
    let file = json!({"path": "/etc/token", "secretKeyRef": {"name": "agent", "key": "token"}});
    let inputs = [secret("the old token"), node_config(file)];
    let cluster = BenchCluster::create_with(nodes, &inputs).await?;
    let exchanges = Arc::new(new_exchanges(nodes));
    let daemons = start_daemons(&cluster, exchanges.clone()).await?;

    let mut controller = cluster.start_controller().await?;
    let rotated = secret(NEW_VALUE);
    let rollout = cluster
        .measure_change(&controller, &daemons, &rotated)
        .await?;
    controller.terminate().await?;

    let target = cluster.wait_for_all_nodes(&daemons, |_| true).await?;
    let encrypted = encrypted_value_in(&cluster, &target).await?;
    for (node, exchange) in exchanges.iter() {
        let value = exchange.decrypt(&encrypted).context(node.clone())?;
        ensure!(value == NEW_VALUE.as_bytes(), "{node} got another value");
    }

    let floor = measure_floor(&cluster, &daemons, &rollout, &exchanges).await?;
    report.heading(&format!("A Secret's rotation on {nodes} nodes"))?;
    floor.compare(report, &rollout, 1.5)?;
    report.at_most(CONTROLLER_MEMORY, rollout.controller_mib, 50.0, "MiB")
}

fn secret(value: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "agent", "namespace": NAMESPACE},
        "stringData": {"token": value},
    })
}

fn new_exchanges(nodes: usize) -> ExchangesByNode {
    let mut exchanges = HashMap::new();
    for index in 0..nodes {
        let key = RequestKey::generate();
        let exchange = Exchange {
            request: key.request(),
            key,
            answer: OnceLock::new(),
        };
        exchanges.insert(node_name(index), exchange);
    }
    exchanges
}

impl Exchange {
    fn answer(&self) -> anyhow::Result<&str> {
        Ok(self.answer.get().context("the daemon got no answer")?)
    }

    /// Decrypts a value as the daemon would, with the key from its answer.
    fn decrypt(&self, value: &EncryptedValue) -> anyhow::Result<Vec<u8>> {
        let answer = Answer::to(&self.request, self.answer()?);
        let answer = answer.context("the answer is to another request")?;
        let keys = self.key.open(&answer.keys)?;
        let key = keys
            .get(&value.version)
            .context("the answer lacks the key")?;
        Ok(key.decrypt(&value.ciphertext)?)
    }
}

async fn start_daemons(
    cluster: &BenchCluster,
    exchanges: Arc<ExchangesByNode>,
) -> anyhow::Result<StandInDaemons> {
    let daemons = StandInDaemons::start_with(cluster.sandbox.plane.client(), move |node| {
        next_patch(node, exchanges.get(&node.name_any())?)
    });
    cluster.wait_for_all_nodes(&daemons, |_| true).await?;
    Ok(daemons)
}

/// A daemon asks for keys when it gets its turn, and is done when it has an answer.
fn next_patch(node: &PartialObjectMeta<Node>, exchange: &Exchange) -> Option<Value> {
    let annotations = node.annotations();
    let desired = annotations.get(DESIRED_CONFIG)?;
    if annotations.get(CURRENT_CONFIG)? == desired {
        return None;
    }
    if !annotations.contains_key(KEY_REQUEST) {
        return Some(annotate(
            json!({STATE: "Working", KEY_REQUEST: exchange.request}),
        ));
    }

    let answer = annotations.get(KEY_ANSWER)?;
    exchange.answer.get_or_init(|| answer.clone());
    Some(annotate(json!({
        CURRENT_CONFIG: desired,
        STATE: "Done",
        KEY_REQUEST: null,
        KEY_ANSWER: null,
    })))
}

async fn encrypted_value_in(cluster: &BenchCluster, name: &str) -> anyhow::Result<EncryptedValue> {
    let rendered = cluster.sandbox.api::<MachineConfig>().get(name).await?;
    let config = HostConfig::read(name, &json!(rendered.spec));
    let config = config.map_err(|errors| anyhow!("cannot read {name}: {errors:?}"))?;
    let first_secret = config.node_items().secrets().next();
    let (_, file) = first_secret.context("the rendered config has no secret")?;
    Ok(file.value.clone())
}

/// The blind client repeats the controller's answers, so the floor includes no cryptography.
async fn measure_floor(
    cluster: &BenchCluster,
    daemons: &StandInDaemons,
    rollout: &RolloutCost,
    exchanges: &ExchangesByNode,
) -> anyhow::Result<Floor> {
    let client = BlindClient::connect(cluster, daemons).await?;
    let answer = async |index| {
        let exchange = &exchanges[&node_name(index)];
        let patch = annotate(json!({KEY_ANSWER: exchange.answer()?}));
        client
            .answer_node(index, KEY_REQUEST, &exchange.request, &patch)
            .await
    };
    let writes = async {
        client.taint_as_in(rollout, WRITES_TO_EACH_NODE).await?;
        client
            .start_nodes(DESIRED_CONFIG, &cluster.initial_config)
            .await?;
        client.for_each_node(answer).await?;
        client.wait_for_initial_config().await
    };
    client.measure(writes).await
}
