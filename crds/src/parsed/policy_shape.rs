//! Explains why a RolloutPolicy's spec does not have the shape that it should.

use serde_json::Value;
use serde_path_to_error::{Error, Segment};

use super::validate::field_error;
use crate::diagnostic::{Diagnostic, FieldPath, abridged};
use crate::resources::rollout_policy::RolloutPolicySpec;

/// Deserializes a spec. An error names its field, and gives an example of that field.
pub(super) fn deserialize_policy(spec: &Value) -> Result<RolloutPolicySpec, Diagnostic> {
    serde_path_to_error::deserialize(spec).map_err(|error| explain(&error))
}

fn explain(error: &Error<serde_json::Error>) -> Diagnostic {
    let mut field = FieldPath::spec();
    let mut keys = Vec::new();
    for segment in error.path() {
        if let Segment::Seq { index } = segment {
            field = field.index(*index, None);
        } else {
            field = field.key(segment.to_string());
            keys.push(segment.to_string());
        }
    }

    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    let remedy = match example_of(&keys) {
        Some(example) => format!("write it as in {example}"),
        None => "see kubectl explain rolloutpolicy.spec --recursive".to_owned(),
    };
    field_error(field, problem_of(&error.inner().to_string()), &remedy)
}

/// The parser names Rust's types, which mean nothing to the author of a manifest.
fn problem_of(message: &str) -> String {
    if let Some(key) = message.strip_prefix("missing field ") {
        return format!("it lacks the key {key}");
    }
    let Some((_, expected)) = message.rsplit_once(", expected ") else {
        return format!("it cannot be read ({})", abridged(message));
    };
    let expected = match expected {
        "a sequence" => "a list",
        "a boolean" => "true or false",
        "i32" if message.starts_with("invalid value") => "a smaller number",
        "i32" => "a whole number",
        "string or map" => "a string",
        _ if expected == "a map" || expected.starts_with("struct ") => "a set of keys and values",
        _ => expected,
    };
    format!("it should be {expected}")
}

/// An example of the field that these keys lead to, or of the nearest field around it.
fn example_of(keys: &[&str]) -> Option<&'static str> {
    let example = match keys {
        ["canary", "selector", ..] | ["gates", "pods", "selector", ..] => {
            r#"selector: {matchLabels: {tier: "1"}}"#
        }
        ["canary", ..] => "canary: {nodes: 1, soak: 10m}",
        ["onFailure"] => "onFailure: Rollback",
        ["nodeTimeout"] => "nodeTimeout: 30m",
        ["timeZone"] => "timeZone: Europe/Berlin",
        ["windows", "days"] => "days: [Sat, Sun]",
        ["windows", "weeks"] => "weeks: [2, -1], where -1 is the month's last",
        ["windows", ..] => r#"windows: [{days: [Tue], start: "02:00", end: "05:00"}]"#,
        ["freezes", ..] => r#"freezes: [{from: "2027-12-20", until: "2028-01-04"}]"#,
        ["order", ..] => "order: {byLabel: example.com/wave, oneZoneAtATime: true}",
        ["drain", "leaveLoadBalancers"] => "leaveLoadBalancers: 30s",
        ["drain", "volumeDetachTimeout"] => "volumeDetachTimeout: 2m",
        ["drain", ..] => "drain: {timeout: 30m, afterTimeout: Fail}",
        ["pauseBetweenNodes"] => "pauseBetweenNodes: 5m",
        ["reboots", ..] => "reboots: {whenRequired: true}",
        ["patching", "every"] => "every: 168h",
        ["patching", "include"] => "include: [openssl, libssl*]",
        ["patching", "exclude"] => "exclude: [nvidia-*]",
        ["patching", ..] => "patching: {updates: Security, every: 168h}",
        ["gates", "object", "equals"] => r#"equals: "True""#,
        ["gates", "prometheus", "timeout"] => "timeout: 30s",
        _ => return None,
    };
    Some(example)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[track_caller]
    fn assert_explained(spec: Value, field: &str, problem: &str, example: &str) {
        let error = deserialize_policy(&spec).unwrap_err();

        assert_eq!(error.field.to_string(), field);
        assert_eq!(error.problem, problem);
        assert!(error.remedy.contains(example), "{}", error.remedy);
    }

    #[test]
    fn a_word_for_a_week_is_answered_with_the_number_of_the_last_one() {
        assert_explained(
            json!({"windows": [{"weeks": ["last"], "start": "02:00", "end": "05:00"}]}),
            "spec.windows[0].weeks[0]",
            "it should be a whole number",
            "weeks: [2, -1]",
        );
    }

    #[test]
    fn a_time_without_a_unit_is_answered_with_one_that_has_it() {
        assert_explained(
            json!({"patching": {"updates": "All", "every": 168}}),
            "spec.patching.every",
            "it should be a string",
            "every: 168h",
        );
        assert_explained(
            json!({"pauseBetweenNodes": 5}),
            "spec.pauseBetweenNodes",
            "it should be a string",
            "pauseBetweenNodes: 5m",
        );
    }

    #[test]
    fn a_switch_in_place_of_settings_is_answered_with_those_settings() {
        assert_explained(
            json!({"patching": true}),
            "spec.patching",
            "it should be a set of keys and values",
            "patching: {updates: Security, every: 168h}",
        );
        assert_explained(
            json!({"reboots": true}),
            "spec.reboots",
            "it should be a set of keys and values",
            "reboots: {whenRequired: true}",
        );
    }

    #[test]
    fn a_single_value_in_place_of_a_list_is_answered_with_a_list() {
        assert_explained(
            json!({"patching": {"updates": "All", "exclude": "vim"}}),
            "spec.patching.exclude",
            "it should be a list",
            "exclude: [nvidia-*]",
        );
    }

    #[test]
    fn a_missing_key_and_the_allowed_values_are_named() {
        assert_explained(
            json!({"patching": {}}),
            "spec.patching",
            "it lacks the key `updates`",
            "updates: Security",
        );
        assert_explained(
            json!({"patching": {"updates": "Some"}}),
            "spec.patching.updates",
            "it should be `Security` or `All`",
            "updates: Security",
        );
    }

    #[test]
    fn a_field_without_an_example_points_to_the_schema() {
        assert_explained(
            json!({"gates": true}),
            "spec.gates",
            "it should be a list",
            "kubectl explain rolloutpolicy.spec",
        );
    }
}
