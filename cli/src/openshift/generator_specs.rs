//! Prepares the spec of a KubeletConfig or a ContainerRuntimeConfig for our own checks, so that
//! they refuse what a release of OpenShift would.

use mco_manifests::{Kind, Object, Problem};
use mco_render::Severity;
use serde_json::Value;

use super::kubelet;
use super::release::Behavior;
use super::version::Version;

/// Only the newest releases have these settings.
pub(crate) const UNMODELLED_RUNTIME_SETTINGS: [&str; 3] = [
    "additionalArtifactStores",
    "additionalImageStores",
    "additionalLayerStores",
];

/// The spec of a generator, without what OpenShift allows and our own generator would refuse. What
/// only OpenShift refuses goes to `errors`.
pub(crate) fn spec_for_checks(
    object: &Object,
    version: Version,
    errors: &mut Vec<Problem>,
) -> Value {
    if object.kind == Kind::KubeletConfig {
        kubelet_spec_for_checks(object, version, errors)
    } else {
        runtime_spec_for_checks(object)
    }
}

/// The spec of a KubeletConfig as OpenShift reads it.
pub(crate) fn normalized_spec(object: &Object) -> Value {
    let mut spec = object.spec();
    kubelet::normalize_case(&mut spec);
    kubelet::quote_reservations(&mut spec);
    spec
}

fn kubelet_spec_for_checks(object: &Object, version: Version, errors: &mut Vec<Problem>) -> Value {
    let mut spec = normalized_spec(object);
    let mut refuse = |keys: &[&str], remedy| {
        let problem = format!("OpenShift {version} refuses this");
        errors.push(object.problem(Severity::Error, keys, &problem, remedy));
    };
    if version.has(Behavior::RefusesLogLevelZero) && spec["logLevel"] == 0 {
        refuse(&["spec", "logLevel"], "write a number from 1 to 10");
    }
    let timeout = "runtimeRequestTimeout";
    if version.has(Behavior::RefusesRuntimeRequestTimeout)
        && !spec["kubeletConfig"][timeout].is_null()
    {
        refuse(&["spec", "kubeletConfig", timeout], "remove it");
    }

    if let Some(Value::Object(settings)) = spec.get_mut("kubeletConfig") {
        if !version.has(Behavior::RefusesSwapSettings) {
            settings.remove("failSwapOn");
            settings.remove("memorySwap");
        }
        if !version.has(Behavior::RefusesDifferentSystemCgroups) {
            settings.remove("systemCgroups");
        }
    }
    spec
}

fn runtime_spec_for_checks(object: &Object) -> Value {
    let mut spec = object.spec();
    if let Some(Value::Object(settings)) = spec.get_mut("containerRuntimeConfig") {
        settings.retain(|name, _| !UNMODELLED_RUNTIME_SETTINGS.contains(&name.as_str()));
    }
    spec
}
