//! Turns a KubeletConfig into a drop-in for the kubelet's config directory.

use mco_crds::KubeletConfigSpec;
use serde_json::{Value, json};

use super::error::{GeneratorError, Problem, fail_on};
use super::kubelet_fields;
use super::output::{GeneratedFile, GeneratorOutput};
use super::tls::TlsSettings;

const STATIC_POD_PATH: &str = "staticPodPath";

/// Fields that may not be set, because a mistake in one of them takes a node out of its cluster.
const FORBIDDEN_FIELDS: [ForbiddenField; 7] = [
    ForbiddenField::top_level("cgroupDriver"),
    ForbiddenField::top_level("clusterDNS"),
    ForbiddenField::top_level("clusterDomain"),
    ForbiddenField::top_level("featureGates"),
    ForbiddenField::top_level("failSwapOn"),
    ForbiddenField {
        parent: "/memorySwap",
        name: "swapBehavior",
    },
    ForbiddenField::top_level(STATIC_POD_PATH),
];

/// OpenShift's hosts read this file to work out `systemReserved`. Other hosts ignore it.
const NODE_SIZING_FILE: &str = "/etc/node-sizing-enabled.env";

struct ForbiddenField {
    /// A JSON pointer to the mapping that holds the field.
    parent: &'static str,
    name: &'static str,
}

impl ForbiddenField {
    const fn top_level(name: &'static str) -> Self {
        Self { parent: "", name }
    }
}

pub(super) fn generate(
    mut spec: KubeletConfigSpec,
    dropin_path: String,
) -> Result<GeneratorOutput, GeneratorError> {
    // In a drop-in, a null would erase the host's own setting.
    spec.kubelet_config.retain(|_, value| !value.is_null());

    let mut problems = Vec::new();
    let mut output = GeneratorOutput::default();
    kubelet_fields::check(&spec.kubelet_config, &mut problems, &mut output.warnings);
    let mut config = Value::Object(std::mem::take(&mut spec.kubelet_config));
    check_forbidden_fields(&config, &mut problems);
    check_system_reservation(&config, &spec, &mut problems);
    check_log_level(&spec, &mut problems);
    let tls = read_tls_profile(&spec, &mut problems);
    fail_on(problems)?;

    output.disables_static_pods = config[STATIC_POD_PATH] == "";
    remove_empty_forbidden_fields(&mut config);
    if let Some(level) = spec.log_level {
        config["logging"]["verbosity"] = json!(level);
    }
    if let Some(tls) = tls {
        config["tlsMinVersion"] = json!(tls.min_version);
        config["tlsCipherSuites"] = json!(tls.cipher_suites);
    }
    config["apiVersion"] = json!("kubelet.config.k8s.io/v1beta1");
    config["kind"] = json!("KubeletConfiguration");

    output.files.push(GeneratedFile {
        path: dropin_path,
        text: format!("{config:#}\n"),
    });
    add_node_sizing_file(&spec, &mut output);
    Ok(output)
}

/// The value of a field, unless it is absent or empty. Both count as "not set".
fn value_if_set<'a>(mapping: &'a Value, field: &str) -> Option<&'a Value> {
    match mapping.get(field)? {
        Value::Null => None,
        Value::String(text) if text.is_empty() => None,
        Value::Array(items) if items.is_empty() => None,
        Value::Object(fields) if fields.is_empty() => None,
        value => Some(value),
    }
}

