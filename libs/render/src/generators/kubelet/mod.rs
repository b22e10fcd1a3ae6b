//! Turns a KubeletConfig into a drop-in for the kubelet's config directory.
//!
//! | Module | Job |
//! |---|---|
//! | `fields` | The names and the types of the kubelet's fields |
//! | `values` | The kubelet's rules for the value of one field |
//! | `relations` | Its rules for fields that depend on each other |
//! | `resources` | Its rules for reserved resources and for eviction |
//! | `tls` | TLS security profiles |

mod fields;
mod relations;
mod resources;
mod tls;
mod values;

use mco_crds::KubeletConfigSpec;
use mco_crds::diagnostic::printable;
use serde_json::{Value, json};

pub use self::fields::kubelet_field_name;
use self::tls::TlsSettings;
pub use self::tls::kubelet_cipher_name;
use super::error::{GeneratorError, SpecProblem};
use super::output::{GeneratedFile, GeneratorOutput};

const STATIC_POD_PATH: &str = "staticPodPath";

/// Fields that may not be set, because a mistake in one of them takes a node out of its cluster.
const FORBIDDEN_FIELDS: [ForbiddenField; 7] = [
    ForbiddenField::top_level("cgroupDriver"),
    ForbiddenField::top_level("clusterDNS"),
    ForbiddenField::top_level("clusterDomain"),
    ForbiddenField::top_level("featureGates"),
    ForbiddenField::top_level("failSwapOn"),
    ForbiddenField {
        parent: Some("memorySwap"),
        name: "swapBehavior",
    },
    ForbiddenField::top_level(STATIC_POD_PATH),
];

/// OpenShift's hosts read this file to work out `systemReserved`. Other hosts ignore it.
const NODE_SIZING_FILE: &str = "/etc/node-sizing-enabled.env";

struct ForbiddenField {
    /// The top-level field that holds this one, if it is nested.
    parent: Option<&'static str>,
    name: &'static str,
}

impl ForbiddenField {
    const fn top_level(name: &'static str) -> Self {
        Self { parent: None, name }
    }
}

/// What the checks of one KubeletConfig have found.
#[derive(Default)]
struct Findings {
    /// These refuse the object.
    errors: Vec<SpecProblem>,
    /// These refuse the object too, unless its pools have its output already. An earlier release
    /// let them pass, so any new reason to refuse an object belongs here.
    faults: Vec<SpecProblem>,
    warnings: Vec<SpecProblem>,
}

pub(super) fn generate(
    mut spec: KubeletConfigSpec,
    dropin_path: String,
) -> Result<GeneratorOutput, GeneratorError> {
    // In a drop-in, a null would erase the host's own setting.
    spec.kubelet_config.retain(|_, value| !value.is_null());

    let mut findings = Findings::default();
    let as_read = fields::check(&spec.kubelet_config, &mut findings);
    let mut config = Value::Object(std::mem::take(&mut spec.kubelet_config));
    check_forbidden_fields(&config, &mut findings.errors);
    check_system_reservation(&config, &spec, &mut findings.errors);
    if findings.errors.is_empty() {
        // The same rules hold for these fields in another letter case.
        check_system_reservation(&as_read, &spec, &mut findings.faults);
    }
    check_log_level(&spec, &mut findings.errors);
    let tls = read_tls_profile(&spec, &mut findings.errors);
    values::check(&as_read, &mut findings.faults);
    resources::check(&as_read, &mut findings.faults);
    relations::check(&as_read, &mut findings);

    if !findings.errors.is_empty() {
        findings.errors.append(&mut findings.faults);
        return Err(GeneratorError::InvalidSettings(findings.errors));
    }
    let mut output = GeneratorOutput {
        faults: findings.faults,
        ..GeneratorOutput::default()
    };
    for warning in findings.warnings {
        output.warn(warning);
    }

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

fn check_forbidden_fields(config: &Value, problems: &mut Vec<SpecProblem>) {
    for field in FORBIDDEN_FIELDS {
        let parent = match field.parent {
            Some(parent) => &config[parent],
            None => config,
        };
        let value = match value_if_set(parent, field.name) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => continue,
        };

        let mut keys = Vec::from_iter(field.parent);
        keys.push(field.name);
        let cause = format!(
            "is not allowed to be set, but contains: {}",
            printable(&value)
        );
        let remedy = "remove it from spec.kubeletConfig";
        let problem = SpecProblem::in_kubelet_config(&keys, cause, remedy);
        problems.push(problem.in_upstreams_words(field.name));
    }
}

/// Checks that the settings which reserve resources for the system agree with each other.
fn check_system_reservation(
    config: &Value,
    spec: &KubeletConfigSpec,
    problems: &mut Vec<SpecProblem>,
) {
    if spec.auto_sizing_reserved == Some(true) && value_if_set(config, "systemReserved").is_some() {
        let field = "autoSizingReserved";
        let cause = "and systemReserved cannot be set together";
        problems.push(SpecProblem::new(&[field], cause, "remove one").in_upstreams_words(field));
    }

    let field = "systemReservedCgroup";
    if let Some(reserved) = value_if_set(config, field)
        && let Some(system) = value_if_set(config, "systemCgroups")
        && reserved != system
    {
        let cause = format!("({reserved}) must match systemCgroups ({system})");
        let problem = SpecProblem::in_kubelet_config(&[field], cause, "write the same in both");
        problems.push(problem.in_upstreams_words(field));
    }
}

fn check_log_level(spec: &KubeletConfigSpec, problems: &mut Vec<SpecProblem>) {
    if let Some(level) = spec.log_level
        && !(0..=10).contains(&level)
    {
        problems.push(SpecProblem::new(
            &["logLevel"],
            format!("is not valid [0,10]: {level}"),
            "write a number from 0 to 10",
        ));
    }
}

/// Returns `None` if the spec has no profile, or an invalid one.
fn read_tls_profile(
    spec: &KubeletConfigSpec,
    problems: &mut Vec<SpecProblem>,
) -> Option<TlsSettings> {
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
        let parent = match field.parent {
            Some(parent) => config.get_mut(parent),
            None => Some(&mut *config),
        };
        if field.name != STATIC_POD_PATH
            && let Some(Value::Object(parent)) = parent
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
        output.warn(SpecProblem::new(
            &["autoSizingReserved"],
            format!("has an effect only on hosts that read {NODE_SIZING_FILE}"),
            "elsewhere, set systemReserved",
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
        let spec = json!({"kubeletConfig": {"maxPod": 5, "syncFrequency": "1m0.5s"}});

        let output = generate_from(spec).unwrap();

        let warnings = output.warnings();
        assert_eq!(warnings.len(), 1, "{warnings:?}");
        assert!(warnings[0].contains("maxPod is not known"), "{warnings:?}");
        assert_eq!(output.faults(), []);
    }
}
