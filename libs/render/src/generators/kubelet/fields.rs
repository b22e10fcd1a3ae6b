//! The fields of KubeletConfiguration v1beta1, and their types.
//!
//! A kubelet exits on a value of the wrong type, so such a value must never reach a node.

use serde_json::{Map, Value};
use strum::VariantArray;

use super::{FORBIDDEN_FIELDS, Findings};
use crate::generators::SpecProblem;
use crate::generators::duration::parse_go_duration;

/// The generator writes these itself, and another spelling beside its own would contradict it.
const GENERATED_FIELDS: [&str; 5] = [
    "apiVersion",
    "kind",
    "logging",
    "tlsCipherSuites",
    "tlsMinVersion",
];

/// The fields below the top level, by their dotted paths.
const NESTED_FIELDS: [(&str, FieldType); 25] = [
    ("authentication.anonymous", FieldType::Mapping),
    ("authentication.anonymous.enabled", FieldType::Boolean),
    ("authentication.webhook", FieldType::Mapping),
    ("authentication.webhook.cacheTTL", FieldType::Duration),
    ("authentication.webhook.enabled", FieldType::Boolean),
    ("authentication.x509", FieldType::Mapping),
    ("authentication.x509.clientCAFile", FieldType::String),
    ("authorization.mode", FieldType::String),
    ("authorization.webhook", FieldType::Mapping),
    (
        "authorization.webhook.cacheAuthorizedTTL",
        FieldType::Duration,
    ),
    (
        "authorization.webhook.cacheUnauthorizedTTL",
        FieldType::Duration,
    ),
    (
        "crashLoopBackOff.maxContainerRestartPeriod",
        FieldType::Duration,
    ),
    ("logging.format", FieldType::String),
    ("logging.options", FieldType::Mapping),
    ("logging.verbosity", FieldType::Int32),
    ("logging.vmodule", FieldType::List),
    ("registerWithTaints.key", FieldType::String),
    ("registerWithTaints.value", FieldType::String),
    ("reservedMemory.limits", FieldType::Mapping),
    ("reservedMemory.numaNode", FieldType::Int32),
    (
        "shutdownGracePeriodByPodPriority.priority",
        FieldType::Int32,
    ),
    (
        "shutdownGracePeriodByPodPriority.shutdownGracePeriodSeconds",
        FieldType::Int64,
    ),
    ("tracing.endpoint", FieldType::String),
    ("tracing.samplingRatePerMillion", FieldType::Int32),
    ("userNamespaces.idsPerPod", FieldType::Int64),
];

/// Checks the names and the types of `fields`, and returns the known ones under the names by which
/// the kubelet reads them. An unknown field is only a warning, because a newer kubelet may have it.
pub(super) fn check(fields: &Map<String, Value>, findings: &mut Findings) -> Value {
    let mut as_read = Map::new();
    for (name, value) in fields {
        let Some(known) = find_ignoring_case(name) else {
            findings.warnings.push(SpecProblem::in_kubelet_config(
                &[name],
                "is not known, and the kubelet may ignore it",
                "check its spelling",
            ));
            continue;
        };

        if known.name != name {
            let is_repeated = fields.contains_key(known.name) || as_read.contains_key(known.name);
            check_other_spelling(name, &known, is_repeated, findings);
        }
        if !known.field_type.accepts(value) {
            let remedy = known.field_type.remedy();
            let problem = SpecProblem::in_kubelet_config(&[name], "has the wrong type", remedy);
            if known.name == name {
                findings.errors.push(problem);
            } else {
                findings.faults.push(problem);
            }
        }
        let mut value = value.clone();
        if matches!(known.field_type, FieldType::Mapping | FieldType::List) {
            respell_nested_fields(&mut value);
        }
        as_read.insert(known.name.to_owned(), value);
    }

    check_nested_spellings(&as_read, findings);
    let as_read = Value::Object(as_read);
    check_nested_types(&as_read, findings);
    as_read
}

/// Gives the fields below the top level the names under which the kubelet reads them.
fn respell_nested_fields(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(respell_nested_fields),
        Value::Object(fields) => {
            for (written, mut field) in std::mem::take(fields) {
                respell_nested_fields(&mut field);
                let mut names = NESTED_FIELDS.iter().flat_map(|(path, _)| path.split('.'));
                let known = names.find(|name| is_same_to_kubelet(&written, name));
                fields.insert(known.map_or(written, str::to_owned), field);
            }
        }
        _ => {}
    }
}

