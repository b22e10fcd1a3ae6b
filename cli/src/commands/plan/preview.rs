//! Makes the change on a copy of the cluster, checks it, and forecasts its effect.

use mco_crds::names::condition::RENDER_BLOCKED;
use mco_manifests::{Form, Kind, Problem, Secrets};
use mco_render::Severity;
use mco_render::plan::Disruption;

use crate::change::{Change, Request};
use crate::check::check_objects;
use crate::forecast::{PoolForecast, forecast};
use crate::openshift::Version;
use crate::output::Output;
use crate::output::changes::Comparison;
use crate::snapshot::{Operator, Snapshot};

/// The effect of a change on a cluster.
pub(super) struct Preview {
    pub(super) pools: Vec<PoolForecast>,
    /// The names of the pools that the change deletes.
    pub(super) deleted_pools: Vec<String>,
    /// The objects that can change nodes, and whose effect is not known.
    pub(super) not_previewed: Vec<Problem>,
}

impl Preview {
    /// Fails if the change has errors. All problems go to `output`.
    pub(super) fn new(
        before: &Snapshot,
        request: &Request,
        output: &mut Output,
    ) -> anyhow::Result<Self> {
        let change = Change::make(before, request, &mut output.problems);

        // A problem elsewhere in the cluster matters only if it stops a render, which reports it.
        let edited = change.edits.iter().filter_map(|edit| edit.new.as_ref());
        let from_policies = edited.filter(|object| matches!(object.form, Form::Policy(_)));
        check_objects(
            &change.after,
            request.applied.iter().chain(from_policies),
            &mut output.problems,
        );
        let pools = forecast(&change, &mut output.problems);
        output.fail_on_errors()?;

        warn_of_caveats(before, &pools, output);
        let mut not_previewed = pools_built_into_images(&change.after, &pools);
        not_previewed.extend(pools.iter().filter_map(|pool| pool.unknown_outputs.clone()));
        not_previewed.extend(
            change
                .consequences
                .not_previewed
                .into_iter()
                .map(Problem::into_warning),
        );
        Problem::locate_and_sort(&mut not_previewed, output.secrets);
        Ok(Self {
            pools,
            deleted_pools: deleted_pools(before, &change.after),
            not_previewed,
        })
    }

    pub(super) fn has_changes(&self) -> bool {
        !self.pools.is_empty() || !self.deleted_pools.is_empty()
    }

    pub(super) fn is_complete(&self) -> bool {
        self.not_previewed.is_empty()
    }
}

/// Pairs a pool's old and new config, for printing.
pub(super) fn comparison(pool: &PoolForecast, secrets: Secrets) -> Comparison<'_> {
    Comparison {
        old: &pool.old,
        new: &pool.new,
        plan: &pool.plan,
        notes: &pool.notes,
        secrets,
    }
}

/// OpenShift can build a pool's config into an OS image. Whether a change then costs a new image and
/// a reboot is not known, unless it costs a reboot anyway.
fn pools_built_into_images(after: &Snapshot, forecasts: &[PoolForecast]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for os_config in after.manifests.of(Kind::MachineOSConfig) {
        for pool in forecasts {
            let is_for_pool = os_config.value["spec"]["machineConfigPool"]["name"] == pool.name;
            let spares_a_node = pool
                .nodes
                .iter()
                .any(|node| node.disruption() != Disruption::Reboot);
            if is_for_pool && spares_a_node {
                let problem = format!(
                    "it builds pool {} into an image, which may need a reboot",
                    pool.name
                );
                let problem = os_config.problem(Severity::Warning, &[], &problem, "expect one");
                problems.push(problem.without_file());
            }
        }
    }
    problems
}

/// Warns of what makes the forecast uncertain, or delays it.
fn warn_of_caveats(before: &Snapshot, forecasts: &[PoolForecast], output: &mut Output) {
    if forecasts.is_empty() {
        return;
    }
    if before.nodes.is_empty() {
        output.warn(
            "no nodes are known, so none are listed",
            "add the nodes to the dump",
        );
    }

    let newest = Version::NEWEST;
    match before.operator {
        Operator::OpenShiftOfUnknownVersion => {
            let problem = format!("the version of OpenShift is not known, so {newest} is assumed");
            output.warn(&problem, "name it with --openshift");
        }
        Operator::OpenShift(version) if !version.is_known() => {
            let problem = format!("OpenShift {version} is assumed to behave as {newest} does");
            output.warn(&problem, "update kubectl mco");
        }
        _ => {}
    }

    // The version gate holds back new renders while the operator and the controller differ.
    for forecast in forecasts {
        if let Some(pool) = before.find_pool(&forecast.name)
            && pool.has_true_condition(RENDER_BLOCKED)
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

fn deleted_pools(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    let mut names = Vec::new();
    for pool in before.pools() {
        if after.find_pool(pool.name()).is_none() {
            names.push(pool.name().to_owned());
        }
    }
    names
}
