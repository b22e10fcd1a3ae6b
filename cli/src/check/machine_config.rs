//! Checks a MachineConfig by itself, and checks that some pool selects it.

use std::collections::BTreeMap;

use mco_crds::names::{MASTER, WORKER, label};
use mco_crds::{LabelSelector, Selector};
use mco_manifests::Problem;
use mco_render::{Inputs, Settings, Severity, Source};
use serde::Deserialize;
use serde_json::json;

use crate::snapshot::{Origin, Pool, Snapshot, intended_role};

/// `pools` are all pools of the snapshot.
pub(super) fn check_machine_config(
    snapshot: &Snapshot,
    source: &Source,
    pools: &[Pool],
    problems: &mut Vec<Problem>,
) {
    problems.extend(snapshot.problems_of(source));

    // A patch may leave the role to its target.
    let is_selected = pools.iter().any(|pool| pool.selects(source));
    if !is_selected
        && snapshot.origin != Origin::Patch
        && let Some(remedy) = remedy_for_unselected(source, pools)
        && let Some(config) = snapshot.machine_config(source.name())
    {
        problems.push(config.problem(
            Severity::Warning,
            &["metadata", "labels"],
            "no pool selects it, so it reaches no node",
            &remedy,
        ));
    }
}

/// Merges the configs of each role whose pool is not among the files, as that pool probably would.
/// Some mistakes show only in a merged config.
pub(super) fn check_roles_without_pool(
    snapshot: &Snapshot,
    pools: &[Pool],
    problems: &mut Vec<Problem>,
) {
    let mut first_config_by_role = BTreeMap::new();
    for source in snapshot.sources() {
        if !pools.iter().any(|pool| pool.selects(source))
            && let Some(role) = source.label(label::ROLE)
            && let Some(config) = snapshot.machine_config(source.name())
        {
            first_config_by_role.entry(role).or_insert(config);
        }
    }

    // Problems of the MachineConfiguration itself are reported elsewhere.
    let configuration = snapshot.machine_configuration(&mut Vec::new());
    let mut settings =
        Settings::default().allowing(&configuration.irreconcilable_validation_overrides);
    settings.sources_are_partial = snapshot.origin == Origin::PartOfRepository;

    for (role, config) in first_config_by_role {
        let Some(selector) = usual_selector(role) else {
            continue;
        };
        let inputs = Inputs::select(&selector, snapshot.sources());
        let diagnostics = match inputs.render(role, &settings, None) {
            Ok(rendered) => rendered.warnings,
            Err(errors) => errors,
        };
        for diagnostic in &diagnostics {
            problems.push(snapshot.manifests.problem(diagnostic, config));
        }
    }
}

/// A custom pool takes a built-in pool's configs too. OpenShift's pool `arbiter` does not.
fn usual_selector(role: &str) -> Option<Selector> {
    let roles = match role {
        "arbiter" => vec![role],
        _ if role.contains(MASTER) => vec![role, MASTER],
        _ => vec![role, WORKER],
    };
    let has_role = json!({"key": label::ROLE, "operator": "In", "values": roles});
    let selector = LabelSelector::deserialize(json!({"matchExpressions": [has_role]})).ok()?;
    Selector::new(Some(&selector)).ok()
}

/// Returns `None` if the config is probably meant for a pool that exists outside these files.
fn remedy_for_unselected(source: &Source, pools: &[Pool]) -> Option<String> {
    let Some(role) = source.label(label::ROLE).filter(|role| !role.is_empty()) else {
        return Some(format!("add the label {}: {WORKER}", label::ROLE));
    };

    if let Some(hint) = intended_role(role) {
        return Some(hint);
    }

    // Only a cluster's pools have targets, and a cluster shows every pool that there is.
    let knows_all_pools = pools.iter().any(|pool| !pool.target().is_empty());
    if knows_all_pools {
        return Some("create a pool that selects its role".to_owned());
    }
    None
}
