//! The warnings loop, which publishes warnings as one event for each version of what they are about.
//!
//! Those about a MachineConfig or a RolloutPolicy go to that object. Those about a rendered config
//! as a whole go to its pool.

use std::collections::BTreeSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use mco_common::{
    ApiError, Cluster, Context, Event, Reconciler, Requeue, Store, Triggers, listing,
};
use mco_crds::{MachineConfig, MachineConfigPool, RolloutPolicy};
use mco_render::Diagnostic;
use tokio::sync::watch;

use crate::observe::{CachedConfig, CachedPolicy, CachedPool, Caches, RenderResults};

pub(super) fn start(context: &mut Context, caches: &Caches) {
    let reconciler = WarningsReconciler {
        cluster: context.cluster().clone(),
        configs: caches.configs.clone(),
        policies: caches.policies.clone(),
        pools: caches.pools.clone(),
        render_results: caches.render_results.subscribe(),
        published: BTreeSet::new(),
    };
    let triggers = Triggers::default()
        .on(caches.configs.changes())
        .on(caches.policies.changes())
        .on(caches.pools.changes())
        .on(caches.render_results.subscribe());
    context.reconcile(reconciler, triggers);
}

/// Identifies what a set of warnings is about.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ObjectVersion {
    uid: Option<String>,
    /// The object's generation or, for a pool, the name of its latest rendered config.
    version: String,
}

struct WarningsReconciler {
    cluster: Cluster,
    configs: Store<CachedConfig>,
    policies: Store<CachedPolicy>,
    pools: Store<CachedPool>,
    render_results: watch::Receiver<RenderResults>,
    /// The versions whose warnings have been published.
    published: BTreeSet<ObjectVersion>,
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
        let Some(pools) = self.pools.snapshot() else {
            return Ok(Requeue::default());
        };
        let render_results = self.render_results.borrow().clone();

        // The set is built anew, so that it forgets old versions and deleted objects.
        let mut published = BTreeSet::new();
        for config in configs.values() {
            // A NodeConfig gets its warnings itself, with its status.
            if let Some(source) = config.source()
                && source.node_config().is_none()
            {
                let object = &config.metadata;
                let publish = self.publish_once::<MachineConfig>(
                    object,
                    generation(object),
                    source.diagnostics(),
                );
                published.extend(publish.await);
            }
        }
        for policy in policies.values() {
            if let Ok(spec) = &policy.spec {
                let object = &policy.metadata;
                let publish =
                    self.publish_once::<RolloutPolicy>(object, generation(object), &spec.warnings);
                published.extend(publish.await);
            }
        }
        for (name, pool) in pools.iter() {
            if let Some(result) = render_results.for_pool(name)
                && let Some(rendered) = &result.configuration
            {
                let publish = self.publish_once::<MachineConfigPool>(
                    &pool.metadata,
                    rendered.name.clone(),
                    &result.warnings,
                );
                published.extend(publish.await);
            }
        }
        self.published = published;

        Ok(Requeue::default())
    }
}

impl WarningsReconciler {
    /// Publishes an object's warnings, unless an earlier reconcile has done so. Returns `None` if
    /// there are no warnings.
    async fn publish_once<K: Resource<DynamicType = ()>>(
        &self,
        object: &ObjectMeta,
        version: String,
        diagnostics: &[Diagnostic],
    ) -> Option<ObjectVersion> {
        let warnings: Vec<_> = diagnostics
            .iter()
            .filter(|diagnostic| !diagnostic.is_error())
            .collect();
        if warnings.is_empty() {
            return None;
        }

        let subject = ObjectVersion {
            uid: object.uid.clone(),
            version,
        };
        if !self.published.contains(&subject) {
            let lines = warnings.iter().map(ToString::to_string);
            let message = listing(lines, warnings.len(), "\n");
            let event = Event::warning::<K>(object, "ConfigWarning", message)
                .once_per(subject.version.clone());
            self.cluster.publish(event).await;
        }
        Some(subject)
    }
}

fn generation(object: &ObjectMeta) -> String {
    object.generation.unwrap_or_default().to_string()
}
