//! The kubelet's rules for the value of one field. A kubelet exits on a value that breaks one.
//!
//! A value of the wrong type is passed over here, because `fields` has reported it.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::tls::is_iana_name_of_known_cipher;
use crate::generators::SpecProblem;
use crate::generators::duration::parse_go_duration;
use crate::generators::quantity::parse_quantity;

const NOT_NEGATIVE: RangeInclusive<i64> = 0..=i64::MAX;
/// The kubelet takes a port of 0 for its default, or for no port.
const PORT: RangeInclusive<i64> = 0..=65535;
const PERCENT: RangeInclusive<i64> = 0..=100;
const BIT: RangeInclusive<i64> = 0..=31;

const NUMBER_RANGES: [(&str, RangeInclusive<i64>); 22] = [
    ("containerLogMaxFiles", 2..=i64::MAX),
    ("containerLogMaxWorkers", 1..=i64::MAX),
    ("eventBurst", NOT_NEGATIVE),
    ("eventRecordQPS", NOT_NEGATIVE),
    ("healthzPort", PORT),
    ("imageGCHighThresholdPercent", PERCENT),
    ("imageGCLowThresholdPercent", PERCENT),
    ("iptablesDropBit", BIT),
    ("iptablesMasqueradeBit", BIT),
    ("kubeAPIBurst", NOT_NEGATIVE),
    ("kubeAPIQPS", NOT_NEGATIVE),
    ("maxOpenFiles", NOT_NEGATIVE),
    ("maxParallelImagePulls", 1..=i64::MAX),
    ("maxPods", NOT_NEGATIVE),
    ("nodeLeaseDurationSeconds", NOT_NEGATIVE),
    ("nodeStatusMaxImages", -1..=i64::MAX),
    ("oomScoreAdj", -1000..=1000),
    ("podsPerCore", NOT_NEGATIVE),
    ("port", PORT),
    ("readOnlyPort", PORT),
    ("registryBurst", NOT_NEGATIVE),
    ("registryPullQPS", NOT_NEGATIVE),
];

/// The values that a field may have, by the field's dotted path.
const CHOICES: [(&str, &[&str]); 10] = [
    ("authorization.mode", &["AlwaysAllow", "Webhook"]),
    ("logging.format", &["text", "json"]),
    (
        "configMapAndSecretChangeDetectionStrategy",
        &["Get", "Cache", "Watch"],
    ),
    ("cpuManagerPolicy", &["none", "static"]),
    (
        "hairpinMode",
        &["promiscuous-bridge", "hairpin-veth", "none"],
    ),
    (
        "imagePullCredentialsVerificationPolicy",
        &[
            "NeverVerify",
            "NeverVerifyPreloadedImages",
            "NeverVerifyAllowlistedImages",
            "AlwaysVerify",
        ],
    ),
    ("memoryManagerPolicy", &["None", "Static"]),
    (
        "tlsMinVersion",
        &[
            "VersionTLS10",
            "VersionTLS11",
            "VersionTLS12",
            "VersionTLS13",
        ],
    ),
    (
        "topologyManagerPolicy",
        &["none", "best-effort", "restricted", "single-numa-node"],
    ),
    ("topologyManagerScope", &["container", "pod"]),
];

/// The times that a field may hold.
struct TimeRange {
    keys: &'static [&'static str],
    seconds: RangeInclusive<f64>,
    /// Whether 0 is allowed too. It then turns the feature off, or stands for the default.
    allows_zero: bool,
    remedy: &'static str,
}

const TIME_RANGES: [TimeRange; 7] = [
    TimeRange {
        keys: &["containerLogMonitorInterval"],
        seconds: 3.0..=f64::MAX,
        allows_zero: false,
        remedy: "write 3s or more",
    },
    TimeRange {
        keys: &["cpuCFSQuotaPeriod"],
        seconds: 0.001..=1.0,
        allows_zero: false,
        remedy: "write a time from 1ms to 1s",
    },
    TimeRange {
        keys: &["crashLoopBackOff", "maxContainerRestartPeriod"],
        seconds: 1.0..=300.0,
        allows_zero: false,
        remedy: "write a time from 1s to 300s",
    },
    TimeRange::zero_or_from(&["imageMaximumGCAge"], 0.0, "remove the minus sign"),
    TimeRange::zero_or_from(&["imageMinimumGCAge"], 0.0, "remove the minus sign"),
    TimeRange::zero_or_from(&["shutdownGracePeriod"], 1.0, "write 0s, or 1s or more"),
    TimeRange::zero_or_from(
        &["shutdownGracePeriodCriticalPods"],
        1.0,
        "write 0s, or 1s or more",
    ),
];

impl TimeRange {
    const fn zero_or_from(keys: &'static [&'static str], least: f64, remedy: &'static str) -> Self {
        Self {
            keys,
            seconds: least..=f64::MAX,
            allows_zero: true,
            remedy,
        }
    }
}

const TAINT_EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

