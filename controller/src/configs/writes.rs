//! Carries out the decisions about MachineConfigs.

use jiff::Timestamp;
use kube::ResourceExt;
use mco_common::{ApiError, Cluster, Event, Snapshot, Stored};
use mco_crds::{KubeletConfig, MachineConfig};

use super::gate::Open;
use super::generated;
use super::generator_stores::GeneratorStores;
use super::retention::Upkeep;
use super::target::ConfigWrite;
use crate::generators::{Generator, Kind};
use crate::observe::{CachedConfig, Caches};

pub(super) struct Writer {
    pub(super) caches: Caches,
    pub(super) generators: GeneratorStores,
    pub(super) cluster: Cluster,
}

impl Writer {
    pub(super) async fn put(
        &self,
        open: &Open,
        configs: &Snapshot<CachedConfig>,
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
        config: &Stored<CachedConfig>,
    ) -> Result<(), ApiError> {
        self.confirm(open)?;
        self.caches.configs.delete(config).await?;
        tracing::info!(name = config.name(), "deleted a MachineConfig");
        Ok(())
    }

    pub(super) async fn keep_up(
        &self,
        open: &Open,
        config: &Stored<CachedConfig>,
        upkeep: &Upkeep,
    ) -> Result<(), ApiError> {
        let Some(patch) = upkeep.patch(config) else {
            return self.delete(open, config).await;
        };
        self.confirm(open)?;
        self.caches.configs.patch(config, patch).await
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
            &self.generators.kubelet_configs
        } else {
            &self.generators.runtime_configs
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

    pub(super) async fn write_rendered(
        &self,
        open: &Open,
        configs: &Snapshot<CachedConfig>,
        write: ConfigWrite,
    ) -> Result<(), ApiError> {
        match write {
            ConfigWrite::Whole(config) => self.put(open, configs, *config).await,
            ConfigWrite::Stamp { name, patch } => {
                self.confirm(open)?;
                match configs.get(&name) {
                    Some(existing) => self.caches.configs.patch(existing, patch).await,
                    None => Ok(()),
                }
            }
        }
    }

    /// A pass over many pools takes a while, so the gate is looked at again before each write.
    fn confirm(&self, open: &Open) -> Result<(), ApiError> {
        if self.caches.is_at_revision(Some(open.revision())) {
            return Ok(());
        }
        Err(ApiError::Stale {
            action: "write a MachineConfig".into(),
            message: "the ControllerConfig changed".into(),
        })
    }
}
