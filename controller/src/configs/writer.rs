//! Makes every write of a MachineConfig. Each method needs the version gate's token.

use kube::ResourceExt;
use mco_common::{ApiError, Snapshot, Stored};
use mco_crds::MachineConfig;
use serde_json::Value;

use super::version_gate::OpenVersionGate;
use crate::observe::{CachedConfig, Caches};

pub(super) struct ConfigWriter {
    caches: Caches,
}

impl ConfigWriter {
    pub(super) fn new(caches: &Caches) -> Self {
        Self {
            caches: caches.clone(),
        }
    }

    /// Replaces the config of the same name in `stored_configs`, or creates it if there is none.
    pub(super) async fn create_or_replace(
        &self,
        gate: &OpenVersionGate,
        stored_configs: &Snapshot<CachedConfig>,
        config: MachineConfig,
    ) -> Result<(), ApiError> {
        self.check_still_open(gate)?;

        let name = config.name_any();
        match stored_configs.get(&name) {
            Some(stored) => self.caches.configs.replace(stored, config).await?,
            None => self.caches.configs.create(&config).await?,
        }
        tracing::info!(name, "wrote a MachineConfig");
        Ok(())
    }

    pub(super) async fn patch(
        &self,
        gate: &OpenVersionGate,
        config: &Stored<CachedConfig>,
        patch: Value,
    ) -> Result<(), ApiError> {
        self.check_still_open(gate)?;

        self.caches.configs.patch(config, patch).await
    }

    pub(super) async fn delete(
        &self,
        gate: &OpenVersionGate,
        config: &Stored<CachedConfig>,
    ) -> Result<(), ApiError> {
        self.check_still_open(gate)?;

        self.caches.configs.delete(config).await?;
        tracing::info!(name = config.name(), "deleted a MachineConfig");
        Ok(())
    }

    /// A reconcile of many pools takes a while, and the ControllerConfig can change meanwhile. So
    /// each write first checks that the token is still for the present ControllerConfig.
    fn check_still_open(&self, gate: &OpenVersionGate) -> Result<(), ApiError> {
        if self.caches.is_at_revision(Some(gate.revision())) {
            return Ok(());
        }
        Err(ApiError::Stale {
            action: "write a MachineConfig".into(),
            message: "the ControllerConfig changed".into(),
        })
    }
}