pub(super) fn check(config: &Value, faults: &mut Vec<SpecProblem>) {
    check_numbers(config, faults);
    check_choices(config, faults);
    check_times(config, faults);
    check_texts(config, faults);
    check_taints(config, faults);
    check_logging(&config["logging"], faults);

    if let Some(factor) = config["memoryThrottlingFactor"].as_f64()
        && (factor <= 0.0 || factor > 1.0)
    {
        let remedy = "write a number above 0 and up to 1";
        faults.push(refused(&["memoryThrottlingFactor"], remedy));
    }
    if config["userNamespaces"]["idsPerPod"]
        .as_i64()
        .is_some_and(|ids| ids <= 0 || ids % 65536 != 0)
    {
        faults.push(refused(
            &["userNamespaces", "idsPerPod"],
            "write a multiple of 65536",
        ));
    }
    let by_priority = "shutdownGracePeriodByPodPriority";
    let mut periods = config[by_priority].as_array().into_iter().flatten();
    if periods.any(|period| !period.is_object() && !period.is_null()) {
        let remedy = "give each item a priority and shutdownGracePeriodSeconds";
        faults.push(refused(&[by_priority], remedy));
    }
    if config["runOnce"] == true {
        faults.push(refused(&["runOnce"], "remove it"));
    }
}

/// The problem with a value on which the kubelet exits.
pub(super) fn refused(keys: &[&str], remedy: impl Into<String>) -> SpecProblem {
    SpecProblem::in_kubelet_config(keys, "has a value that stops the kubelet", remedy)
}

fn check_numbers(config: &Value, faults: &mut Vec<SpecProblem>) {
    for (field, range) in NUMBER_RANGES {
        if let Some(number) = config[field].as_i64()
            && !range.contains(&number)
        {
            let remedy = match *range.end() {
                i64::MAX => format!("write {} or more", range.start()),
                end => format!("write a number from {} to {end}", range.start()),
            };
            faults.push(refused(&[field], remedy));
        }
    }
}

fn check_choices(config: &Value, faults: &mut Vec<SpecProblem>) {
    for (path, allowed) in CHOICES {
        let keys: Vec<_> = path.split('.').collect();
        let choice = text_at(config, &keys);
        if !choice.is_empty() && !allowed.contains(&choice) {
            faults.push(refused(
                &keys,
                format!("write one of {}", allowed.join(", ")),
            ));
        }
    }
}

/// The text that the keys lead to. It is empty if there is none.
fn text_at<'a>(config: &'a Value, keys: &[&str]) -> &'a str {
    let value = keys.iter().fold(config, |value, key| &value[key]);
    value.as_str().unwrap_or_default()
}

fn check_times(config: &Value, faults: &mut Vec<SpecProblem>) {
    for range in TIME_RANGES {
        let Some(seconds) = parse_go_duration(text_at(config, range.keys)) else {
            continue;
        };

        let is_allowed = range.seconds.contains(&seconds) || (range.allows_zero && seconds == 0.0);
        if !is_allowed {
            faults.push(refused(range.keys, range.remedy));
        }
    }
}

fn check_texts(config: &Value, faults: &mut Vec<SpecProblem>) {
    let field = "containerLogMaxSize";
    if let Some(size) = text_if_set(config, field)
        && parse_quantity(size).is_none_or(|bytes| bytes < 0.0)
    {
        faults.push(refused(&[field], "write a size such as 50Mi"));
    }

    let field = "reservedSystemCPUs";
    if let Some(cpus) = text_if_set(config, field)
        && !cpus.split(',').all(is_cpu_or_range)
    {
        faults.push(refused(
            &[field],
            "write a list such as 0-3,8, with no spaces",
        ));
    }

    let field = "tlsCipherSuites";
    let mut ciphers = config[field]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    if ciphers.any(|cipher| !is_iana_name_of_known_cipher(cipher)) {
        faults.push(refused(
            &[field],
            "write IANA's names, such as TLS_AES_128_GCM_SHA256",
        ));
    }

    let field = "podLogsDir";
    if let Some(path) = text_if_set(config, field)
        && (!path.is_ascii() || path != crate::paths::shortest_path(path))
    {
        faults.push(refused(
            &[field],
            "write an absolute path in its shortest form, in ASCII",
        ));
    }
}

/// An empty text stands for the kubelet's default.
fn text_if_set<'a>(config: &'a Value, field: &str) -> Option<&'a str> {
    config[field].as_str().filter(|text| !text.is_empty())
}

fn is_cpu_or_range(text: &str) -> bool {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse::<u32>(), last.parse::<u32>()) {
        (Ok(first), Ok(last)) => first <= last,
        _ => false,
    }
}

fn check_logging(logging: &Value, faults: &mut Vec<SpecProblem>) {
    if logging["verbosity"].as_i64().is_some_and(|level| level < 0) {
        faults.push(refused(&["logging", "verbosity"], "write 0 or more"));
    }
    // A number is valid here too, and counts nanoseconds.
    let frequency = logging["flushFrequency"].as_str();
    if frequency.is_some_and(|text| parse_go_duration(text).is_none()) {
        let remedy = "write a time with its unit, such as 5s";
        faults.push(refused(&["logging", "flushFrequency"], remedy));
    }
}

fn check_taints(config: &Value, faults: &mut Vec<SpecProblem>) {
    let field = "registerWithTaints";
    let Some(taints) = config[field].as_array() else {
        return;
    };
    if !taints.iter().all(is_taint) {
        let effects = TAINT_EFFECTS.join(", ");
        let remedy = format!("give each taint a key, and as its effect one of {effects}");
        faults.push(refused(&[field], remedy));
    }
}

fn is_taint(taint: &Value) -> bool {
    let effect = taint["effect"].as_str().unwrap_or_default();
    let is_in_key = |letter: char| letter.is_ascii_alphanumeric() || "-_./".contains(letter);
    let has_key = text_if_set(taint, "key").is_some_and(|key| key.chars().all(is_in_key));
    has_key && (effect.is_empty() || TAINT_EFFECTS.contains(&effect))
}