/// Checks a field that is written in another letter case than its own.
fn check_other_spelling(
    written: &str,
    known: &KnownField,
    is_repeated: bool,
    findings: &mut Findings,
) {
    let name = known.name;
    let cause = format!("is read by the kubelet as {name}");
    if FORBIDDEN_FIELDS
        .iter()
        .any(|field| field.parent.unwrap_or(field.name) == name)
    {
        findings
            .faults
            .push(forbidden_in_any_case(&[written], name));
    } else if is_repeated || GENERATED_FIELDS.contains(&name) {
        let cause = format!("{cause}, which is set elsewhere too");
        let remedy = format!("write {name}, once");
        findings
            .faults
            .push(SpecProblem::in_kubelet_config(&[written], cause, remedy));
    } else {
        let remedy = format!("write {name}");
        findings
            .warnings
            .push(SpecProblem::in_kubelet_config(&[written], cause, remedy));
    }
}

fn check_nested_spellings(fields: &Map<String, Value>, findings: &mut Findings) {
    for forbidden in FORBIDDEN_FIELDS {
        if let Some(parent) = forbidden.parent
            && let Some(Value::Object(nested)) = fields.get(parent)
        {
            for written in nested.keys() {
                if written != forbidden.name && is_same_to_kubelet(written, forbidden.name) {
                    findings
                        .faults
                        .push(forbidden_in_any_case(&[parent, written], forbidden.name));
                }
            }
        }
    }
}

fn check_nested_types(config: &Value, findings: &mut Findings) {
    for (path, field_type) in NESTED_FIELDS {
        let keys: Vec<_> = path.split('.').collect();
        if values_at(config, &keys)
            .iter()
            .any(|value| !field_type.accepts(value))
        {
            let fault =
                SpecProblem::in_kubelet_config(&keys, "has the wrong type", field_type.remedy());
            findings.faults.push(fault);
        }
    }
}

/// The values that the keys lead to, through every item of a list on the way.
fn values_at<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    match (value, keys) {
        (Value::Null, _) => Vec::new(),
        (_, []) => vec![value],
        (Value::Array(items), _) => items
            .iter()
            .flat_map(|item| values_at(item, keys))
            .collect(),
        (_, [key, rest @ ..]) => values_at(&value[key], rest),
    }
}

fn forbidden_in_any_case(keys: &[&str], name: &str) -> SpecProblem {
    let cause = format!("is read by the kubelet as {name}, which is not allowed to be set");
    SpecProblem::in_kubelet_config(keys, cause, "remove it")
}

/// The name under which the kubelet reads a top-level field of its configuration, or `None` if it
/// has no such field. The kubelet ignores the case of letters.
pub fn kubelet_field_name(written_name: &str) -> Option<&'static str> {
    Some(find_ignoring_case(written_name)?.name)
}

struct KnownField {
    name: &'static str,
    field_type: FieldType,
}

fn find_ignoring_case(written_name: &str) -> Option<KnownField> {
    for &field_type in FieldType::VARIANTS {
        for &name in field_type.fields() {
            if is_same_to_kubelet(written_name, name) {
                return Some(KnownField { name, field_type });
            }
        }
    }
    None
}

/// Go compares names by Unicode's case folding, in which the Kelvin sign is a k and the long s is
/// an s. Going to upper case and back has the same effect.
fn is_same_to_kubelet(written_name: &str, known_name: &str) -> bool {
    let upper = written_name.chars().flat_map(char::to_uppercase);
    let folded = upper.flat_map(char::to_lowercase);
    folded.eq(known_name.chars().map(|letter| letter.to_ascii_lowercase()))
}

#[derive(Clone, Copy, VariantArray)]
enum FieldType {
    Boolean,
    Int32,
    Int64,
    Float,
    String,
    Duration,
    StringMap,
    StringList,
    List,
    Mapping,
}

impl FieldType {
    fn accepts(self, value: &Value) -> bool {
        match (self, value) {
            (Self::Boolean, Value::Bool(_))
            | (Self::Float, Value::Number(_))
            | (Self::String, Value::String(_))
            | (Self::List, Value::Array(_))
            | (Self::Mapping, Value::Object(_)) => true,
            (Self::Int32, _) if let Some(number) = value.as_i64() => i32::try_from(number).is_ok(),
            (Self::Int64, _) => value.is_i64(),
            (Self::Duration, Value::String(text)) => parse_go_duration(text).is_some(),
            (Self::StringMap, Value::Object(fields)) => fields.values().all(Value::is_string),
            (Self::StringList, Value::Array(items)) => items.iter().all(Value::is_string),
            _ => false,
        }
    }

