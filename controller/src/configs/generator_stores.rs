//! The caches of KubeletConfigs and ContainerRuntimeConfigs, which only the configs loop reads.

use std::sync::Arc;

use kube::Api;
use mco_common::{Context, Store, Stored};

use crate::generators::Generator;

#[derive(Clone)]
pub(super) struct GeneratorStores {
    pub(super) kubelet_configs: Store<Generator>,
    pub(super) runtime_configs: Store<Generator>,
}

impl GeneratorStores {
    pub(super) fn open(context: &mut Context) -> Self {
        let client = context.cluster().client();
        Self {
            kubelet_configs: context.store(Api::all(client.clone()), None, Generator::kubelet),
            runtime_configs: context.store(Api::all(client), None, Generator::runtime),
        }
    }

    /// The objects of both kinds that are not being deleted, or `None` while a watch is behind.
    pub(super) fn snapshot(&self) -> Option<Vec<Arc<Stored<Generator>>>> {
        let kubelet_configs = self.kubelet_configs.snapshot()?;
        let runtime_configs = self.runtime_configs.snapshot()?;

        let mut generators = Vec::new();
        for generator in kubelet_configs.values().chain(runtime_configs.values()) {
            if generator.metadata.deletion_timestamp.is_none() {
                generators.push(generator.clone());
            }
        }
        Some(generators)
    }
}
