//! The configs loop, which is the only part of the controller that writes MachineConfigs.
//!
//! It writes two sorts of them, and only while the version gate is open:
//!
//! - A *generated* config is an input of rendering that the controller makes itself, from its
//!   templates or from a NodeConfig, a KubeletConfig or a ContainerRuntimeConfig.
//! - A *rendered* config is the merge of all the MachineConfigs that one pool selects.
//!
//! Start reading at `version_gate`, and then at `reconcile` in this file.
//!
//! | Module | What it does |
//! |---|---|
//! | `bootstrap` | Generates configs and renders once, from files to files |
//! | `warnings` | Publishes warnings about configs and rollout policies, in its own loop |
//! | `rendered` | Renders each pool, publishes the results, and prunes old rendered configs |
//! | `generated` | Keeps the generated configs up to date, and reports on what they come from |
//! | `observation` | Gathers what one reconcile works from |
//! | `generator_stores` | Gives the cached KubeletConfigs and ContainerRuntimeConfigs |
//! | `flags` | The flags that say how configs are generated |
//! | `writer` | Makes every write of a MachineConfig |
//! | `version_gate` | Compares the controller's version with the operator's |

mod bootstrap;
mod flags;
pub(crate) mod generated;
mod generator_stores;
mod observation;
pub(crate) mod rendered;
pub(crate) mod version_gate;
mod warnings;
mod writer;

use std::time::Duration;

use mco_common::{ApiError, Cluster, Context, Reconciler, Requeue, Triggers};

pub(crate) use self::bootstrap::Bootstrap;
pub(crate) use self::flags::{GeneratedConfigArgs, GeneratedConfigFlags};
use self::generated::{Regenerator, report_on_node_configs, update_controller_config_status};
use self::generator_stores::GeneratorStores;
use self::observation::Observation;
use self::rendered::{Pruner, Renderer};
use crate::metrics::Metrics;
use crate::observe::Caches;

/// The longest time between two reconciles.
///
/// Pruning depends on which configs the nodes use. A change to a node triggers this loop only
/// through the status of the node's pool, and some nodes are in no pool.
const RESYNC_INTERVAL: Duration = Duration::from_secs(30);

/// Starts the configs loop and the warnings loop.
pub(crate) fn start(
    context: &mut Context,
    caches: &Caches,
    controller_version: &str,
    flags: &GeneratedConfigFlags,
    metrics: &Metrics,
) {
    let generator_stores = GeneratorStores::new(caches, flags.generator_settings.clone());
    let triggers = Triggers::default()
        .on(caches.controller_configs.changes())
        .on(caches.configs.changes())
        .on(caches.pools.changes())
        .on(caches.policies.changes())
        .on(caches.backups.changes())
        .on(caches.machine_configurations.changes())
        .on(caches.kubelet_configs.changes())
        .on(caches.runtime_configs.changes());

    let reconciler = ConfigsReconciler {
        regenerator: Regenerator::new(context.cluster(), caches, &generator_stores, flags),
        renderer: Renderer::new(caches, metrics.render_blocked.clone()),
        pruner: Pruner::new(caches),
        controller_version: controller_version.to_owned(),
        cluster: context.cluster().clone(),
        caches: caches.clone(),
        generator_stores,
    };
    context.reconcile(reconciler, caches.node_configs.add_to(triggers));

    warnings::start(context, caches);
}

struct ConfigsReconciler {
    controller_version: String,
    cluster: Cluster,
    caches: Caches,
    generator_stores: GeneratorStores,
    regenerator: Regenerator,
    renderer: Renderer,
    pruner: Pruner,
}

impl Reconciler for ConfigsReconciler {
    const NAME: &'static str = "configs";

    /// Every step runs even if an earlier one has failed, so that one pool's trouble holds up no
    /// other pool. While the version gate is closed, the steps report but write no MachineConfig.
    async fn reconcile(&mut self) -> Result<Requeue, ApiError> {
        let Some(observation) = self.observe() else {
            return Ok(Requeue::default());
        };

        let generated = self.regenerator.regenerate(&observation).await;
        let render_errors = self.renderer.render_pools(&observation, &generated).await;
        let status_write =
            update_controller_config_status(&self.caches, &observation, &generated).await;
        let report_errors =
            report_on_node_configs(&self.cluster, &self.caches, &observation, &generated).await;
        let pruning_errors = self.pruner.protect_and_prune(&observation).await;

        let mut errors = render_errors;
        if let Err(error) = status_write {
            errors.push(error);
        }
        errors.extend(report_errors);
        errors.extend(pruning_errors);
        errors.extend(generated.errors);
        fail_on_most_serious(errors)?;

        let mut requeue = Requeue::default();
        requeue.at_latest = Some(RESYNC_INTERVAL);
        Ok(requeue)
    }
}

impl ConfigsReconciler {
    /// Reads the caches and checks the version gate. Returns `None` while a watch is behind.
    fn observe(&self) -> Option<Observation> {
        Observation::take(
            &self.caches,
            &self.generator_stores,
            &self.controller_version,
        )
    }
}

/// Fails with the first error that is not routine, or else with the first routine one. A routine
/// error causes no warning in the log, so it must not hide an error that would.
fn fail_on_most_serious(errors: Vec<ApiError>) -> Result<(), ApiError> {
    // `false` sorts before `true`, and `min_by_key` takes the first of equals.
    match errors.into_iter().min_by_key(ApiError::is_routine) {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unanswered(action: &str) -> ApiError {
        ApiError::Unknown {
            action: action.into(),
            message: "timed out".into(),
        }
    }

    #[test]
    fn the_first_error_that_is_not_routine_is_returned() {
        let errors = vec![ApiError::Stopped, unanswered("first"), unanswered("second")];

        assert_eq!(fail_on_most_serious(errors), Err(unanswered("first")));
    }

    #[test]
    fn a_routine_error_alone_still_fails_the_reconcile() {
        let errors = vec![ApiError::Stopped];

        assert_eq!(fail_on_most_serious(errors), Err(ApiError::Stopped));
    }
}
