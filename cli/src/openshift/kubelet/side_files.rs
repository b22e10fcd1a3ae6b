//! The settings of a KubeletConfig that OpenShift puts into files of their own.

use serde_json::Value;

use crate::openshift::{Behavior, Version};

pub(crate) const NODE_SIZING_FILE: &str = "/etc/node-sizing-enabled.env";
pub(crate) const LOGGING_FILE: &str = "/etc/systemd/system/kubelet.service.d/20-logging.conf";

pub(super) const SYSTEM_RESERVED: &str = "systemReserved";

/// A key of `systemReserved` that goes into the node sizing file, and not into `kubelet.conf`.
pub(super) struct SizedResource {
    pub(super) key: &'static str,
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

pub(super) fn sized_resources(version: Version) -> &'static [SizedResource] {
    if version.has(Behavior::ReservesEphemeralStorage) {
        &SIZED_RESOURCES
    } else {
        &SIZED_RESOURCES[..2]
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
