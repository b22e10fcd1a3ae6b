//! Turns a MachineConfig's warnings into one event on it for each generation.

use std::collections::BTreeSet;

use mco_common::{ApiError, Cluster, Context, Event, Next, Reconciler, Store, Wake, listing};
use mco_crds::MachineConfig;

use crate::observe::{Caches, Config};

pub(super) fn start(context: &mut Context, caches: &Caches) {
    let warnings = Warnings {
        cluster: context.cluster().clone(),
        configs: caches.configs.clone(),
        told: BTreeSet::new(),
    };
    context.reconcile(warnings, Wake::default().on(caches.configs.changes()));
}

struct Warnings {
    cluster: Cluster,
    configs: Store<Config>,
    /// UIDs and generations.
    told: BTreeSet<(Option<String>, i64)>,
}

impl Reconciler for Warnings {
    const NAME: &'static str = "warnings";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let Some(configs) = self.configs.snapshot() else {
            return Ok(Next::default());
        };
        let told_before = std::mem::take(&mut self.told);
        for config in configs.values() {
            let diagnostics = config
                .source()
                .into_iter()
                .flat_map(|source| source.diagnostics());
            let warnings: Vec<_> = diagnostics
                .filter(|diagnostic| !diagnostic.is_error())
                .collect();
            if warnings.is_empty() {
                continue;
            }
            let generation = config.metadata.generation.unwrap_or_default();
            let key = (config.metadata.uid.clone(), generation);
            if !told_before.contains(&key) {
                let message = listing(
                    warnings.iter().map(ToString::to_string),
                    warnings.len(),
                    "\n",
                );
                let event =
                    Event::warning::<MachineConfig>(&config.metadata, "ConfigWarning", message);
                self.cluster
                    .publish(event.once_per(generation.to_string()))
                    .await;
            }
            self.told.insert(key);
        }
        Ok(Next::default())
    }
}
