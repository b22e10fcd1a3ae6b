//! Waiting until an object in a sandbox has reached some state.

use std::fmt::Debug;
use std::pin::pin;

use anyhow::bail;
use futures::StreamExt;
use kube::Resource;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::watch_object;
use mco_crds::names::{self, condition};
use mco_crds::{
    ClusterOperator, ClusterOperatorStatus, ClusterVersion, ClusterVersionStatus,
    MachineConfigPool, MachineConfigPoolStatus,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::Sandbox;
use crate::eventually::TIMEOUT;

impl Sandbox {
    /// Waits until an object exists and passes `test`. On a timeout, the error shows the object.
    pub async fn wait_for<K>(
        &self,
        name: &str,
        what: &str,
        test: impl Fn(&K) -> bool,
    ) -> anyhow::Result<K>
    where
        K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static,
        K: DeserializeOwned + Serialize,
    {
        let api = self.api::<K>();
        if let Some(object) = api.get_opt(name).await?
            && test(&object)
        {
            return Ok(object);
        }

        // A watch needs a connection of its own, but then costs much less than polling.
        let mut versions = pin!(watch_object(api, name).default_backoff());
        let deadline = Instant::now() + TIMEOUT;

        let mut last_seen = None;
        while let Ok(Some(version)) = timeout_at(deadline, versions.next()).await {
            match version {
                Ok(Some(object)) if test(&object) => return Ok(object),
                Ok(object) => last_seen = object,
                Err(error) => eprintln!("The watch of {name} failed, and starts again: {error}"),
            }
        }
        bail!(
            "gave up waiting for {} {name} {what}; last seen: {}",
            K::kind(&()),
            serde_json::json!(last_seen)
        )
    }

    /// Waits until a pool's status describes its current spec and passes `test`.
    pub async fn pool_where(
        &self,
        name: &str,
        what: &str,
        test: impl Fn(&MachineConfigPool, &MachineConfigPoolStatus) -> bool,
    ) -> anyhow::Result<MachineConfigPool> {
        self.wait_for(name, what, |pool: &MachineConfigPool| {
            let Some(status) = &pool.status else {
                return false;
            };
            Some(status.observed_generation) == pool.metadata.generation && test(pool, status)
        })
        .await
    }

    /// Waits until every node of a pool runs a target other than `before`, and returns that target.
    pub async fn rolled_out(&self, name: &str, before: &str) -> anyhow::Result<String> {
        let pool = self
            .pool_where(name, "to finish a new rollout", |pool, status| {
                let has_new_target = pool.spec.configuration.name != before;
                has_new_target && status.conditions.is_true(condition::UPDATED)
            })
            .await?;
        Ok(pool.spec.configuration.name)
    }

    /// Waits until our ClusterOperator's status passes `test`.
    pub async fn report_where(
        &self,
        what: &str,
        test: impl Fn(&ClusterOperatorStatus) -> bool,
    ) -> anyhow::Result<ClusterOperatorStatus> {
        let passes = |operator: &ClusterOperator| operator.status.as_ref().is_some_and(&test);
        let operator = self.wait_for(names::CLUSTER_OPERATOR, what, passes).await?;
        Ok(operator.status.unwrap_or_default())
    }

    /// Waits until our ClusterOperator lists this version or image.
    pub async fn reported(&self, version: &str) -> anyhow::Result<ClusterOperatorStatus> {
        self.report_where(&format!("to report {version}"), |status| {
            status.versions.iter().any(|entry| entry.version == version)
        })
        .await
    }

    /// Waits until the ClusterVersion's status is up to date, and a condition contains `words`.
    ///
    /// For this purpose a condition reads `<status> <reason>: <message>`, or `absent`.
    pub async fn version_says(
        &self,
        condition_type: &str,
        words: &str,
    ) -> anyhow::Result<ClusterVersionStatus> {
        let what = format!("to have {condition_type} with {words:?}");
        let version = self
            .wait_for(names::CLUSTER_VERSION, &what, |version: &ClusterVersion| {
                let Some(status) = &version.status else {
                    return false;
                };
                let is_current = Some(status.observed_generation) == version.metadata.generation;
                is_current && condition_text(status, condition_type).contains(words)
            })
            .await?;
        Ok(version.status.unwrap_or_default())
    }
}

fn condition_text(status: &ClusterVersionStatus, condition_type: &str) -> String {
    match status.conditions.get(condition_type) {
        Some(found) => format!("{} {}: {}", found.status, found.reason, found.message),
        None => "absent".to_owned(),
    }
}
