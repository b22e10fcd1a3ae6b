//! The top-level fields of KubeletConfiguration v1beta1, and their types.
//!
//! A kubelet exits on a value of the wrong type, so such a value must never reach a node.

use mco_crds::diagnostic::printable;
use serde_json::{Map, Value};
use strum::VariantArray;

use super::error::Problem;

/// Checks the names and the types of `fields`. An unknown field is only a warning, because a newer
/// kubelet may have it.
pub(super) fn check(
    fields: &Map<String, Value>,
    problems: &mut Vec<Problem>,
    warnings: &mut Vec<String>,
) {
    for (name, value) in fields {
        let path = format!("spec.kubeletConfig.{}", printable(name));
        let Some(known) = find_ignoring_case(name) else {
            warnings.push(format!(
                "{path} is not known, and the kubelet may ignore it; check its spelling"
            ));
            continue;
        };

        if known.name != name {
            warnings.push(format!(
                "{path} is ignored by the kubelet; write {}",
                known.name
            ));
        } else if !known.field_type.accepts(value) {
            problems.push(Problem::WrongKubeletFieldType {
                field: known.name,
                remedy: known.field_type.remedy(),
            });
        }
    }
}

struct KnownField {
    name: &'static str,
    field_type: FieldType,
}

fn find_ignoring_case(written_name: &str) -> Option<KnownField> {
    for &field_type in FieldType::VARIANTS {
        for &name in field_type.fields() {
            if name.eq_ignore_ascii_case(written_name) {
                return Some(KnownField { name, field_type });
            }
        }
    }
    None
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
            (Self::Duration, Value::String(text)) => is_go_duration(text),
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

/// Whether the kubelet can parse `text` as a duration: `0`, or numbers that each have a unit, with
/// an optional sign in front.
fn is_go_duration(text: &str) -> bool {
    const UNITS: [&str; 7] = ["ns", "us", "µs", "ms", "s", "m", "h"];

    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return true;
    }

    loop {
        let Some(unit_start) = rest.find(|character| !is_part_of_number(character)) else {
            return false;
        };
        let (number, after_number) = rest.split_at(unit_start);
        let unit_end = after_number
            .find(is_part_of_number)
            .unwrap_or(after_number.len());
        let (unit, after_unit) = after_number.split_at(unit_end);

        if number.parse::<f64>().is_err() || !UNITS.contains(&unit) {
            return false;
        }
        if after_unit.is_empty() {
            return true;
        }
        rest = after_unit;
    }
}

fn is_part_of_number(character: char) -> bool {
    character.is_ascii_digit() || character == '.'
}
