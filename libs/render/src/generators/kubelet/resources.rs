//! The kubelet's rules for reserved resources and for eviction. It exits if one is broken.

use serde_json::Value;

use super::values::refused;
use crate::generators::SpecProblem;
use crate::generators::duration::parse_go_duration;
use crate::generators::quantity::parse_quantity;

const RESERVABLE_RESOURCES: [&str; 4] = ["cpu", "memory", "ephemeral-storage", "pid"];

const EVICTION_SIGNALS: [&str; 9] = [
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "containerfs.available",
    "containerfs.inodesFree",
    "allocatableMemory.available",
    "pid.available",
];

const GRACE_PERIODS: &str = "evictionSoftGracePeriod";

/// What the keys and the values of one mapping must be.
struct MappingRule {
    field: &'static str,
    keys: &'static [&'static str],
    is_valid: fn(&str) -> bool,
    remedy: &'static str,
}

const MAPPING_RULES: [MappingRule; 6] = [
    MappingRule::reservation("kubeReserved"),
    MappingRule::reservation("systemReserved"),
    MappingRule::thresholds("evictionHard"),
    MappingRule::thresholds("evictionSoft"),
    MappingRule {
        field: GRACE_PERIODS,
        keys: &EVICTION_SIGNALS,
        is_valid: is_grace_period,
        remedy: "write a time with its unit, such as 1m30s",
    },
    MappingRule {
        field: "evictionMinimumReclaim",
        keys: &EVICTION_SIGNALS,
        is_valid: is_minimum_reclaim,
        remedy: "write a quantity such as 500Mi, or a percentage above 0%",
    },
];

impl MappingRule {
    const fn reservation(field: &'static str) -> Self {
        Self {
            field,
            keys: &RESERVABLE_RESOURCES,
            is_valid: is_amount,
            remedy: "write a quantity such as 500m, 2G or 2Gi",
        }
    }

    const fn thresholds(field: &'static str) -> Self {
        Self {
            field,
            keys: &EVICTION_SIGNALS,
            is_valid: is_threshold,
            remedy: "write a quantity above 0 such as 500Mi, or a percentage from 0% to 100%",
        }
    }
}

pub(super) fn check(config: &Value, faults: &mut Vec<SpecProblem>) {
    for rule in MAPPING_RULES {
        check_mapping(config, &rule, faults);
    }
    check_grace_periods(config, faults);
    check_reserved_memory(config, faults);
}

fn check_mapping(config: &Value, rule: &MappingRule, faults: &mut Vec<SpecProblem>) {
    for (key, value) in text_entries(&config[rule.field]) {
        if !rule.keys.contains(&key) {
            faults.push(SpecProblem::in_kubelet_config(
                &[rule.field, key],
                "is a key that stops the kubelet",
                format!("write one of {}", rule.keys.join(", ")),
            ));
        } else if !(rule.is_valid)(value) {
            faults.push(refused(&[rule.field, key], rule.remedy));
        }
    }
}

fn check_grace_periods(config: &Value, faults: &mut Vec<SpecProblem>) {
    for (signal, threshold) in text_entries(&config["evictionSoft"]) {
        let is_turned_off = matches!(threshold, "0%" | "100%");
        if !is_turned_off && config[GRACE_PERIODS][signal].is_null() {
            let fault = SpecProblem::in_kubelet_config(
                &["evictionSoft", signal],
                "has no grace period, which stops the kubelet",
                format!("add the same key to {GRACE_PERIODS} in this KubeletConfig"),
            );
            faults.push(fault.depending_on_other_fields());
        }
    }
}

fn check_reserved_memory(config: &Value, faults: &mut Vec<SpecProblem>) {
    let field = "reservedMemory";
    let Some(reservations) = config[field].as_array() else {
        return;
    };
    if !reservations.iter().all(is_memory_reservation) {
        let remedy = "give each item a numaNode, and limits above 0 for memory or hugepages-<size>";
        faults.push(refused(&[field], remedy));
    }
}

fn is_memory_reservation(reservation: &Value) -> bool {
    let numa_node = &reservation["numaNode"];
    if !reservation.is_object() || !(numa_node.is_null() || numa_node.is_i64()) {
        return false;
    }

    for (resource, limit) in reservation["limits"].as_object().into_iter().flatten() {
        let is_memory = resource == "memory" || resource.starts_with("hugepages-");
        let amount = match limit {
            Value::String(text) => parse_quantity(text),
            number => number.as_f64(),
        };
        if !is_memory || amount.is_none_or(|amount| amount == 0.0) {
            return false;
        }
    }
    true
}

/// The entries of a mapping whose values are texts. `fields` reports any others.
fn text_entries(mapping: &Value) -> Vec<(&str, &str)> {
    let mut entries = Vec::new();
    for (key, value) in mapping.as_object().into_iter().flatten() {
        if let Some(text) = value.as_str() {
            entries.push((key.as_str(), text));
        }
    }
    entries
}

fn is_amount(text: &str) -> bool {
    parse_quantity(text).is_some_and(|amount| amount >= 0.0)
}

fn is_threshold(text: &str) -> bool {
    match parse_percentage(text) {
        Some(percentage) => (0.0..=100.0).contains(&percentage),
        None => parse_quantity(text).is_some_and(|amount| amount > 0.0),
    }
}

fn is_minimum_reclaim(text: &str) -> bool {
    match parse_percentage(text) {
        Some(percentage) => percentage > 0.0,
        None => is_amount(text),
    }
}

fn is_grace_period(text: &str) -> bool {
    parse_go_duration(text).is_some_and(|seconds| seconds >= 0.0)
}

fn parse_percentage(text: &str) -> Option<f64> {
    text.strip_suffix('%')?.parse().ok()
}
