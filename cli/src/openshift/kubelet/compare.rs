//! Tells whether OpenShift writes the same file for two configurations of the kubelet.

use std::collections::BTreeSet;

use mco_render::generators::parse_go_duration;
use serde_json::{Value, json};

/// The fields in which OpenShift takes `0` or `false` for "not set". In any other field, it keeps
/// such a value only if the base lacks the field.
const FIELDS_WITHOUT_ZERO: [&str; 17] = [
    "enableContentionProfiling",
    "eventBurst",
    "evictionMaxPodGracePeriod",
    "kernelMemcgNotification",
    "kubeAPIBurst",
    "maxOpenFiles",
    "maxPods",
    "nodeLeaseDurationSeconds",
    "podsPerCore",
    "port",
    "protectKernelDefaults",
    "readOnlyPort",
    "registryBurst",
    "rotateCertificates",
    "runOnce",
    "serverTLSBootstrap",
    "verbosity",
];

/// The fields in which OpenShift keeps an empty text or the time `0s`. In any other field, it takes
/// such a value for "not set".
const TEXTS_WITH_ZERO: [&str; 6] = [
    "containerLogMonitorInterval",
    "cpuCFSQuotaPeriod",
    "endpoint",
    "flushFrequency",
    "maxContainerRestartPeriod",
    "resolvConf",
];

/// Whether a field means the same as its absence.
pub(super) fn says_nothing(name: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(_) if is_key_of_map(name) || TEXTS_WITH_ZERO.contains(&name) => false,
        Value::String(text) => text.is_empty() || text == "0s",
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.iter().all(|(name, value)| says_nothing(name, value)),
        Value::Bool(_) | Value::Number(_) => {
            (*value == json!(0) || *value == json!(false)) && FIELDS_WITHOUT_ZERO.contains(&name)
        }
    }
}

/// The dotted paths of the settings in which `config` differs from `other`, and which it has.
pub(crate) fn settings_differing_from(config: &Value, other: &Value) -> BTreeSet<String> {
    let mut paths = BTreeSet::new();
    for (name, value) in config.as_object().into_iter().flatten() {
        if says_nothing(name, value) {
            continue;
        }
        if value.is_object() {
            for inner_path in settings_differing_from(value, &other[name]) {
                paths.insert(format!("{name}.{inner_path}"));
            }
        } else if !is_same_value(name, value, &other[name]) {
            paths.insert(name.clone());
        }
    }
    paths
}

/// Whether OpenShift would write the same file for both configurations.
pub(crate) fn is_same_configuration(first: &Value, second: &Value) -> bool {
    settings_differing_from(first, second).is_empty()
        && settings_differing_from(second, first).is_empty()
}

/// Tells the key of a map, such as `cpu` or `memory.available`, from the name of a field.
fn is_key_of_map(name: &str) -> bool {
    name.contains('.') || ["cpu", "ephemeral-storage", "memory", "pid"].contains(&name)
}

/// Every field that holds a time has a name of several words. No key of a map has.
fn is_time_field(name: &str) -> bool {
    name.contains(char::is_uppercase) && !is_key_of_map(name)
}

/// OpenShift rewrites the time `5m` as `5m0s`. It leaves the values of maps as they are.
fn is_same_value(name: &str, first: &Value, second: &Value) -> bool {
    let seconds = |value: &Value| value.as_str().and_then(parse_go_duration);
    let is_same_time = seconds(first).is_some() && seconds(first) == seconds(second);
    first == second || (is_same_time && is_time_field(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_compared_by_its_length_but_a_quantity_by_its_text() {
        let written = json!({"syncFrequency": "5m", "kubeReserved": {"cpu": "60m"}});
        let stored = json!({"syncFrequency": "5m0s", "kubeReserved": {"cpu": "60m"}, "fileCheckFrequency": "0s"});
        let other_quantity = json!({"syncFrequency": "5m", "kubeReserved": {"cpu": "1h"}});

        assert!(is_same_configuration(&written, &stored));
        assert!(!is_same_configuration(&written, &other_quantity));
    }
}
