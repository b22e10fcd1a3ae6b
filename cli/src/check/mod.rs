//! Finds mistakes in objects, for `validate` and `plan`. Mistakes that show only when MachineConfigs
//! are merged are found by rendering, and those of generators by [`crate::change`].

mod machine_config;
mod machine_configuration;
mod openshift;
mod pool;
mod rollout_policy;
mod unknown_keys;

use mco_manifests::{Kind, Object, Problem};

use self::machine_config::{check_machine_config, check_roles_without_pool};
use self::machine_configuration::check_machine_configuration;
use self::openshift::{check_name_of_only_object, check_pool_for_openshift};
use self::pool::check_pool;
use self::rollout_policy::check_rollout_policy;
use self::unknown_keys::check_keys_of_spec;
use crate::snapshot::{Origin, Pool, Snapshot};

/// Checks each of these manifests as it is in the snapshot.
pub(crate) fn check_objects<'a>(
    snapshot: &Snapshot,
    manifests: impl IntoIterator<Item = &'a Object>,
    problems: &mut Vec<Problem>,
) {
    let pools: Vec<_> = snapshot.pools().collect();
    for manifest in manifests {
        check_keys_of_spec(manifest, problems);
        match manifest.kind {
            Kind::MachineConfig if let Some(source) = snapshot.source(&manifest.name) => {
                check_machine_config(snapshot, source, &pools, problems);
            }
            Kind::MachineConfigPool if let Some(pool) = snapshot.find_pool(&manifest.name) => {
                check_pool(&pool, problems);
                if let Some(version) = snapshot.operator.openshift()
                    && snapshot.origin != Origin::Patch
                {
                    check_pool_for_openshift(&pool, version, problems);
                }
            }
            Kind::MachineConfiguration => check_machine_configuration(snapshot, manifest, problems),
            Kind::NodeConfig => problems.extend(manifest.check_keys_of_node_config()),
            Kind::RolloutPolicy => check_rollout_policy(snapshot, manifest, problems),
            _ if snapshot.origin != Origin::Patch => check_name_of_only_object(manifest, problems),
            _ => {}
        }
    }
}

/// Merges the MachineConfigs of each pool, and of each role whose pool is not in the snapshot.
pub(crate) fn check_merges(snapshot: &Snapshot, problems: &mut Vec<Problem>) {
    let pools: Vec<_> = snapshot.pools().collect();
    for pool in &pools {
        if should_render(snapshot, pool) {
            snapshot.render(pool, problems);
        }
    }
    check_roles_without_pool(snapshot, &pools, problems);
}

/// A pool that selects none of these files is not rendered, because it may get all its configs from
/// the cluster. An empty selector matches nothing anywhere, and rendering reports that.
fn should_render(snapshot: &Snapshot, pool: &Pool) -> bool {
    match &pool.spec.configs {
        Ok(selector) => selector.is_empty() || !snapshot.sources_of(pool).is_empty(),
        Err(_) => false,
    }
}
