//! Reads the spec of a KubeletConfig as OpenShift does.

use mco_crds::diagnostic::quoted;
use mco_render::generators::kubelet_field_name;
use serde_json::Value;

use super::side_files::SYSTEM_RESERVED;
use crate::openshift::{Behavior, Version};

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

/// The name of a setting that this release may write although we would not, in quotes.
pub(crate) fn setting_of_unknown_effect(spec: &Value, version: Version) -> Option<String> {
    for (name, value) in spec["kubeletConfig"].as_object()? {
        let may_be_new =
            kubelet_field_name(name).is_none() && version.has(Behavior::HasNewerKubeletThanOurs);
        let disables_static_pods = name == "staticPodPath"
            && value == ""
            && version.has(Behavior::AllowsEmptyStaticPodPath);
        if may_be_new || disables_static_pods {
            return Some(quoted(name));
        }
    }
    None
}
