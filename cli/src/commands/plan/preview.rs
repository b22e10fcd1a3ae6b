//! Makes the change on a copy of the cluster, checks it, and forecasts its effect.

use mco_crds::names::condition::RENDER_BLOCKED;
use mco_manifests::{Kind, Manifests, Problem, Secrets};
use mco_render::Severity;

use crate::check::{
    check_machine_config, check_machine_configuration, check_pool, check_rollout_policy,
};
use crate::forecast::{PoolForecast, forecast};
use crate::output::Output;
use crate::output::changes::Comparison;
use crate::snapshot::{Pool, Snapshot};

/// The effect of a change on a cluster.
pub(super) struct Preview {
    pub(super) pools: Vec<PoolForecast>,
    /// The names of the pools that the change deletes.
    pub(super) deleted_pools: Vec<String>,
}

impl Preview {
    /// Fails if the change has errors. All problems go to `output`.
    pub(super) fn new(
        before: &Snapshot,
        applied: &Manifests,
        deleted: &Manifests,
        output: &mut Output,
    ) -> anyhow::Result<Self> {
        let mut after = before.clone();
        for manifest in deleted.objects.values() {
            after.delete(manifest, &mut output.problems);
        }
        for manifest in applied.objects.values() {
            after.apply(manifest, &mut output.problems);
        }

        check_applied_objects(&after, applied, &mut output.problems);
        let pools = forecast(before, &after, &mut output.problems);
        output.fail_on_errors()?;

        warn_of_caveats(before, &pools, output);
        Ok(Self {
            pools,
            deleted_pools: deleted_pools(before, &after),
        })
    }

    pub(super) fn has_changes(&self) -> bool {
        !self.pools.is_empty() || !self.deleted_pools.is_empty()
    }
}

/// Pairs a pool's old and new config, for printing.
pub(super) fn comparison(pool: &PoolForecast, secrets: Secrets) -> Comparison<'_> {
    Comparison {
        old: &pool.old,
        new: &pool.new,
        plan: &pool.plan,
        secrets,
    }
}

/// Checks only the objects from the files. A problem elsewhere in the cluster matters only if it
/// stops a render, and the render reports it then.
fn check_applied_objects(after: &Snapshot, applied: &Manifests, problems: &mut Vec<Problem>) {
    let pools: Vec<_> = after.pools().collect();

    for config in applied.of(Kind::MachineConfig) {
        if let Some(source) = after.source(&config.name) {
            check_machine_config(after, source, &pools, problems);
        }
    }
    for configuration in applied.of(Kind::MachineConfiguration) {
        check_machine_configuration(after, configuration, problems);
    }
    for policy in applied.of(Kind::RolloutPolicy) {
        check_rollout_policy(after, policy, problems);
    }
    for pool in &pools {
        if applied.get(Kind::MachineConfigPool, pool.name()).is_some() {
            check_pool(pool, problems);
        }
    }
}

/// Warns of what makes the forecast incomplete, or delays it.
fn warn_of_caveats(before: &Snapshot, forecasts: &[PoolForecast], output: &mut Output) {
    if before.nodes.is_empty() && !forecasts.is_empty() {
        output.warn(
            "no nodes are known, so none are listed",
            "add the nodes to the dump",
        );
    }

    for forecast in forecasts {
        if let Some(pool) = before.find_pool(&forecast.name)
            && is_version_gate_closed(&pool)
        {
            output.problems.push(pool.object.problem(
                Severity::Warning,
                &[],
                "the version gate is closed",
                "this change waits for the upgrade, and rolls out together with it",
            ));
        }
    }
}

/// The version gate holds back new renders while the operator and the controller differ in version.
///
/// The condition is read from the JSON, so that it is found even if the rest of a dump's status
/// does not parse.
fn is_version_gate_closed(pool: &Pool) -> bool {
    let Some(conditions) = pool.object.value["status"]["conditions"].as_array() else {
        return false;
    };
    conditions
        .iter()
        .any(|condition| condition["type"] == RENDER_BLOCKED && condition["status"] == "True")
}

fn deleted_pools(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let mut names = Vec::new();
    for pool in before.pools() {
        if after.find_pool(pool.name()).is_none() {
            names.push(pool.name().to_owned());
        }
    }
    names
}
