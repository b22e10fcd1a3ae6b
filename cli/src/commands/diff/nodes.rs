//! Works out how two configs with templates differ on each of the nodes that get them.

use mco_manifests::Problem;
use mco_render::Provenance;
use mco_render::plan::{DisruptionPolicy, Plan, check_on_host};

use super::sides::Pair;
use crate::forecast::{TemplateFailures, TemplatedUpdate};
use crate::output::changes::Outcome;
use crate::snapshot::{Snapshot, has_templates};

/// There are no outcomes without templates, because all nodes then get the same files.
pub(super) fn outcomes_on_nodes(
    pair: &Pair,
    live: &Snapshot,
    policy: &DisruptionPolicy,
    problems: &mut Vec<Problem>,
) -> Vec<Outcome> {
    if !has_templates(&pair.old.config) && !has_templates(&pair.new.config) {
        return Vec::new();
    }
    let selectors = live.node_selectors();
    let mut nodes: Vec<_> = live.nodes.iter().collect();
    nodes.retain(|node| {
        let pool = selectors.membership(node).pool;
        pair.pools().any(|name| pool.as_deref() == Some(name))
    });

    let mut outcomes = Vec::new();
    let mut failures = TemplateFailures::default();
    for group in live.group_alike(&nodes) {
        let facts = group.facts.as_ref();
        let policy = facts.map_or_else(|| policy.clone(), |facts| policy.on_host(facts));
        let update = TemplatedUpdate {
            before: live,
            after: live,
            old: &pair.old.config,
            new: &pair.new.config,
            facts,
        };
        for variant in update.variants(&group.node_names, &mut failures) {
            let plan = Plan::new(&variant.old, &variant.new, &policy);
            let findings =
                facts.map(|facts| check_on_host(&variant.old, &variant.new, &plan, facts));
            let refusals = findings.unwrap_or_default().refusals;
            outcomes.extend(variant.outcomes(&plan.actions(), &refusals));
        }
    }
    problems.extend(failures.errors(live, &Provenance::default()));
    problems.extend(failures.unknown_outputs());
    Outcome::grouped(outcomes)
}
