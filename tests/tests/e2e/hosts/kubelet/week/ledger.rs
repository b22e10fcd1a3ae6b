//! Counts what happens to nodes and pods, from every version of them that the API server sends.
//!
//! It shares no code with the product.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use k8s_openapi::api::core::v1::{Node, Pod, PodCondition};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use mco_crds::names::annotation::{CORDON, DESIRED_CONFIG};
use mco_crds::names::label::PROGRAM;
use tokio::task::JoinSet;

use super::web_server::is_replica;
use crate::support::*;

/// What a step has cost the cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Cost {
    /// How often a node was sent to another rendered config.
    pub(super) updates: usize,
    /// How often mco-rs cordoned a node.
    pub(super) drains: usize,
    /// How many pods were evicted, by anyone. The operator's and the controller's do not count,
    /// because the scheduler decides which nodes have one.
    pub(super) evictions: usize,
    pub(super) reboots: usize,
}

impl Cost {
    pub(super) const NOTHING: Self = Self {
        updates: 0,
        drains: 0,
        evictions: 0,
        reboots: 0,
    };
}

/// The entries since the last [`Ledger::close`].
#[derive(Debug, Default)]
pub(super) struct Page {
    /// The ledger cannot see reboots, so those are 0.
    pub(super) cost: Cost,
    /// What was counted, in order, to explain a cost that is not the expected one.
    pub(super) entries: Vec<String>,
    pub(super) most_drained_at_once: usize,
    pub(super) fewest_ready_replicas: usize,
}

#[derive(Default)]
struct Books {
    nodes: BTreeMap<String, Node>,
    /// The pods by their UIDs.
    pods: BTreeMap<String, Pod>,
    evicted_pods: BTreeSet<String>,
    page: Page,
}

#[derive(Clone, Default)]
pub(super) struct Ledger(Arc<Mutex<Books>>);

impl Ledger {
    /// Adds the watches to `tasks`.
    pub(super) fn keep(client: &Client, tasks: &mut JoinSet<()>) -> Self {
        let ledger = Self::default();
        tasks.spawn(
            ledger
                .clone()
                .follow(Api::all(client.clone()), Books::enter_node),
        );
        tasks.spawn(
            ledger
                .clone()
                .follow(Api::all(client.clone()), Books::enter_pod),
        );
        ledger
    }

    /// Returns only if the watch has to begin again, since it may then have missed something.
    async fn follow<K: Kind>(self, api: Api<K>, enter: fn(&mut Books, K, Presence)) {
        let mut events = watcher(api, watcher::Config::default())
            .default_backoff()
            .boxed();
        let mut has_listed = false;
        while let Some(event) = events.next().await {
            let books = &mut self.0.lock().unwrap();
            match event {
                Ok(watcher::Event::Init) if has_listed => return,
                Ok(watcher::Event::InitDone) => has_listed = true,
                Ok(watcher::Event::InitApply(object) | watcher::Event::Apply(object)) => {
                    enter(books, object, Presence::Exists);
                }
                Ok(watcher::Event::Delete(object)) => enter(books, object, Presence::Deleted),
                Ok(watcher::Event::Init) | Err(_) => {}
            }
        }
    }

    pub(super) fn ready_replicas(&self) -> usize {
        self.0.lock().unwrap().ready_replicas()
    }

    /// The address of each replica of the web server that has one.
    pub(super) fn replica_addresses(&self) -> BTreeSet<String> {
        let books = self.0.lock().unwrap();
        let replicas = books.pods.values().filter(|pod| is_replica(pod));
        replicas
            .filter_map(|pod| pod.status.as_ref()?.pod_ip.clone())
            .collect()
    }

    /// Returns the present page, and begins a new one.
    pub(super) fn close(&self) -> Page {
        let mut books = self.0.lock().unwrap();
        let next_page = Page {
            cost: Cost::NOTHING,
            entries: Vec::new(),
            most_drained_at_once: books.drained_nodes(),
            fewest_ready_replicas: books.ready_replicas(),
        };
        std::mem::replace(&mut books.page, next_page)
    }
}

#[derive(PartialEq)]
enum Presence {
    Exists,
    Deleted,
}

impl Books {
    fn enter_node(&mut self, node: Node, presence: Presence) {
        let before = self.nodes.remove(&node.name_any()).unwrap_or_default();
        let desired = annotation_of(&node, DESIRED_CONFIG);
        if desired.starts_with("rendered-") && desired != annotation_of(&before, DESIRED_CONFIG) {
            self.page.cost.updates += 1;
            self.page
                .entries
                .push(format!("{} is sent to {desired}", node.name_any()));
        }
        if is_drained_by_us(&node) && !is_drained_by_us(&before) {
            self.page.cost.drains += 1;
            self.page
                .entries
                .push(format!("{} is drained", node.name_any()));
        }

        if presence == Presence::Exists {
            self.nodes.insert(node.name_any(), node);
        }
        self.page.most_drained_at_once = self.page.most_drained_at_once.max(self.drained_nodes());
    }

    fn enter_pod(&mut self, pod: Pod, presence: Presence) {
        let uid = pod.uid().unwrap();
        if is_evicted(&pod) && !is_placed_by_chance(&pod) && self.evicted_pods.insert(uid.clone()) {
            self.page.cost.evictions += 1;
            self.page
                .entries
                .push(format!("{} is evicted", pod.name_any()));
        }

        match presence {
            Presence::Exists => self.pods.insert(uid, pod),
            Presence::Deleted => self.pods.remove(&uid),
        };
        self.page.fewest_ready_replicas =
            self.page.fewest_ready_replicas.min(self.ready_replicas());
    }

    fn drained_nodes(&self) -> usize {
        self.nodes
            .values()
            .filter(|node| is_drained_by_us(node))
            .count()
    }

    fn ready_replicas(&self) -> usize {
        self.pods
            .values()
            .filter(|pod| is_replica(pod) && is_ready(pod))
            .count()
    }
}

fn is_drained_by_us(node: &Node) -> bool {
    is_cordoned(node) && annotation_of(node, CORDON) == "ours"
}

fn is_placed_by_chance(pod: &Pod) -> bool {
    let program = pod.labels().get(PROGRAM).map(String::as_str);
    matches!(
        program,
        Some("machine-config-operator" | "machine-config-controller")
    )
}

fn is_ready(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none() && true_condition(pod, "Ready").is_some()
}

/// The API server sets this condition when it admits an eviction. A pod whose node has been deleted
/// gets it too, with another reason.
fn is_evicted(pod: &Pod) -> bool {
    let reason =
        true_condition(pod, "DisruptionTarget").and_then(|condition| condition.reason.as_deref());
    reason == Some("EvictionByEvictionAPI")
}

fn true_condition<'a>(pod: &'a Pod, type_: &str) -> Option<&'a PodCondition> {
    let mut conditions = pod.status.as_ref()?.conditions.iter().flatten();
    conditions.find(|condition| condition.type_ == type_ && condition.status == "True")
}
