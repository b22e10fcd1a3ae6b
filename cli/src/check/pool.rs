//! Checks the spec of a MachineConfigPool.

use mco_manifests::{Object, Problem};
use mco_render::Severity;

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
/// Only this much of an unknown key is compared with the known ones, which bounds the work.
const MAX_COMPARED_KEY_BYTES: usize = 64;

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

/// Checks the keys of the mapping at `path`.
fn warn_of_unknown_keys(
    pool: &Object,
    path: &[&str],
    known_keys: &[&str],
    problems: &mut Vec<Problem>,
) {
    let mut value = &pool.value;
    for step in path {
        value = &value[step];
    }
    let Some(fields) = value.as_object() else {
        return;
    };

    for key in fields.keys() {
        if known_keys.contains(&key.as_str()) {
            continue;
        }
        let mut key_path = path.to_vec();
        key_path.push(key);
        let suggestion = most_similar_key(key, known_keys);
        problems.push(pool.problem(
            Severity::Warning,
            &key_path,
            "this key is unknown, and is ignored",
            &format!("check its indentation, or did you mean {suggestion}?"),
        ));
    }
}

fn most_similar_key<'a>(key: &str, known_keys: &[&'a str]) -> &'a str {
    let compared = &key[..key.floor_char_boundary(MAX_COMPARED_KEY_BYTES)];
    let candidates = known_keys.iter().copied();
    let nearest = candidates.min_by_key(|known| strsim::osa_distance(compared, known));
    nearest.unwrap_or_default()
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
