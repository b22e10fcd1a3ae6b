//! Turns the warnings about a MachineConfig or a RolloutPolicy into one event on it for each generation.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use mco_common::{ApiError, Cluster, Context, Event, Next, Reconciler, Store, Wake, listing};
use mco_crds::{MachineConfig, RolloutPolicy};
use mco_render::Diagnostic;

use crate::observe::{CachedConfig, CachedPolicy, Caches};

pub(super) fn start(context: &mut Context, caches: &Caches) {
    let warnings = Warnings {
        cluster: context.cluster().clone(),
        configs: caches.configs.clone(),
        policies: caches.policies.clone(),
        told: BTreeSet::new(),
    };
    context.reconcile(
        warnings,
        Wake::default()
            .on(caches.configs.changes())
            .on(caches.policies.changes()),
    );
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ObjectGeneration {
    uid: Option<String>,
    generation: i64,
}

struct Warnings {
    cluster: Cluster,
    configs: Store<CachedConfig>,
    policies: Store<CachedPolicy>,
    told: BTreeSet<ObjectGeneration>,
}

impl Reconciler for Warnings {
    const NAME: &'static str = "warnings";

    async fn reconcile(&mut self) -> Result<Next, ApiError> {
        let (Some(configs), Some(policies)) = (self.configs.snapshot(), self.policies.snapshot())
        else {
            return Ok(Next::default());
        };
        let mut told = BTreeSet::new();
        for config in configs.values() {
            if let Some(source) = config.source() {
                told.extend(
                    self.tell::<MachineConfig>(&config.metadata, source.diagnostics())
                        .await,
                );
            }
        }
        for stored in policies.values() {
            if let Ok(policy) = &stored.spec {
                told.extend(
                    self.tell::<RolloutPolicy>(&stored.metadata, &policy.warnings)
                        .await,
                );
            }
        }
        self.told = told;
        Ok(Next::default())
    }
}

impl Warnings {
    /// Publishes an object's warnings, unless that has been done. Returns its generation if it has any.
    async fn tell<K: Resource<DynamicType = ()>>(
        &self,
        object: &ObjectMeta,
        diagnostics: &[Diagnostic],
    ) -> Option<ObjectGeneration> {
        let warnings: Vec<_> = diagnostics
            .iter()
            .filter(|diagnostic| !diagnostic.is_error())
            .collect();
        if warnings.is_empty() {
            return None;
        }
        let key = ObjectGeneration {
            uid: object.uid.clone(),
            generation: object.generation.unwrap_or_default(),
        };
        if !self.told.contains(&key) {
            let message = listing(
                warnings.iter().map(ToString::to_string),
                warnings.len(),
                "\n",
            );
            let event = Event::warning::<K>(object, "ConfigWarning", message);
            self.cluster
                .publish(event.once_per(key.generation.to_string()))
                .await;
        }
        Some(key)
    }
}
