//! Merges the settings of a KubeletConfig into the kubelet's configuration.

use mco_render::generators::kubelet_field_name;
use serde_json::{Map, Value, json};

use super::compare::says_nothing;
use super::side_files::{SYSTEM_RESERVED, sized_resources};
use crate::openshift::{Behavior, Version};

pub(crate) const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";

const ENFORCEMENTS: &str = "enforceNodeAllocatable";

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

pub(crate) fn kubelet_conf_text(config: &Value, version: Version) -> String {
    if version.has(Behavior::WritesKubeletConfAsYaml) {
        mco_manifests::to_yaml(config)
    } else {
        format!("{config:#}\n")
    }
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
}
