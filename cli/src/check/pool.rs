//! Checks the spec of a MachineConfigPool.

use mco_manifests::{Object, Problem};
use mco_render::Severity;

use super::unknown_keys::warn_of_unknown_keys;
use crate::snapshot::Pool;

const SPEC_KEYS: [&str; 7] = [
    "machineConfigSelector",
    "nodeSelector",
    "maxUnavailable",
    "paused",
    "configuration",
    "pinnedImageSets",
    "osImageStream",
];
const SELECTOR_KEYS: [&str; 2] = ["matchLabels", "matchExpressions"];

pub(super) fn check_pool(pool: &Pool, problems: &mut Vec<Problem>) {
    report_invalid_fields(pool, problems);

    warn_of_unknown_keys(pool.object, &["spec"], &SPEC_KEYS, problems);
    for selector in ["machineConfigSelector", "nodeSelector"] {
        warn_of_unknown_keys(pool.object, &["spec", selector], &SELECTOR_KEYS, problems);
        warn_of_labels_without_value(pool.object, selector, problems);
    }
    warn_of_empty_node_selector(pool, problems);
}

fn report_invalid_fields(pool: &Pool, problems: &mut Vec<Problem>) {
    if let Err(error) = &pool.spec.configs {
        problems.push(Problem::of(error, pool.object));
    }
    if let Err(error) = &pool.spec.nodes {
        problems.push(Problem::of(error, pool.object));
    }
    if let Err(error) = &pool.spec.budget {
        problems.push(Problem::of(error, pool.object));
    }
}

fn warn_of_labels_without_value(pool: &Object, selector: &str, problems: &mut Vec<Problem>) {
    let Some(labels) = pool.value["spec"][selector]["matchLabels"].as_object() else {
        return;
    };
    for (key, value) in labels {
        if value.is_null() {
            problems.push(pool.problem(
                Severity::Warning,
                &["spec", selector, "matchLabels", key],
                "a label with no value is dropped from the selector",
                "write \"\"",
            ));
        }
    }
}

fn warn_of_empty_node_selector(pool: &Pool, problems: &mut Vec<Problem>) {
    if let Ok(selector) = &pool.spec.nodes
        && selector.is_empty()
    {
        problems.push(pool.object.problem(
            Severity::Warning,
            &["spec", "nodeSelector"],
            "it is empty, and so matches no node",
            "select a label, such as node-role.kubernetes.io/infra: \"\"",
        ));
    }
}
