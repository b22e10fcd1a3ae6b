//! Merges a KubeletConfig into the kubelet's configuration, as OpenShift does.
//!
//! OpenShift writes the whole of `kubelet.conf` for each KubeletConfig, from a base that has the
//! release's defaults. Two further settings go into files of their own.

use std::collections::BTreeSet;

use mco_crds::diagnostic::quoted;
use mco_render::generators::{kubelet_field_name, parse_go_duration};
use serde_json::{Map, Value, json};

use super::release::Behavior;
use super::version::Version;

pub(crate) const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";
pub(crate) const NODE_SIZING_FILE: &str = "/etc/node-sizing-enabled.env";
pub(crate) const LOGGING_FILE: &str = "/etc/systemd/system/kubelet.service.d/20-logging.conf";

const SYSTEM_RESERVED: &str = "systemReserved";
const ENFORCEMENTS: &str = "enforceNodeAllocatable";

/// A key of `systemReserved` that goes into the node sizing file, and not into `kubelet.conf`.
struct SizedResource {
    key: &'static str,
    variable: &'static str,
    default: &'static str,
}

const SIZED_RESOURCES: [SizedResource; 3] = [
    SizedResource {
        key: "memory",
        variable: "SYSTEM_RESERVED_MEMORY",
        default: "1Gi",
    },
    SizedResource {
        key: "cpu",
        variable: "SYSTEM_RESERVED_CPU",
        default: "500m",
    },
    SizedResource {
        key: "ephemeral-storage",
        variable: "SYSTEM_RESERVED_ES",
        default: "1Gi",
    },
];

/// The numbers and switches whose `0` or `false` OpenShift cannot tell from an absent field. For
/// all others it can, and there the value counts as long as the base lacks the field.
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

/// The texts and times whose empty value or `0s` OpenShift writes. It drops that of all others.
const TEXTS_WITH_ZERO: [&str; 6] = [
    "containerLogMonitorInterval",
    "cpuCFSQuotaPeriod",
    "endpoint",
    "flushFrequency",
    "maxContainerRestartPeriod",
    "resolvConf",
];

fn sized_resources(version: Version) -> &'static [SizedResource] {
    if version.has(Behavior::ReservesEphemeralStorage) {
        &SIZED_RESOURCES
    } else {
        &SIZED_RESOURCES[..2]
    }
}

/// Gives the fields of `spec.kubeletConfig` their right letter case, which OpenShift ignores.
pub(crate) fn normalize_case(spec: &mut Value) {
    let Some(Value::Object(fields)) = spec.get_mut("kubeletConfig") else {
        return;
    };
    for (name, value) in std::mem::take(fields) {
        match kubelet_field_name(&name) {
            Some(known_name) => fields.insert(known_name.to_owned(), value),
            None => fields.insert(name, value),
        };
    }
}

/// OpenShift takes `cpu: 1` for `cpu: "1"`.
pub(crate) fn quote_reservations(spec: &mut Value) {
    for field in ["kubeReserved", SYSTEM_RESERVED] {
        let Some(Value::Object(amounts)) = spec.pointer_mut(&format!("/kubeletConfig/{field}"))
        else {
            continue;
        };
        for amount in amounts.values_mut().filter(|amount| amount.is_number()) {
            *amount = Value::String(amount.to_string());
        }
    }
}

/// Whether this release refuses a merged configuration for naming two cgroups for the system.
pub(crate) fn has_different_system_cgroups(config: &Value, version: Version) -> bool {
    let cgroup = |field: &str| config[field].as_str().filter(|name| !name.is_empty());
    match (cgroup("systemCgroups"), cgroup("systemReservedCgroup")) {
        (Some(first), Some(second)) => {
            first != second && version.has(Behavior::RefusesDifferentSystemCgroups)
        }
        _ => false,
    }
}

/// The name of a setting that this release may write although we would not, in quotes.
pub(crate) fn setting_of_unknown_effect(spec: &Value, version: Version) -> Option<String> {
    for (name, value) in spec["kubeletConfig"].as_object()? {
        let may_be_new =
            kubelet_field_name(name).is_none() && version.has(Behavior::HasNewerKubeletThanOurs);
        let disables_static_pods =
            name == "staticPodPath" && value == "" && version.has(Behavior::AllowsNoStaticPods);
        if may_be_new || disables_static_pods {
            return Some(quoted(name));
        }
    }
    None
}

/// The configuration that results from `base` and the `settings` of a KubeletConfig.
pub(crate) fn merge(mut base: Value, settings: &Map<String, Value>, version: Version) -> Value {
    let mut settings = settings.clone();
    settings.retain(|name, _| kubelet_field_name(name).is_some());
    if let Some(Value::Object(reserved)) = settings.get_mut(SYSTEM_RESERVED) {
        for resource in sized_resources(version) {
            reserved.remove(resource.key);
        }
    }

    let protection = "protectKernelDefaults";
    if settings.get(protection) == Some(&json!(false))
        && version.has(Behavior::HonorsUnprotectedKernelDefaults)
        && let Some(fields) = base.as_object_mut()
    {
        fields.remove(protection);
    }

    merge_fields(&mut base, &settings);
    if version.has(Behavior::AdjustsEnforcementOfReservations) {
        adjust_enforcements(&mut base, &settings);
    }
    base
}

fn merge_fields(base: &mut Value, settings: &Map<String, Value>) {
    for (name, value) in settings {
        let is_zero = *value == json!(0) || *value == json!(false);
        if says_nothing(name, value) || (is_zero && !base[name].is_null()) {
            continue;
        }
        match value {
            Value::Object(fields) if base[name].is_object() => {
                merge_fields(&mut base[name], fields)
            }
            _ => base[name] = value.clone(),
        }
    }
}

