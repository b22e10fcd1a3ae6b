//! Carries out the decisions about MachineConfigs and targets.

use std::sync::Arc;

use jiff::Timestamp;
use kube::ResourceExt;
use mco_common::{ApiError, Cluster, Event, Snapshot, Stored};
use mco_crds::names::IN_USE;
use mco_crds::{KubeletConfig, MachineConfig, MachineConfigPool};

use super::gate::{Closed, Open};
use super::retention::Care;
use super::target::{ConfigWrite, Decision};
use super::{current_revision, generated};
use crate::generators::{Generator, Kind};
use crate::observe::{Caches, Config, Pool};

pub(super) struct Writer {
    pub(super) caches: Caches,
    pub(super) cluster: Cluster,
}

impl Writer {
    pub(super) async fn put(
        &self,
        open: &Open,
        configs: &Snapshot<Config>,
        config: MachineConfig,
    ) -> Result<(), ApiError> {
        self.confirm(open)?;
        let name = config.name_any();
        match configs.get(&name) {
            Some(existing) => self.caches.configs.replace(existing, config).await?,
            None => self.caches.configs.create(&config).await?,
        }
        tracing::info!(name, "wrote a MachineConfig");
        Ok(())
    }

    pub(super) async fn delete(
        &self,
        open: &Open,
        config: &Stored<Config>,
    ) -> Result<(), ApiError> {
        self.confirm(open)?;
        self.caches.configs.delete(config).await?;
        tracing::info!(name = config.name(), "deleted a MachineConfig");
        Ok(())
    }

    pub(super) async fn take_care(
        &self,
        open: &Open,
        config: &Stored<Config>,
        care: Care,
    ) -> Result<(), ApiError> {
        if care == Care::Delete {
            return self.delete(open, config).await;
        }
        self.confirm(open)?;
        let others = config
            .metadata
            .finalizers
            .iter()
            .flatten()
            .map(String::as_str)
            .filter(|it| *it != IN_USE);
        let finalizers: Vec<_> = others
            .chain((care == Care::Protect).then_some(IN_USE))
            .collect();
        self.caches
            .configs
            .patch(
                config,
                serde_json::json!({"metadata": {"finalizers": finalizers}}),
            )
            .await
    }

    /// Writes the status of a KubeletConfig or a ContainerRuntimeConfig, and with it a KubeletConfig's warnings.
    pub(super) async fn report_on(
        &self,
        generator: &Stored<Generator>,
        failure: Option<&str>,
    ) -> Result<(), ApiError> {
        let status = generated::status(generator, failure, Timestamp::now());
        if status == generator.status {
            return Ok(());
        }
        let store = if generator.kind == Kind::Kubelet {
            &self.caches.kubelet_configs
        } else {
            &self.caches.runtime_configs
        };
        store.patch_status(generator, &status).await?;
        for warning in generator.output.iter().flat_map(|output| &output.warnings) {
            self.cluster
                .publish(Event::warning::<KubeletConfig>(
                    &generator.metadata,
                    "ConfigWarning",
                    warning.clone(),
                ))
                .await;
        }
        Ok(())
    }

    pub(super) async fn carry_out(
        &self,
        gate: &Result<Open, Closed>,
        configs: &Snapshot<Config>,
        pool: Arc<Stored<Pool>>,
        decision: Decision,
    ) -> (Arc<Stored<Pool>>, Result<(), ApiError>) {
        let outcome = async {
            match (gate, decision.write) {
                (Ok(open), Some(ConfigWrite::Whole(config))) => {
                    self.put(open, configs, *config).await?
                }
                (Ok(open), Some(ConfigWrite::Stamp { name, patch }))
                    if let Some(existing) = configs.get(&name) =>
                {
                    self.confirm(open)?;
                    self.caches.configs.patch(existing, patch).await?;
                }
                _ => {}
            }
            let Some(patch) = decision.pool_patch else {
                return Ok(());
            };
            self.caches.pools.patch(&pool, patch).await?;
            if let Some(target) = decision
                .aim
                .filter(|target| *target != pool.spec.target.name)
            {
                let rollback = pool
                    .rollback
                    .as_ref()
                    .filter(|rollback| rollback.to == target);
                let (reason, message) = match gate {
                    _ if let Some(it) = rollback => (
                        "RolledBack",
                        format!("Rolled back from {} to {target}: {}", it.from, it.reason),
                    ),
                    Ok(_) => (
                        "RenderedConfigGenerated",
                        format!("{target} successfully generated"),
                    ),
                    Err(_) => (
                        "RolledBack",
                        format!("Rolled back to {target} while the version gate is closed"),
                    ),
                };
                self.cluster
                    .publish(Event::normal::<MachineConfigPool>(
                        &pool.metadata,
                        reason,
                        message,
                    ))
                    .await;
                for warning in decision.warnings {
                    self.cluster
                        .publish(Event::warning::<MachineConfigPool>(
                            &pool.metadata,
                            "ConfigWarning",
                            warning.to_string(),
                        ))
                        .await;
                }
            }
            Ok(())
        };
        let outcome = outcome.await;
        (pool, outcome)
    }

    /// A pass over many pools takes a while, so the gate is looked at again before each write.
    fn confirm(&self, open: &Open) -> Result<(), ApiError> {
        match current_revision(&self.caches).flatten() {
            Some(revision) if revision == *open.revision() => Ok(()),
            _ => Err(ApiError::Stale {
                action: "write a MachineConfig".into(),
                message: "the ControllerConfig changed".into(),
            }),
        }
    }
}
