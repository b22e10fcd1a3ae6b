//! MachineConfigPools: their targets, their status, and their rendered configs.
//!
//! A pool's *target* is the name of the rendered config in its `spec.configuration`.

use kube::ResourceExt;
use kube::api::ListParams;
use mco_crds::names::annotation;
use mco_crds::{Condition, MachineConfig, MachineConfigPool, MachineConfigPoolStatus};
use serde_json::{Value, json};

use super::cluster::Cluster;
use super::objects::motd;

/// The target of a pool for which nothing has been rendered yet.
const NO_TARGET: &str = "";

/// Changing a pool and what it is rendered from.
impl Cluster {
    /// Merges these fields into a pool's spec.
    pub(crate) async fn patch_pool(&self, pool: &str, spec: Value) {
        let patch = json!({"spec": spec});
        self.patch::<MachineConfigPool>(pool, patch).await;
    }

    pub(crate) async fn set_max_unavailable(&self, pool: &str, limit: impl Into<Value>) {
        let spec = json!({"maxUnavailable": limit.into()});
        self.patch_pool(pool, spec).await;
    }

    pub(crate) async fn pause(&self, pool: &str) {
        self.patch_pool(pool, json!({"paused": true})).await;
    }

    pub(crate) async fn resume(&self, pool: &str) {
        self.patch_pool(pool, json!({"paused": false})).await;
    }

    /// Applies a MachineConfig for the workers, and returns their new target once it is rendered.
    pub(crate) async fn retarget_workers(&self, config: Value) -> String {
        let before = self.target("worker").await;
        self.apply(config).await;
        self.wait_for_new_target("worker", &before).await
    }

    /// Sets `/etc/motd` for a pool, waits until all its nodes have that, and returns the target.
    pub(crate) async fn roll_out_motd(&self, pool: &str, text: &str) -> String {
        let before = self.target(pool).await;
        self.apply(motd(pool, text)).await;
        self.wait_for_rollout(pool, &before).await
    }

    /// Deletes all ConfigMaps in our namespace. In them, the controller keeps a second copy of
    /// each pool's rollout record.
    pub(crate) async fn delete_record_backups(&self) {
        self.delete_without_waiting("configmaps --all -n machine-config-system")
            .await;
    }

    /// Lets a MachineConfig be deleted while no controller is there to release it.
    pub(crate) async fn remove_finalizers(&self, config: &str) {
        let patch = json!({"metadata": {"finalizers": null}});
        self.patch::<MachineConfig>(config, patch).await;
    }

    /// Removes the finalizers of all MachineConfigs with `oc`, as the manual's steps for
    /// uninstalling do.
    pub(crate) async fn remove_all_finalizers_with_oc(&self) {
        let listing = self.oc("get mc -o name").await;
        let configs = listing.trim().replace('\n', " ");
        let patch = json!({"metadata": {"finalizers": null}});
        self.oc(&format!("patch {configs} --type=merge -p {patch}"))
            .await;
    }
}

/// Reading pools and configs.
impl Cluster {
    pub(crate) async fn pool(&self, name: &str) -> MachineConfigPool {
        self.get(name).await
    }

    pub(crate) async fn target(&self, pool: &str) -> String {
        self.pool(pool).await.spec.configuration.name
    }

    pub(crate) async fn config(&self, name: &str) -> MachineConfig {
        self.get(name).await
    }

    /// The names of all rendered configs in alphabetical order, without those that
    /// [`Cluster::let_controller_catch_up`] causes.
    pub(crate) async fn rendered_configs(&self) -> Vec<String> {
        let api = self.sandbox.api::<MachineConfig>();
        let configs = api.list_metadata(&ListParams::default()).await.unwrap();

        let mut names = Vec::new();
        for config in configs {
            let name = config.name_any();
            if name.starts_with("rendered-") && !name.contains("probe") {
                names.push(name);
            }
        }
        names
    }
}

/// Waiting for a pool. Except where noted, a status counts only if it describes the current spec.
impl Cluster {
    /// Waits until a pool and its status pass `test`, and returns the pool's target.
    pub(crate) async fn wait_for_target(
        &self,
        pool: &str,
        what: &str,
        test: impl Fn(&MachineConfigPool, &MachineConfigPoolStatus) -> bool,
    ) -> String {
        let found = self.sandbox.pool_where(pool, what, test).await.unwrap();
        found.spec.configuration.name
    }