/// The kubelet refuses to enforce the system's reservation when whole CPUs are reserved.
fn adjust_enforcements(config: &mut Value, settings: &Map<String, Value>) {
    let is_for_system = |item: &Value| {
        item.as_str()
            .is_some_and(|name| name.starts_with("system-"))
    };
    let mut enforcements = config[ENFORCEMENTS].as_array().cloned().unwrap_or_default();

    let reserves_cpus = !config["reservedSystemCPUs"].is_null();
    if reserves_cpus {
        enforcements.retain(|item| !is_for_system(item));
        if !enforcements.contains(&json!("pods")) {
            enforcements.insert(0, json!("pods"));
        }
        config[ENFORCEMENTS] = json!(enforcements);
    }

    let cgroup = "systemReservedCgroup";
    let drops_enforcement = settings.contains_key(ENFORCEMENTS)
        && !settings.contains_key(cgroup)
        && !enforcements.iter().any(is_for_system);
    if (reserves_cpus || drops_enforcement)
        && let Some(fields) = config.as_object_mut()
    {
        fields.remove(cgroup);
    }
}

/// Whether a field means the same as its absence.
fn says_nothing(name: &str, value: &Value) -> bool {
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

pub(crate) fn kubelet_conf_text(config: &Value, version: Version) -> String {
    if version.has(Behavior::WritesKubeletConfAsYaml) {
        mco_manifests::to_yaml(config)
    } else {
        format!("{config:#}\n")
    }
}

/// The dotted paths of the settings in a spec that go into the node sizing file.
pub(crate) fn sized_settings(spec: &Value, version: Version) -> Vec<String> {
    let mut paths = Vec::new();
    for resource in sized_resources(version) {
        if !spec["kubeletConfig"][SYSTEM_RESERVED][resource.key].is_null() {
            paths.push(format!("{SYSTEM_RESERVED}.{}", resource.key));
        }
    }
    paths
}

/// The text of [`NODE_SIZING_FILE`], if the spec calls for that file.
pub(crate) fn node_sizing_text(spec: &Value, version: Version) -> Option<String> {
    let is_automatic = if sized_settings(spec, version).is_empty() {
        spec["autoSizingReserved"].as_bool()?
    } else {
        false
    };

    let mut text = format!("NODE_SIZING_ENABLED={is_automatic}\n");
    for resource in sized_resources(version) {
        let written = spec["kubeletConfig"][SYSTEM_RESERVED][resource.key].as_str();
        text += &format!(
            "{}={}\n",
            resource.variable,
            written.unwrap_or(resource.default)
        );
    }
    Some(text)
}

/// The text of [`LOGGING_FILE`], if the spec calls for that file.
pub(crate) fn logging_text(spec: &Value) -> Option<String> {
    let level = spec["logLevel"].as_i64()?;
    Some(format!(
        "[Service]\nEnvironment=\"KUBELET_LOG_LEVEL={level}\"\n"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(base: Value, settings: Value, version: &str) -> Value {
        merge(
            base,
            settings.as_object().unwrap(),
            version.parse().unwrap(),
        )
    }

    #[test]
    fn a_zero_overrides_nothing_and_fills_only_an_optional_field() {
        let base = json!({"maxPods": 250, "podPidsLimit": 4096, "protectKernelDefaults": true});
        let settings = json!({
            "maxPods": 0,
            "podPidsLimit": 0,
            "podsPerCore": 0,
            "cpuCFSQuota": false,
            "protectKernelDefaults": false,
        });

        let expected = json!({"maxPods": 250, "podPidsLimit": 4096, "cpuCFSQuota": false});
        assert_eq!(merged(base, settings, "4.16"), expected);
    }

    #[test]
    fn maps_merge_by_key_and_unknown_or_sized_settings_stay_out() {
        let base = json!({"evictionHard": {"a": "1"}, "tlsCipherSuites": ["x", "y"]});
        let settings = json!({
            "evictionHard": {"b": "2"},
            "tlsCipherSuites": ["z"],
            "systemReserved": {"cpu": "1"},
            "maxPod": 1,
        });

        let expected = json!({"evictionHard": {"a": "1", "b": "2"}, "tlsCipherSuites": ["z"]});
        assert_eq!(merged(base, settings, "4.16"), expected);
    }

    #[test]
    fn reserved_cpus_end_the_enforcement_for_the_system_from_4_22_on() {
        let base = json!({
            "systemReservedCgroup": "/system.slice",
            "enforceNodeAllocatable": ["system-reserved-compressible"],
        });

        let config = merged(base, json!({"reservedSystemCPUs": "0"}), "4.22");

        assert_eq!(
            config,
            json!({"reservedSystemCPUs": "0", "enforceNodeAllocatable": ["pods"]})
        );
    }

    #[test]
    fn a_time_is_compared_by_its_length_but_a_quantity_by_its_text() {
        let written = json!({"syncFrequency": "5m", "kubeReserved": {"cpu": "60m"}});
        let stored = json!({"syncFrequency": "5m0s", "kubeReserved": {"cpu": "60m"}, "fileCheckFrequency": "0s"});
        let other_quantity = json!({"syncFrequency": "5m", "kubeReserved": {"cpu": "1h"}});

        assert!(is_same_configuration(&written, &stored));
        assert!(!is_same_configuration(&written, &other_quantity));
    }
}
