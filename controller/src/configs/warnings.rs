//! The warnings loop, which publishes the warnings about a MachineConfig or a RolloutPolicy as one
//! event for each generation of that object.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use mco_common::{
    ApiError, Cluster, Context, Event, Reconciler, Requeue, Store, Triggers, listing,
};
use mco_crds::{MachineConfig, RolloutPolicy};
use mco_render::Diagnostic;

use crate::observe::{CachedConfig, CachedPolicy, Caches};

pub(super) fn start(context: &mut Context, caches: &Caches) {
    let reconciler = WarningsReconciler {
        cluster: context.cluster().clone(),
        configs: caches.configs.clone(),
        policies: caches.policies.clone(),
        published: BTreeSet::new(),
    };
    let triggers = Triggers::default()
        .on(caches.configs.changes())
        .on(caches.policies.changes());
    context.reconcile(reconciler, triggers);
}

/// Identifies one version of one object's spec.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ObjectGeneration {
    uid: Option<String>,
    generation: i64,
}

struct WarningsReconciler {
    cluster: Cluster,
    configs: Store<CachedConfig>,
    policies: Store<CachedPolicy>,
    /// The generations whose warnings have been published.
    published: BTreeSet<ObjectGeneration>,
}

impl Reconciler for WarningsReconciler {
    const NAME: &'static str = "warnings";

    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let Some(configs) = self.configs.snapshot() else {
            return Ok(Requeue::default());
        };
        let Some(policies) = self.policies.snapshot() else {
            return Ok(Requeue::default());
        };

        // The set is built anew, so that it forgets old generations and deleted objects.
        let mut published = BTreeSet::new();
        for config in configs.values() {
            if let Some(source) = config.source() {
                let diagnostics = source.diagnostics();
                self.publish_once::<MachineConfig>(&config.metadata, diagnostics, &mut published)
                    .await;
            }
        }
        for policy in policies.values() {
            if let Ok(spec) = &policy.spec {
                self.publish_once::<RolloutPolicy>(
                    &policy.metadata,
                    &spec.warnings,
                    &mut published,
                )
                .await;
            }
        }
        self.published = published;

        Ok(Requeue::default())
    }
}

impl WarningsReconciler {
    /// Publishes an object's warnings, unless an earlier reconcile has done so. If the object has
    /// warnings, its generation is added to `published` either way.
    async fn publish_once<K: Resource<DynamicType = ()>>(
        &self,
        object: &ObjectMeta,
        diagnostics: &[Diagnostic],
        published: &mut BTreeSet<ObjectGeneration>,
    ) {
        let warnings: Vec<_> = diagnostics
            .iter()
            .filter(|diagnostic| !diagnostic.is_error())
            .collect();
        if warnings.is_empty() {
            return;
        }

        let generation = object.generation.unwrap_or_default();
        let object_generation = ObjectGeneration {
            uid: object.uid.clone(),
            generation,
        };
        if !self.published.contains(&object_generation) {
            let lines = warnings.iter().map(ToString::to_string);
            let message = listing(lines, warnings.len(), "\n");
            let event = Event::warning::<K>(object, "ConfigWarning", message)
                .once_per(generation.to_string());
            self.cluster.publish(event).await;
        }
        published.insert(object_generation);
    }
}