fn check_forbidden_fields(config: &Value, problems: &mut Vec<Problem>) {
    for field in FORBIDDEN_FIELDS {
        if let Some(parent) = config.pointer(field.parent)
            && let Some(value) = value_if_set(parent, field.name)
        {
            let value = match value {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            let field = field.name;
            problems.push(Problem::ForbiddenKubeletField { field, value });
        }
    }
}

/// Checks that the settings which reserve resources for the system agree with each other.
fn check_system_reservation(config: &Value, spec: &KubeletConfigSpec, problems: &mut Vec<Problem>) {
    if spec.auto_sizing_reserved == Some(true) && value_if_set(config, "systemReserved").is_some() {
        problems.push(Problem::AutoSizingWithSystemReserved);
    }

    if let Some(reserved) = value_if_set(config, "systemReservedCgroup")
        && let Some(system) = value_if_set(config, "systemCgroups")
        && reserved != system
    {
        problems.push(Problem::SystemCgroupsDiffer {
            reserved: reserved.clone(),
            system: system.clone(),
        });
    }
}

fn check_log_level(spec: &KubeletConfigSpec, problems: &mut Vec<Problem>) {
    if let Some(level) = spec.log_level
        && !(0..=10).contains(&level)
    {
        problems.push(Problem::KubeletLogLevel(level));
    }
}

/// Returns `None` if the spec has no profile, or an invalid one.
fn read_tls_profile(spec: &KubeletConfigSpec, problems: &mut Vec<Problem>) -> Option<TlsSettings> {
    let profile = spec.tls_security_profile.as_ref()?;
    match TlsSettings::from_profile(profile) {
        Ok(settings) => Some(settings),
        Err(problem) => {
            problems.push(problem);
            None
        }
    }
}

/// A forbidden field that has passed the checks is empty. It counted as "not set" there, so it must
/// not reach the kubelet as "set to nothing". The exception is an empty `staticPodPath`, which is
/// the way to turn static pods off.
fn remove_empty_forbidden_fields(config: &mut Value) {
    for field in FORBIDDEN_FIELDS {
        if field.name != STATIC_POD_PATH
            && let Some(Value::Object(parent)) = config.pointer_mut(field.parent)
        {
            parent.remove(field.name);
        }
    }
}

fn add_node_sizing_file(spec: &KubeletConfigSpec, output: &mut GeneratorOutput) {
    let Some(enabled) = spec.auto_sizing_reserved else {
        return;
    };

    output.files.push(GeneratedFile {
        path: NODE_SIZING_FILE.into(),
        text: format!(
            "NODE_SIZING_ENABLED={enabled}\n\
             SYSTEM_RESERVED_MEMORY=1Gi\n\
             SYSTEM_RESERVED_CPU=500m\n\
             SYSTEM_RESERVED_ES=1Gi\n"
        ),
    });
    if enabled {
        output.warnings.push(format!(
            "spec.autoSizingReserved has an effect only on hosts that read {NODE_SIZING_FILE}; \
             elsewhere, set systemReserved"
        ));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generate_from(spec: Value) -> Result<GeneratorOutput, GeneratorError> {
        generate(serde_json::from_value(spec).unwrap(), "/dropin.conf".into())
    }

    #[track_caller]
    fn assert_refused(fields: Value, words: &str) {
        let spec = json!({"kubeletConfig": fields, "autoSizingReserved": true, "logLevel": 2});
        let error = generate_from(spec).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }

    #[test]
    fn the_dropin_has_what_was_asked_for_and_nothing_that_would_erase_a_setting() {
        let spec = json!({
            "kubeletConfig": {
                "maxPods": 500,
                "protectKernelDefaults": false,
                "clusterDNS": [],
                "port": null,
                "logging": {"format": "json"},
            },
            "logLevel": 4,
            "tlsSecurityProfile": {"type": "Modern"},
        });

        let output = generate_from(spec).unwrap();

        let dropin: Value = serde_json::from_str(&output.files[0].text).unwrap();
        let expected = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "maxPods": 500,
            "protectKernelDefaults": false,
            "logging": {"format": "json", "verbosity": 4},
            "tlsMinVersion": "VersionTLS13",
            "tlsCipherSuites": [],
        });
        assert_eq!(dropin, expected);
    }

    #[test]
    fn a_forbidden_field_is_refused_by_name() {
        assert_refused(
            json!({"cgroupDriver": "cgroupfs"}),
            "cgroupDriver is not allowed to be set, but contains: cgroupfs",
        );
        assert_refused(
            json!({"clusterDNS": ["1.1.1.1"]}),
            "clusterDNS is not allowed",
        );
        assert_refused(
            json!({"clusterDomain": "x"}),
            "clusterDomain is not allowed",
        );
        assert_refused(
            json!({"featureGates": {"A": true}}),
            "featureGates is not allowed",
        );
        assert_refused(
            json!({"failSwapOn": false}),
            "failSwapOn is not allowed to be set, but contains: false",
        );
        assert_refused(
            json!({"memorySwap": {"swapBehavior": "LimitedSwap"}}),
            "swapBehavior is not allowed",
        );
        assert_refused(
            json!({"staticPodPath": "/x"}),
            "staticPodPath is not allowed",
        );
    }

    #[test]
    fn reservations_that_contradict_each_other_are_refused() {
        assert_refused(
            json!({"systemReserved": {"cpu": "1"}}),
            "cannot be set together",
        );
        assert_refused(
            json!({"systemReservedCgroup": "/a", "systemCgroups": "/b"}),
            "must match systemCgroups",
        );
    }

    #[test]
    fn a_value_of_the_wrong_type_is_refused_by_name() {
        assert_refused(json!({"maxPods": "500"}), "spec.kubeletConfig.maxPods");
        assert_refused(
            json!({"kubeReserved": {"cpu": 1}}),
            "spec.kubeletConfig.kubeReserved",
        );
        assert_refused(json!({"syncFrequency": "5 minutes"}), "such as 1m30s");
        assert_refused(json!({"logging": 3}), "spec.kubeletConfig.logging");
    }

    #[test]
    fn a_log_level_above_ten_is_refused() {
        let error = generate_from(json!({"logLevel": 11})).unwrap_err();
        assert!(error.to_string().contains("spec.logLevel"), "{error}");
    }

    #[test]
    fn an_unknown_field_is_a_warning() {
        let spec = json!({"kubeletConfig": {"maxpods": 5, "syncFrequency": "1m0.5s"}});

        let warnings = generate_from(spec).unwrap().warnings;

        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert!(warnings[0].contains("maxpods"), "{warnings:?}");
        assert!(warnings[0].contains("write maxPods"), "{warnings:?}");
    }
}
