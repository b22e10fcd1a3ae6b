//! The report loop, which keeps the status of ClusterOperator `machine-config` true.
//!
//! This file reads and writes the objects. [`status`] decides what the status says.

pub(crate) mod status;
#[cfg(test)]
mod tests;

use jiff::Timestamp;
use kube::Api;
use mco_common::{ApiError, Context, Raw, Reconciler, Requeue, Store, Stored, Triggers};
use mco_crds::names::CLUSTER_OPERATOR;
use mco_crds::{ClusterOperator, ClusterOperatorSpec, ClusterOperatorStatus, Condition};
use serde_json::{Value, json};
use tokio::sync::watch;

use self::status::StatusInputs;
use crate::pool::Pool;
use crate::release::Release;
use crate::sync::SyncState;

/// Starts the loop, and returns a channel with the operator's `Upgradeable` condition.
///
/// The ClusterVersion controller reads the condition from this channel, because the stored one may
/// be out of date after a restart. The channel holds `None` while the condition is unknown.
pub(crate) fn start(
    context: &mut Context,
    release: &Release,
    namespace: &str,
    pools: Store<Pool>,
    sync_state: watch::Receiver<SyncState>,
) -> watch::Receiver<Option<Condition>> {
    let client = context.cluster().client();
    let operators = context.store(
        Api::all(client),
        Some(CLUSTER_OPERATOR),
        |raw: Raw<ClusterOperator>| raw.status(),
    );
    let triggers = Triggers::default()
        .on(operators.changes())
        .on(pools.changes())
        .on(sync_state.clone());

    let report = ReportLoop {
        release: release.clone(),
        namespace: namespace.into(),
        operators,
        pools,
        sync_state,
        upgradeable: watch::Sender::new(None),
    };
    let upgradeable = report.upgradeable.subscribe();
    context.reconcile(report, triggers);
    upgradeable
}

struct ReportLoop {
    release: Release,
    namespace: String,
    operators: Store<ClusterOperatorStatus>,
    pools: Store<Pool>,
    sync_state: watch::Receiver<SyncState>,
    upgradeable: watch::Sender<Option<Condition>>,
}

impl Reconciler for ReportLoop {
    const NAME: &'static str = "report";

    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let (Some(operators), Some(pools)) = (self.operators.snapshot(), self.pools.snapshot())
        else {
            // A watch is down, so the cached pools cannot be trusted.
            self.upgradeable.send_replace(None);
            return Ok(Requeue::default());
        };
        let Some(stored) = operators.get(CLUSTER_OPERATOR) else {
            self.create_cluster_operator().await?;
            return Ok(Requeue::default());
        };

        let inputs = StatusInputs {
            release: &self.release,
            namespace: &self.namespace,
            sync_state: self.sync_state.borrow().clone(),
            pools: status::pools_by_name(&pools),
            now: Timestamp::now(),
        };
        let status = inputs.next_status(stored);

        self.publish_upgradeable(inputs.upgradeable());
        self.write_status(stored, &status).await?;

        let mut requeue = Requeue::default();
        requeue.at_latest = status::time_until_degraded(&status, inputs.now);
        Ok(requeue)
    }
}

impl ReportLoop {
    async fn create_cluster_operator(&self) -> Result<(), ApiError> {
        let operator = ClusterOperator::new(CLUSTER_OPERATOR, ClusterOperatorSpec::default());
        self.operators.create(&operator).await
    }

    fn publish_upgradeable(&self, condition: Condition) {
        let has_changed = self.upgradeable.borrow().as_ref() != Some(&condition);
        if has_changed {
            self.upgradeable.send_replace(Some(condition));
        }
    }

    /// Writes the status if it differs from the stored one.
    async fn write_status(
        &self,
        stored: &Stored<ClusterOperatorStatus>,
        status: &ClusterOperatorStatus,
    ) -> Result<(), ApiError> {
        if status == stored.value() {
            return Ok(());
        }
        let patch = merge_patch(stored, status);
        self.operators.patch_status(stored, &patch).await?;

        if status.versions != stored.versions {
            tracing::info!(
                version = self.release.payload_version,
                image = self.release.image,
                "published the version"
            );
        }
        Ok(())
    }
}

/// The merge patch that turns the `old` status into the `new` one.
///
/// A merge patch leaves alone the keys that it does not name. The patch therefore sets to null
/// each key that has left `extension`, such as that of a deleted pool.
fn merge_patch(old: &ClusterOperatorStatus, new: &ClusterOperatorStatus) -> Value {
    let mut patch = json!(new);
    if let Some(old_extension) = old.extension.as_object()
        && let Some(new_extension) = patch["extension"].as_object_mut()
    {
        for key in old_extension.keys() {
            new_extension.entry(key).or_insert(Value::Null);
        }
    }
    patch
}
