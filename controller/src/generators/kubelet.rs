//! A KubeletConfig as a drop-in for the kubelet's config directory.

use mco_crds::KubeletConfigSpec;
use serde_json::{Value, json};

use super::{Output, kubelet_fields, tls, unless};

/// A mistake in one of these takes a node out of its cluster.
const FORBIDDEN: [&str; 7] = [
    "/cgroupDriver",
    "/clusterDNS",
    "/clusterDomain",
    "/featureGates",
    "/failSwapOn",
    "/memorySwap/swapBehavior",
    "/staticPodPath",
];
const SIZING_FILE: &str = "/etc/node-sizing-enabled.env";

pub(super) fn generate(spec: KubeletConfigSpec) -> Result<Output, String> {
    let mut fields = spec.kubelet_config;
    // In a drop-in, a null would erase the host's own setting.
    fields.retain(|_, value| !value.is_null());
    let (mut problems, warnings) = kubelet_fields::check(&fields);
    let mut config = Value::Object(fields);
    let mut output = Output {
        warnings,
        stops_static_pods: config["staticPodPath"] == "",
        ..Output::default()
    };
    problems.extend(refusals(&config, spec.auto_sizing_reserved == Some(true)));
    if let Some(level) = spec.log_level.filter(|level| !(0..=10).contains(level)) {
        problems.push(format!(
            "spec.logLevel is not valid [0,10]: {level}; write a number from 0 to 10"
        ));
    }
    let tls = spec
        .tls_security_profile
        .as_ref()
        .map(tls::settings)
        .transpose();
    problems.extend(tls.as_ref().err().cloned());
    if !problems.is_empty() {
        return unless(problems, output);
    }

    // An empty value passes for "not set", so it must not reach the kubelet as "set to nothing".
    for pointer in FORBIDDEN
        .iter()
        .filter(|pointer| **pointer != "/staticPodPath")
    {
        let (parent, key) = pointer.rsplit_once('/').unwrap_or_default();
        config
            .pointer_mut(parent)
            .and_then(Value::as_object_mut)
            .map(|fields| fields.remove(key));
    }
    if let Some(level) = spec.log_level {
        config["logging"]["verbosity"] = level.into();
    }
    if let Ok(Some((version, ciphers))) = tls {
        (config["tlsMinVersion"], config["tlsCipherSuites"]) = (json!(version), json!(ciphers));
    }
    if let Some(enabled) = spec.auto_sizing_reserved {
        let defaults =
            "SYSTEM_RESERVED_MEMORY=1Gi\nSYSTEM_RESERVED_CPU=500m\nSYSTEM_RESERVED_ES=1Gi";
        output.files.push((
            SIZING_FILE.into(),
            format!("NODE_SIZING_ENABLED={enabled}\n{defaults}\n"),
        ));
        output.warnings.extend(enabled.then(|| {
            format!("spec.autoSizingReserved has an effect only on hosts that read {SIZING_FILE}; elsewhere, set systemReserved")
        }));
    }
    (config["apiVersion"], config["kind"]) = (
        json!("kubelet.config.k8s.io/v1beta1"),
        json!("KubeletConfiguration"),
    );
    Ok(Output {
        kubelet_dropin: Some(format!("{config:#}\n")),
        ..output
    })
}

fn refusals(config: &Value, auto_sizing: bool) -> Vec<String> {
    let set = |pointer| {
        config
            .pointer(pointer)
            .filter(|value| ![json!(null), json!(""), json!([]), json!({})].contains(value))
    };
    let forbidden = FORBIDDEN.into_iter().filter_map(|pointer| {
        let (field, value) = (pointer.rsplit('/').next()?, set(pointer)?);
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Some(format!(
            "KubeletConfiguration: {field} is not allowed to be set, but contains: {}; remove it from spec.kubeletConfig",
            mco_render::printable(&value)
        ))
    });
    let mut problems: Vec<_> = forbidden.collect();
    if auto_sizing && set("/systemReserved").is_some() {
        problems.push(
            "KubeletConfiguration: autoSizingReserved and systemReserved cannot be set together; remove one".into(),
        );
    }
    if let (Some(reserved), Some(system)) = (set("/systemReservedCgroup"), set("/systemCgroups"))
        && reserved != system
    {
        problems.push(format!(
            "KubeletConfiguration: systemReservedCgroup ({reserved}) must match systemCgroups ({system})"
        ));
    }
    problems
}

#[cfg(test)]
mod tests {
    use super::*;

    fn output(spec: Value) -> Result<Output, String> {
        generate(serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn the_dropin_has_what_was_asked_for_and_nothing_that_would_erase_a_setting() {
        let fields = json!({"maxPods": 500, "protectKernelDefaults": false, "clusterDNS": [], "port": null, "logging": {"format": "json"}});
        let spec = json!({"kubeletConfig": fields, "logLevel": 4, "tlsSecurityProfile": {"type": "Modern"}});
        let dropin: Value =
            serde_json::from_str(&output(spec).unwrap().kubelet_dropin.unwrap()).unwrap();
        let expected = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "maxPods": 500, "protectKernelDefaults": false, "logging": {"format": "json", "verbosity": 4},
            "tlsMinVersion": "VersionTLS13", "tlsCipherSuites": [],
        });
        assert_eq!(dropin, expected);
    }

    #[test]
    fn what_would_break_a_kubelet_is_refused_by_name() {
        for (fields, words) in [
            (
                json!({"cgroupDriver": "cgroupfs"}),
                "cgroupDriver is not allowed to be set, but contains: cgroupfs",
            ),
            (
                json!({"clusterDNS": ["1.1.1.1"]}),
                "clusterDNS is not allowed",
            ),
            (
                json!({"clusterDomain": "x"}),
                "clusterDomain is not allowed",
            ),
            (
                json!({"featureGates": {"A": true}}),
                "featureGates is not allowed",
            ),
            (
                json!({"failSwapOn": false}),
                "failSwapOn is not allowed to be set, but contains: false",
            ),
            (
                json!({"memorySwap": {"swapBehavior": "LimitedSwap"}}),
                "swapBehavior is not allowed",
            ),
            (
                json!({"staticPodPath": "/x"}),
                "staticPodPath is not allowed",
            ),
            (
                json!({"systemReserved": {"cpu": "1"}}),
                "cannot be set together",
            ),
            (
                json!({"systemReservedCgroup": "/a", "systemCgroups": "/b"}),
                "must match systemCgroups",
            ),
            (json!({"maxPods": "500"}), "spec.kubeletConfig.maxPods"),
            (
                json!({"kubeReserved": {"cpu": 1}}),
                "spec.kubeletConfig.kubeReserved",
            ),
            (json!({"syncFrequency": "5 minutes"}), "such as 1m30s"),
            (json!({"logging": 3}), "spec.kubeletConfig.logging"),
        ] {
            let error =
                output(json!({"kubeletConfig": fields, "autoSizingReserved": true, "logLevel": 2}))
                    .unwrap_err();
            assert!(error.contains(words), "{error}");
        }
        assert!(
            output(json!({"logLevel": 11}))
                .unwrap_err()
                .contains("spec.logLevel")
        );
    }

    #[test]
    fn an_unknown_field_is_a_warning() {
        let warnings = output(json!({"kubeletConfig": {"maxpods": 5, "syncFrequency": "1m0.5s"}}))
            .unwrap()
            .warnings;
        assert!(
            matches!(&warnings[..], [one] if one.contains("maxpods") && one.contains("write maxPods")),
            "{warnings:?}"
        );
    }
}
