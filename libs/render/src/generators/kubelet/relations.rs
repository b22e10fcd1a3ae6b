//! The kubelet's rules for fields that depend on each other. It exits if one is broken.
//!
//! We cannot see the host's own configuration. So a field that the object leaves out is taken to
//! have the kubelet's default, unless hosts commonly set it.

use serde_json::Value;

use super::{Findings, value_if_set};
use crate::generators::SpecProblem;
use crate::generators::duration::parse_go_duration;

const DEFAULT_GC_HIGH_PERCENT: i64 = 85;
const DEFAULT_GC_LOW_PERCENT: i64 = 80;
const DEFAULT_MINIMUM_GC_AGE_SECONDS: f64 = 120.0;

const ENFORCEMENTS: &str = "enforceNodeAllocatable";

/// A reservation that the kubelet can enforce, under either of two names.
struct Reservation {
    names: [&'static str; 2],
    cgroup_field: &'static str,
}

const RESERVATIONS: [Reservation; 2] = [
    Reservation {
        names: ["system-reserved", "system-reserved-compressible"],
        cgroup_field: "systemReservedCgroup",
    },
    Reservation {
        names: ["kube-reserved", "kube-reserved-compressible"],
        cgroup_field: "kubeReservedCgroup",
    },
];

pub(super) fn check(config: &Value, findings: &mut Findings) {
    check_image_collection(config, &mut findings.faults);
    check_shutdown(config, &mut findings.faults);
    check_enforcements(config, findings);
    check_parallel_pulls(config, findings);

    if config["memoryManagerPolicy"] == "Static" && !is_set(config, "reservedMemory") {
        let warning = needs_on_most_hosts("memoryManagerPolicy", "reservedMemory");
        findings.warnings.push(warning);
    }
    if config["enableSystemLogQuery"] == true && config["enableSystemLogHandler"] == false {
        let cause = "is true while enableSystemLogHandler is false";
        findings.faults.push(conflict(
            "enableSystemLogQuery",
            cause,
            "turn the handler on",
        ));
    }
    for reservation in RESERVATIONS {
        let cgroup_field = reservation.cgroup_field;
        if is_set(config, "reservedSystemCPUs") && is_set(config, cgroup_field) {
            let cause = format!("is set together with {cgroup_field}");
            let fault = conflict("reservedSystemCPUs", &cause, "remove one of the two");
            findings.faults.push(fault);
        }
    }
}

fn conflict(field: &str, cause: &str, remedy: &str) -> SpecProblem {
    let cause = format!("{cause}, which stops the kubelet");
    SpecProblem::in_kubelet_config(&[field], cause, remedy).depending_on_other_fields()
}

fn is_set(config: &Value, field: &str) -> bool {
    value_if_set(config, field).is_some()
}

/// The time in a field. It is 0 if the field is absent or invalid.
fn seconds(config: &Value, field: &str) -> f64 {
    let text = config[field].as_str().unwrap_or_default();
    parse_go_duration(text).unwrap_or_default()
}

/// The warning about a field that needs another, which some hosts set themselves.
fn needs_on_most_hosts(field: &str, needed: &str) -> SpecProblem {
    let cause = format!("stops the kubelet on a host that does not set {needed}");
    let remedy = format!("set {needed} in this KubeletConfig");
    SpecProblem::in_kubelet_config(&[field], cause, remedy).depending_on_other_fields()
}

fn check_parallel_pulls(config: &Value, findings: &mut Findings) {
    let field = "maxParallelImagePulls";
    if config[field].as_i64().is_none_or(|pulls| pulls <= 1) {
        return;
    }
    match config["serializeImagePulls"].as_bool() {
        Some(false) => {}
        Some(true) => findings.faults.push(conflict(
            field,
            "is above 1 while serializeImagePulls is true",
            "set serializeImagePulls to false",
        )),
        None => findings
            .warnings
            .push(needs_on_most_hosts(field, "serializeImagePulls: false")),
    }
}

fn check_image_collection(config: &Value, faults: &mut Vec<SpecProblem>) {
    let high_field = "imageGCHighThresholdPercent";
    let low_field = "imageGCLowThresholdPercent";
    let high = config[high_field]
        .as_i64()
        .unwrap_or(DEFAULT_GC_HIGH_PERCENT);
    let low = config[low_field].as_i64().unwrap_or(DEFAULT_GC_LOW_PERCENT);
    if low >= high {
        let field = if is_set(config, low_field) {
            low_field
        } else {
            high_field
        };
        let cause = format!("leaves the low threshold ({low}) at or above the high one ({high})");
        let remedy = format!("set {low_field} below {high_field} in this KubeletConfig");
        faults.push(conflict(field, &cause, &remedy));
    }

    let maximum_age = seconds(config, "imageMaximumGCAge");
    let mut minimum_age = seconds(config, "imageMinimumGCAge");
    if minimum_age == 0.0 {
        minimum_age = DEFAULT_MINIMUM_GC_AGE_SECONDS;
    }
    if maximum_age > 0.0 && maximum_age <= minimum_age {
        faults.push(conflict(
            "imageMaximumGCAge",
            "is not longer than imageMinimumGCAge",
            "write a longer time; the minimum age is 2m by default",
        ));
    }
}

fn check_shutdown(config: &Value, faults: &mut Vec<SpecProblem>) {
    let whole_period = seconds(config, "shutdownGracePeriod");
    let critical_period = seconds(config, "shutdownGracePeriodCriticalPods");
    if critical_period > whole_period.max(0.0) {
        faults.push(conflict(
            "shutdownGracePeriodCriticalPods",
            "is longer than shutdownGracePeriod",
            "set shutdownGracePeriod to at least as long in this KubeletConfig",
        ));
    }

    let by_priority = "shutdownGracePeriodByPodPriority";
    if whole_period > 0.0 && is_set(config, by_priority) {
        let cause = "is set together with shutdownGracePeriod";
        faults.push(conflict(by_priority, cause, "remove one of the two"));
    }
}

fn check_enforcements(config: &Value, findings: &mut Findings) {
    let listed: Vec<&str> = match config[ENFORCEMENTS].as_array() {
        Some(items) => items.iter().filter_map(Value::as_str).collect(),
        None => vec!["pods"],
    };
    if listed.is_empty() || listed == ["none"] {
        return;
    }

    // Each of pods, the system and Kubernetes may be named once. So the list is valid if it has as
    // many items as there are of those three that it names.
    let mut valid_items = usize::from(listed.contains(&"pods"));
    for reservation in RESERVATIONS {
        if !reservation.names.iter().any(|name| listed.contains(name)) {
            continue;
        }
        valid_items += 1;

        let cgroup_field = reservation.cgroup_field;
        if !is_set(config, cgroup_field) {
            findings
                .warnings
                .push(needs_on_most_hosts(ENFORCEMENTS, cgroup_field));
        }
    }

    if valid_items != listed.len() {
        findings.faults.push(conflict(
            ENFORCEMENTS,
            "has an unknown or a repeated item",
            "write none alone, or any of pods, system-reserved and kube-reserved once each; \
             the last two may end in -compressible",
        ));
    } else if config["cgroupsPerQOS"] == false {
        let cause = "is false while reservations are enforced";
        let fault = conflict(
            "cgroupsPerQOS",
            cause,
            "set enforceNodeAllocatable to [none]",
        );
        findings.faults.push(fault);
    }
}