    /// Waits until a pool has a target other than `before`, and returns that target.
    pub(crate) async fn wait_for_new_target(&self, pool: &str, before: &str) -> String {
        self.wait_for_target(pool, "to get a new target", |pool, _| {
            pool.spec.configuration.name != before
        })
        .await
    }

    /// Waits until a pool has any target, and returns it.
    pub(crate) async fn wait_for_first_target(&self, pool: &str) -> String {
        self.wait_for_new_target(pool, NO_TARGET).await
    }

    /// Waits until a pool's target is rendered from this many MachineConfigs, and returns it.
    pub(crate) async fn wait_for_sources(&self, pool: &str, count: usize) -> String {
        self.wait_for_target(pool, &format!("to have {count} sources"), |pool, _| {
            pool.spec.configuration.source.len() == count
        })
        .await
    }

    /// Waits until all nodes of a pool run a target other than `before`, and returns that target.
    pub(crate) async fn wait_for_rollout(&self, pool: &str, before: &str) -> String {
        self.sandbox.rolled_out(pool, before).await.unwrap()
    }

    /// Waits until all nodes of a pool run its target, whichever that is, and returns it.
    pub(crate) async fn wait_for_first_rollout(&self, pool: &str) -> String {
        self.wait_for_rollout(pool, NO_TARGET).await
    }

    /// Waits until all nodes of a pool run this config and are available.
    pub(crate) async fn wait_until_all_run(&self, pool: &str, config: &str) {
        self.wait_for_pool(pool, |status| {
            status.configuration.name == config && status.conditions.is_true("Updated")
        })
        .await;
    }

    /// Waits until a pool's status passes `test`, and returns the status.
    pub(crate) async fn wait_for_pool(
        &self,
        pool: &str,
        test: impl Fn(&MachineConfigPoolStatus) -> bool,
    ) -> MachineConfigPoolStatus {
        let what = "to have the expected status";
        let found = self
            .sandbox
            .pool_where(pool, what, |_, status| test(status));
        found.await.unwrap().status.unwrap()
    }

    /// Waits until a pool's condition is True, and returns the condition.
    pub(crate) async fn wait_for_condition(&self, pool: &str, type_: &str) -> Condition {
        self.wait_for_condition_where(pool, type_, |condition| condition.status == "True")
            .await
    }

    /// Waits until a pool has this condition and it is not True, and returns the condition.
    pub(crate) async fn wait_for_false_condition(&self, pool: &str, type_: &str) -> Condition {
        self.wait_for_condition_where(pool, type_, |condition| condition.status != "True")
            .await
    }

    /// Waits until a pool's condition RolloutWaiting is True, with this reason and with `words`
    /// in its message. The controller is what holds the pool here, and not `fleet.hold`.
    pub(crate) async fn wait_until_held(&self, pool: &str, reason: &str, words: &str) -> Condition {
        self.wait_for_condition_where(pool, "RolloutWaiting", |waiting| {
            waiting.status == "True" && waiting.reason == reason && waiting.message.contains(words)
        })
        .await
    }

    /// Waits until a pool has a condition of this type that passes `test`, and returns it.
    pub(crate) async fn wait_for_condition_where(
        &self,
        pool: &str,
        type_: &str,
        test: impl Fn(&Condition) -> bool,
    ) -> Condition {
        let status = self
            .wait_for_pool(pool, |status| {
                status.conditions.get(type_).is_some_and(&test)
            })
            .await;
        status.conditions.get(type_).unwrap().clone()
    }

    /// Waits until the rollout record that the controller stores on a pool passes `test`. The
    /// pool's status plays no part.
    pub(crate) async fn wait_for_record(&self, pool: &str, test: impl Fn(&Value) -> bool) {
        self.wait_for(pool, "to have the expected record", |pool| {
            test(&rollout_record(pool))
        })
        .await;
    }
}

/// The JSON in a pool's rollout annotation, or null if it is missing or unreadable.
fn rollout_record(pool: &MachineConfigPool) -> Value {
    match pool.annotations().get(annotation::ROLLOUT) {
        Some(text) => serde_json::from_str(text).unwrap_or(Value::Null),
        None => Value::Null,
    }
}
