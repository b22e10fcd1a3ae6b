//! Keeps ClusterOperator `machine-config` truthful.

pub(crate) mod status;

use jiff::Timestamp;
use kube::Api;
use mco_common::{ApiError, Context, Next, Raw, Reconciler, Store, Wake};
use mco_crds::{ClusterOperator, ClusterOperatorSpec, ClusterOperatorStatus, Condition, names};
use serde_json::{Value, json};
use tokio::sync::watch;

use self::status::Facts;
use crate::pool::Pool;
use crate::release::Release;
use crate::sync::Synced;

/// Returns our `Upgradeable` as soon as it is decided. After a restart the stored one may be out of date.
pub(crate) fn start(
    context: &mut Context,
    release: &Release,
    namespace: &str,
    pools: Store<Pool>,
    synced: watch::Receiver<Synced>,
) -> watch::Receiver<Option<Condition>> {
    let api = Api::all(context.cluster().client());
    let operators = context.store(
        api,
        Some(names::CLUSTER_OPERATOR),
        |raw: Raw<ClusterOperator>| raw.status(),
    );
    let wake = Wake::default()
        .on(operators.changes())
        .on(pools.changes())
        .on(synced.clone());
    let (upgradeable, receiver) = watch::channel(None);
    context.reconcile(
        Report {
            release: release.clone(),
            namespace: namespace.into(),
            operators,
            pools,
            synced,
            upgradeable,
        },
        wake,
    );
    receiver
}

struct Report {
    release: Release,
    namespace: String,
    operators: Store<ClusterOperatorStatus>,
    pools: Store<Pool>,
    synced: watch::Receiver<Synced>,
    upgradeable: watch::Sender<Option<Condition>>,
}

impl Reconciler for Report {
    const NAME: &'static str = "report";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let mut next = Next::default();
        let (Some(operators), Some(pools)) = (self.operators.snapshot(), self.pools.snapshot())
        else {
            self.upgradeable.send_replace(None);
            return Ok(next);
        };
        let Some(current) = operators.get(names::CLUSTER_OPERATOR) else {
            self.operators
                .create(&ClusterOperator::new(
                    names::CLUSTER_OPERATOR,
                    ClusterOperatorSpec::default(),
                ))
                .await?;
            return Ok(next);
        };
        let facts = Facts {
            release: &self.release,
            namespace: &self.namespace,
            synced: self.synced.borrow().clone(),
            pools: pools
                .iter()
                .map(|(name, pool)| (name.as_str(), &***pool))
                .collect(),
            now: Timestamp::now(),
        };
        let status = facts.status(current);
        let upgradeable = Some(facts.upgradeable());
        if *self.upgradeable.borrow() != upgradeable {
            self.upgradeable.send_replace(upgradeable);
        }
        next.at_latest = status::grace_left(&status, facts.now);
        if status != ***current {
            self.operators
                .patch_status(current, &patch(current, &status))
                .await?;
            if status.versions != current.versions {
                tracing::info!(
                    version = self.release.payload_version,
                    image = self.release.image,
                    "published the version"
                );
            }
        }
        Ok(next)
    }
}

/// A merge patch keeps the keys of a mapping that it does not name, so those of deleted pools are named with null.
fn patch(old: &ClusterOperatorStatus, new: &ClusterOperatorStatus) -> Value {
    let mut patch = json!(new);
    if let (Some(old), Some(new)) = (
        old.extension.as_object(),
        patch["extension"].as_object_mut(),
    ) {
        for key in old.keys() {
            new.entry(key).or_insert(Value::Null);
        }
    }
    patch
}
