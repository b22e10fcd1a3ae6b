//! The loop that hands a node the keys to the secrets of its desired config.
//!
//! A daemon can write any name into its own `desiredConfig`, so that annotation proves nothing. What
//! counts is the pool that the node's labels put it in, which a daemon cannot change.

use std::collections::BTreeMap;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Node;
use mco_common::{ApiError, Cluster, Context, Endpoint, Reconciler, Requeue, Snapshot, Triggers};
use mco_crds::diagnostic::abridged;
use mco_crds::names::annotation::KEY_ANSWER;
use mco_render::Target;
use mco_rollout::Fleet;
use mco_sealing::{Answer, DataKeys};
use serde_json::json;

use crate::observe::{CachedSecret, Caches, ClusterSnapshot, KeptValue};

const MAX_CONCURRENT_WRITES: usize = 32;

pub(crate) fn start(context: &mut Context, caches: &Caches) {
    let triggers = Triggers::default()
        .on(caches.fleet.subscribe())
        .on(caches.node_configs.secrets.changes());
    let reconciler = KeyRequestReconciler {
        cluster: context.cluster().clone(),
        caches: caches.clone(),
        answered: BTreeMap::new(),
    };
    context.reconcile(reconciler, triggers);
}

struct KeyRequestReconciler {
    cluster: Cluster,
    caches: Caches,
    /// By node name, the version of the node that has been answered. The cache may still show it.
    answered: BTreeMap<String, Box<str>>,
}

/// One node's request, and what it gets.
struct Decision {
    node: String,
    /// The answer is stored only if the node still has this version, and so the same labels.
    resource_version: Box<str>,
    request: Box<str>,
    /// The keys, or the reason for the refusal.
    keys: Result<DataKeys, String>,
}

impl Reconciler for KeyRequestReconciler {
    const NAME: &'static str = "keys";

    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let Some(secrets) = self.caches.node_configs.secrets.snapshot() else {
            return Ok(Requeue::default());
        };
        let decisions = self.caches.with_fleet(|snapshot, fleet| {
            self.answered
                .retain(|node, version| fleet.has_version(node, version));
            decide(&snapshot, fleet, &secrets)
        });
        let mut decisions = decisions.unwrap_or_default();
        decisions.retain(|decision| !self.answered.contains_key(&decision.node));

        let writes = decisions
            .into_iter()
            .map(|decision| answer(self.cluster.clone(), decision));
        let results: Vec<_> = futures::stream::iter(writes)
            .buffer_unordered(MAX_CONCURRENT_WRITES)
            .collect()
            .await;

        let mut outcome = Ok(Requeue::default());
        for result in results {
            match result {
                Ok(decision) => self
                    .answered
                    .extend([(decision.node, decision.resource_version)]),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }
}

fn decide(
    snapshot: &ClusterSnapshot,
    fleet: &Fleet,
    secrets: &Snapshot<CachedSecret>,
) -> Vec<Decision> {
    let mut decisions = Vec::new();
    for (node, request) in fleet.key_requests() {
        let config = snapshot.configs.get(&*node.desired);
        let keys = match (
            config.and_then(|config| config.target()),
            fleet.pool_of(node.name()),
        ) {
            (Some(target), Some(pool)) if target.is_for(pool) => keys_of(target, secrets),
            _ => Err(format!(
                "{} is not a config of this node's pool; the pool's next target replaces it",
                abridged(&node.desired)
            )),
        };
        decisions.push(Decision {
            node: node.name().to_owned(),
            resource_version: node.resource_version.clone(),
            request: request.into(),
            keys,
        });
    }
    decisions
}

fn keys_of(target: &Target, secrets: &Snapshot<CachedSecret>) -> Result<DataKeys, String> {
    let mut keys = DataKeys::new();
    for version in target.secret_versions() {
        let name = KeptValue::secret_name(version);
        let Some(CachedSecret::Kept(kept)) = secrets.get(&name).map(|secret| secret.value()) else {
            return Err(format!(
                "the Secret {}, which held a value that {} needs, is gone; restore it, or move the \
                 pool to a newer config",
                abridged(&name),
                target.name()
            ));
        };
        keys.insert(version.clone(), kept.key.clone());
    }
    Ok(keys)
}

async fn answer(cluster: Cluster, decision: Decision) -> Result<Decision, ApiError> {
    let node = &decision.node;
    let answer = match &decision.keys {
        Ok(keys) => Answer::granting(&decision.request, keys),
        Err(reason) => {
            tracing::warn!(node, reason, "refused a request for keys");
            Answer::refusing(&decision.request, reason)
        }
    };
    let patch = json!({"metadata": {"annotations": {KEY_ANSWER: answer.to_annotation()}}});
    let nodes = Endpoint::of::<Node>(None);
    cluster
        .patch(&nodes, node, &decision.resource_version, patch)
        .await?;
    Ok(decision)
}