    fn remedy(self) -> &'static str {
        match self {
            Self::Boolean => "write true or false, without quotes",
            Self::Int32 => "write a whole number of 32 bits, without quotes",
            Self::Int64 => "write a whole number, without quotes",
            Self::Float => "write a number, without quotes",
            Self::String => "write a string; a number needs quotes",
            Self::Duration => "write a time with its unit, such as 1m30s",
            Self::StringMap => "write a mapping of strings; a number needs quotes",
            Self::StringList => "write a list of strings",
            Self::List => "write a list",
            Self::Mapping => "write a mapping",
        }
    }

    /// The fields that have this type.
    fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Boolean => &[
                "cgroupsPerQOS",
                "cpuCFSQuota",
                "enableContentionProfiling",
                "enableControllerAttachDetach",
                "enableDebugFlagsHandler",
                "enableDebuggingHandlers",
                "enableProfilingHandler",
                "enableServer",
                "enableSystemLogHandler",
                "enableSystemLogQuery",
                "failCgroupV1",
                "failSwapOn",
                "kernelMemcgNotification",
                "localStorageCapacityIsolation",
                "makeIPTablesUtilChains",
                "mergeDefaultEvictionSettings",
                "protectKernelDefaults",
                "registerNode",
                "rotateCertificates",
                "runOnce",
                "seccompDefault",
                "serializeImagePulls",
                "serverTLSBootstrap",
                "singleProcessOOMKill",
            ],
            Self::Int32 => &[
                "containerLogMaxFiles",
                "containerLogMaxWorkers",
                "eventBurst",
                "eventRecordQPS",
                "evictionMaxPodGracePeriod",
                "healthzPort",
                "imageGCHighThresholdPercent",
                "imageGCLowThresholdPercent",
                "iptablesDropBit",
                "iptablesMasqueradeBit",
                "kubeAPIBurst",
                "kubeAPIQPS",
                "maxParallelImagePulls",
                "maxPods",
                "nodeLeaseDurationSeconds",
                "nodeStatusMaxImages",
                "oomScoreAdj",
                "podsPerCore",
                "port",
                "readOnlyPort",
                "registryBurst",
                "registryPullQPS",
            ],
            Self::Int64 => &["maxOpenFiles", "podPidsLimit"],
            Self::Float => &["memoryThrottlingFactor"],
            Self::String => &[
                "address",
                "apiVersion",
                "cgroupDriver",
                "cgroupRoot",
                "clusterDomain",
                "configMapAndSecretChangeDetectionStrategy",
                "containerLogMaxSize",
                "containerRuntimeEndpoint",
                "contentType",
                "cpuManagerPolicy",
                "hairpinMode",
                "healthzBindAddress",
                "imagePullCredentialsVerificationPolicy",
                "imageServiceEndpoint",
                "kind",
                "kubeReservedCgroup",
                "kubeletCgroups",
                "memoryManagerPolicy",
                "memoryReservationPolicy",
                "podCIDR",
                "podLogsDir",
                "providerID",
                "reservedSystemCPUs",
                "resolvConf",
                "showHiddenMetricsForVersion",
                "staticPodPath",
                "staticPodURL",
                "systemCgroups",
                "systemReservedCgroup",
                "tlsCertFile",
                "tlsMinVersion",
                "tlsPrivateKeyFile",
                "topologyManagerPolicy",
                "topologyManagerScope",
                "volumePluginDir",
            ],
            Self::Duration => &[
                "containerLogMonitorInterval",
                "cpuCFSQuotaPeriod",
                "cpuManagerReconcilePeriod",
                "evictionPressureTransitionPeriod",
                "fileCheckFrequency",
                "httpCheckFrequency",
                "imageMaximumGCAge",
                "imageMinimumGCAge",
                "nodeStatusReportFrequency",
                "nodeStatusUpdateFrequency",
                "runtimeRequestTimeout",
                "shutdownGracePeriod",
                "shutdownGracePeriodCriticalPods",
                "streamingConnectionIdleTimeout",
                "syncFrequency",
                "volumeStatsAggPeriod",
            ],
            Self::StringMap => &[
                "cpuManagerPolicyOptions",
                "evictionHard",
                "evictionMinimumReclaim",
                "evictionSoft",
                "evictionSoftGracePeriod",
                "kubeReserved",
                "qosReserved",
                "systemReserved",
                "topologyManagerPolicyOptions",
            ],
            Self::StringList => &[
                "allowedUnsafeSysctls",
                "clusterDNS",
                "enforceNodeAllocatable",
                "preloadedImagesVerificationAllowlist",
                "tlsCipherSuites",
            ],
            Self::List => &[
                "registerWithTaints",
                "reservedMemory",
                "shutdownGracePeriodByPodPriority",
                "tlsCurvePreferences",
            ],
            Self::Mapping => &[
                "authentication",
                "authorization",
                "crashLoopBackOff",
                "featureGates",
                "logging",
                "memorySwap",
                "staticPodURLHeader",
                "tracing",
                "userNamespaces",
            ],
        }
    }
}
