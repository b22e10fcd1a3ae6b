//! Daemons that only write annotations, and cost little enough for thousands of nodes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use kube::api::{PartialObjectMeta, Patch, PatchParams};
use kube::runtime::watcher;
use kube::{Api, Client, ResourceExt};
use mco_crds::MachineConfig;
use mco_crds::names::annotation::{
    CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, LAST_APPLIED_DRAIN, REASON, STATE,
};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::invariants::{THEIR_CORDON, is_bad};

const CONNECTIONS: usize = 8;

/// How the daemons behave.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    /// They are done at once.
    Instant,
    /// They go through the drain handshake.
    Draining,
    /// They also fail on a bad config, and an administrator cordons `worker-1` for each of its updates.
    Troubled,
}

/// They stop when this is dropped.
pub struct StandIns {
    /// How many nodes are done with each config.
    done: watch::Receiver<HashMap<String, usize>>,
    _task: AbortOnDropHandle<()>,
}

impl StandIns {
    /// For all nodes.
    pub fn start(client: Client, manner: Manner) -> Self {
        let (sender, done) = watch::channel(HashMap::new());
        Self {
            done,
            _task: AbortOnDropHandle::new(tokio::spawn(run(client, manner, sender))),
        }
    }

    /// Waits until this many nodes are done with one config that passes `test`, and returns its name.
    pub async fn reach(&self, nodes: usize, test: impl Fn(&str) -> bool) -> anyhow::Result<String> {
        let find = |done: &HashMap<String, usize>| {
            done.iter()
                .find(|(name, count)| **count == nodes && test(name))
                .map(|it| it.0.clone())
        };
        Ok(find(
            &*self
                .done
                .clone()
                .wait_for(|done| find(done).is_some())
                .await?,
        )
        .unwrap_or_default())
    }
}

async fn run(client: Client, manner: Manner, done: watch::Sender<HashMap<String, usize>>) {
    let (mut configs, mut answers) = (HashMap::<String, String>::new(), JoinSet::new());
    let connections = Arc::new(Semaphore::new(CONNECTIONS));
    let mut events = watcher(
        Api::<PartialObjectMeta<Node>>::all(client.clone()),
        watcher::Config::default(),
    )
    .boxed();
    while let Some(event) = events.next().await {
        let node = match event {
            Ok(watcher::Event::Apply(node) | watcher::Event::InitApply(node)) => node,
            Ok(_) => continue,
            Err(_) => {
                tokio::time::sleep(Duration::from_millis(200)).await;
                continue;
            }
        };
        let said = |key| node.annotations().get(key).map_or("", String::as_str);
        let is_done = said(STATE) == "Done" && said(CURRENT_CONFIG) == said(DESIRED_CONFIG);
        let config = if is_done { said(CURRENT_CONFIG) } else { "" }.to_owned();
        let before = configs.insert(node.name_any(), config.clone());
        done.send_modify(|done| {
            before
                .and_then(|before| done.get_mut(&before))
                .into_iter()
                .for_each(|count| *count -= 1);
            done.extend(
                Some(&config)
                    .filter(|_| is_done)
                    .map(|it| (it.clone(), done.get(it).unwrap_or(&0) + 1)),
            );
        });
        answers.spawn(answer(client.clone(), manner, node, connections.clone()));
        while answers.try_join_next().is_some() {}
    }
}

/// Tries until the write is made, or the node has changed and so gets another answer.
async fn answer(
    client: Client,
    manner: Manner,
    node: PartialObjectMeta<Node>,
    connections: Arc<Semaphore>,
) {
    let attempt = async || {
        let Some(mut patch) = next(&client, manner, &node).await? else {
            return Ok(());
        };
        patch["metadata"]["resourceVersion"] = json!(node.resource_version());
        let _turn = connections.acquire().await;
        Api::<Node>::all(client.clone())
            .patch_metadata(
                &node.name_any(),
                &PatchParams::default(),
                &Patch::Merge(patch),
            )
            .await
            .map(drop)
    };
    while attempt()
        .await
        .is_err_and(|error| !matches!(error, kube::Error::Api(status) if status.code == 409))
    {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

async fn next(
    client: &Client,
    manner: Manner,
    node: &PartialObjectMeta<Node>,
) -> kube::Result<Option<Value>> {
    let [current, desired, state, wanted, applied] = [
        CURRENT_CONFIG,
        DESIRED_CONFIG,
        STATE,
        DESIRED_DRAIN,
        LAST_APPLIED_DRAIN,
    ]
    .map(|key| node.annotations().get(key).map_or("", String::as_str));
    let (drain, uncordon) = (format!("drain-{desired}"), format!("uncordon-{desired}"));
    let fails = async || {
        Ok::<_, kube::Error>(is_bad(&json!(
            Api::<MachineConfig>::all(client.clone())
                .get(desired)
                .await?
        )))
    };
    let cordon = |on: bool, mut annotations: Value| {
        annotations[THEIR_CORDON] = json!(on.then_some(""));
        Ok(Some(
            json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": on}}),
        ))
    };
    let annotations = match (manner, desired == current) {
        (Manner::Instant, true) => return Ok(None),
        (Manner::Instant, false) => json!({CURRENT_CONFIG: desired, STATE: "Done"}),
        (_, false) if wanted != drain => {
            let request = json!({STATE: "Working", REASON: "", DESIRED_DRAIN: drain});
            if manner == Manner::Troubled && node.name_any() == "worker-1" && state == "Done" {
                return cordon(true, request);
            }
            request
        }
        (_, true) if wanted.starts_with("drain-") => {
            json!({STATE: "Working", REASON: "", DESIRED_DRAIN: uncordon})
        }
        _ if wanted != applied => return Ok(None),
        (_, false) if state == "Degraded" => return Ok(None),
        (Manner::Troubled, false) if fails().await? => {
            json!({STATE: "Degraded", REASON: "it is bad"})
        }
        (_, false) => json!({CURRENT_CONFIG: desired, DESIRED_DRAIN: uncordon}),
        (_, true) if state != "Done" => json!({STATE: "Done"}),
        (_, true) if node.annotations().contains_key(THEIR_CORDON) => {
            return cordon(false, json!({}));
        }
        (_, true) => return Ok(None),
    };
    Ok(Some(json!({"metadata": {"annotations": annotations}})))
}
