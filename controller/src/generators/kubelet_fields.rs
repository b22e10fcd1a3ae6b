//! The top-level fields of KubeletConfiguration v1beta1 and their types. A kubelet exits on a value of the wrong type.

use serde_json::{Map, Value};

struct Type {
    accepts: fn(&Value) -> bool,
    remedy: &'static str,
    fields: &'static str,
}

const TYPES: [Type; 10] = [
    Type {
        accepts: Value::is_boolean,
        remedy: "write true or false, without quotes",
        fields: "cgroupsPerQOS cpuCFSQuota enableContentionProfiling enableControllerAttachDetach \
                 enableDebugFlagsHandler enableDebuggingHandlers enableProfilingHandler enableServer \
                 enableSystemLogHandler enableSystemLogQuery failCgroupV1 failSwapOn kernelMemcgNotification \
                 localStorageCapacityIsolation makeIPTablesUtilChains mergeDefaultEvictionSettings \
                 protectKernelDefaults registerNode rotateCertificates runOnce seccompDefault serializeImagePulls \
                 serverTLSBootstrap singleProcessOOMKill",
    },
    Type {
        accepts: |value| {
            value
                .as_i64()
                .is_some_and(|number| i32::try_from(number).is_ok())
        },
        remedy: "write a whole number of 32 bits, without quotes",
        fields: "containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS evictionMaxPodGracePeriod \
                 healthzPort imageGCHighThresholdPercent imageGCLowThresholdPercent iptablesDropBit \
                 iptablesMasqueradeBit kubeAPIBurst kubeAPIQPS maxParallelImagePulls maxPods nodeLeaseDurationSeconds \
                 nodeStatusMaxImages oomScoreAdj podsPerCore port readOnlyPort registryBurst registryPullQPS",
    },
    Type {
        accepts: Value::is_i64,
        remedy: "write a whole number, without quotes",
        fields: "maxOpenFiles podPidsLimit",
    },
    Type {
        accepts: Value::is_number,
        remedy: "write a number, without quotes",
        fields: "memoryThrottlingFactor",
    },
    Type {
        accepts: Value::is_string,
        remedy: "write a string; a number needs quotes",
        fields: "address apiVersion cgroupDriver cgroupRoot clusterDomain configMapAndSecretChangeDetectionStrategy \
                 containerLogMaxSize containerRuntimeEndpoint contentType cpuManagerPolicy hairpinMode \
                 healthzBindAddress imagePullCredentialsVerificationPolicy imageServiceEndpoint kind kubeReservedCgroup \
                 kubeletCgroups memoryManagerPolicy memoryReservationPolicy podCIDR podLogsDir providerID \
                 reservedSystemCPUs resolvConf showHiddenMetricsForVersion staticPodPath staticPodURL systemCgroups \
                 systemReservedCgroup tlsCertFile tlsMinVersion tlsPrivateKeyFile topologyManagerPolicy \
                 topologyManagerScope volumePluginDir",
    },
    Type {
        accepts: |value| value.as_str().is_some_and(is_go_duration),
        remedy: "write a time with its unit, such as 1m30s",
        fields: "containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod \
                 evictionPressureTransitionPeriod fileCheckFrequency httpCheckFrequency imageMaximumGCAge \
                 imageMinimumGCAge nodeStatusReportFrequency nodeStatusUpdateFrequency runtimeRequestTimeout \
                 shutdownGracePeriod shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout syncFrequency \
                 volumeStatsAggPeriod",
    },
    Type {
        accepts: |value| {
            value
                .as_object()
                .is_some_and(|map| map.values().all(Value::is_string))
        },
        remedy: "write a mapping of strings; a number needs quotes",
        fields: "cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft evictionSoftGracePeriod \
                 kubeReserved qosReserved systemReserved topologyManagerPolicyOptions",
    },
    Type {
        accepts: |value| {
            value
                .as_array()
                .is_some_and(|list| list.iter().all(Value::is_string))
        },
        remedy: "write a list of strings",
        fields: "allowedUnsafeSysctls clusterDNS enforceNodeAllocatable preloadedImagesVerificationAllowlist \
                 tlsCipherSuites",
    },
    Type {
        accepts: Value::is_array,
        remedy: "write a list",
        fields: "registerWithTaints reservedMemory shutdownGracePeriodByPodPriority tlsCurvePreferences",
    },
    Type {
        accepts: Value::is_object,
        remedy: "write a mapping",
        fields: "authentication authorization crashLoopBackOff featureGates logging memorySwap staticPodURLHeader \
                 tracing userNamespaces",
    },
];

/// The errors and the warnings. An unknown field is only a warning, since a newer kubelet may have it.
pub(super) fn check(fields: &Map<String, Value>) -> (Vec<String>, Vec<String>) {
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    for (name, value) in fields {
        let mut known = TYPES
            .iter()
            .flat_map(|type_| type_.fields.split(' ').map(move |field| (field, type_)));
        let path = format!("spec.kubeletConfig.{}", mco_render::printable(name));
        match known.find(|(field, _)| field.eq_ignore_ascii_case(name)) {
            Some((field, _)) if field != name => {
                warnings.push(format!("{path} is ignored by the kubelet; write {field}"))
            }
            Some((_, type_)) if !(type_.accepts)(value) => {
                errors.push(format!("{path} has the wrong type; {}", type_.remedy))
            }
            Some(_) => {}
            None => warnings.push(format!(
                "{path} is not known, and the kubelet may ignore it; check its spelling"
            )),
        }
    }
    (errors, warnings)
}

fn is_go_duration(text: &str) -> bool {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    let mut numbers = text
        .split(|c| !is_numeric(c))
        .filter(|number| !number.is_empty());
    let mut units = text.split(is_numeric).filter(|unit| !unit.is_empty());
    text == "0"
        || text.starts_with(is_numeric)
            && !text.ends_with(is_numeric)
            && numbers.all(|number| number.parse::<f64>().is_ok())
            && units.all(|unit| ["ns", "us", "µs", "ms", "s", "m", "h"].contains(&unit))
}
