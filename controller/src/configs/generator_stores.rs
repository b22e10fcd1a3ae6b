//! The cached KubeletConfigs and ContainerRuntimeConfigs, with what the renderer makes of them.

use std::sync::Arc;

use mco_common::{Store, Stored};
use mco_render::generators::{GeneratedConfig, GeneratorKind, GeneratorSettings};

use crate::observe::{CachedGenerator, CachedPool, Caches};

/// A KubeletConfig or a ContainerRuntimeConfig, together with what the renderer makes of it.
pub(super) struct Generator {
    pub(super) object: Arc<Stored<CachedGenerator>>,
    pub(super) generated: Arc<GeneratedConfig>,
}

impl Generator {
    pub(super) fn name(&self) -> &str {
        self.object.name()
    }

    pub(super) fn kind(&self) -> GeneratorKind {
        self.generated.kind()
    }

    /// Whether the generator applies to `pool`. An invalid selector selects no pool.
    pub(super) fn selects(&self, pool: &CachedPool) -> bool {
        match self.generated.pool_selector() {
            Ok(selector) => selector.matches(|key| pool.label(key)),
            Err(_) => false,
        }
    }
}

#[derive(Clone)]
pub(super) struct GeneratorStores {
    kubelet_configs: Store<CachedGenerator>,
    runtime_configs: Store<CachedGenerator>,
    settings: GeneratorSettings,
}

impl GeneratorStores {
    pub(super) fn new(caches: &Caches, settings: GeneratorSettings) -> Self {
        Self {
            kubelet_configs: caches.kubelet_configs.clone(),
            runtime_configs: caches.runtime_configs.clone(),
            settings,
        }
    }

    pub(super) fn of_kind(&self, kind: GeneratorKind) -> &Store<CachedGenerator> {
        match kind {
            GeneratorKind::KubeletConfig => &self.kubelet_configs,
            GeneratorKind::ContainerRuntimeConfig => &self.runtime_configs,
        }
    }

    /// The objects of both kinds that are not being deleted, or `None` while a watch is behind.
    pub(super) fn snapshot(&self) -> Option<Vec<Generator>> {
        let kubelet_configs = self.kubelet_configs.snapshot()?;
        let runtime_configs = self.runtime_configs.snapshot()?;

        let mut generators = Vec::new();
        for object in kubelet_configs.values().chain(runtime_configs.values()) {
            if object.metadata.deletion_timestamp.is_none() {
                generators.push(Generator {
                    object: object.clone(),
                    generated: object.generated(&self.settings),
                });
            }
        }
        Some(generators)
    }
}
