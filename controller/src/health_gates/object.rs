//! The health gate on an object: one of its conditions or fields must have a given value.

use anyhow::bail;
use mco_common::{ApiError, Cluster, Endpoint};
use mco_crds::ObjectGate;
use serde_json::Value;

use super::state::HealthGateState;

/// A message quotes at most this many characters of the value that was found.
const MAX_QUOTED_CHARS: usize = 80;

pub(super) async fn check_object(
    cluster: &Cluster,
    gate: &ObjectGate,
) -> anyhow::Result<HealthGateState> {
    let object = get_object(cluster, gate).await?;
    let found = match &gate.condition {
        Some(type_) => find_condition(&object, type_),
        None => find_field(&object, gate.field.as_deref().unwrap_or_default()),
    };

    if !found.is_outdated && has_expected_value(found.value, &gate.equals) {
        return Ok(HealthGateState::Open);
    }
    Ok(HealthGateState::Closed(format!(
        "{} of {} {} is {}, not {:?}",
        found.name,
        gate.kind,
        gate.name,
        found.describe(),
        gate.equals
    )))
}

async fn get_object(cluster: &Cluster, gate: &ObjectGate) -> anyhow::Result<Value> {
    let ObjectGate {
        api_version,
        kind,
        name,
        ..
    } = gate;
    let Some(discovered) = cluster.discover_kind(api_version, kind).await? else {
        bail!("the cluster has no {kind} in {api_version}; check both");
    };

    let mut namespace = None;
    if discovered.namespaced {
        if gate.namespace.is_empty() {
            bail!("a {kind} has a namespace; name it");
        }
        namespace = Some(gate.namespace.as_str());
    }

    let endpoint = Endpoint::discovered(&discovered.resource, namespace);
    match cluster.get(&endpoint, name).await {
        Ok(Some(object)) => Ok(object),
        Ok(None) => bail!("{kind} {name} does not exist"),
        Err(ApiError::Refused { code: 403, .. }) => bail!(
            "the controller may not get {}; grant that in a ClusterRole \
             with the label mco-rs.dev/aggregate-to-gates=true",
            discovered.resource.plural
        ),
        Err(error) => Err(error.into()),
    }
}

/// What an object holds in the condition or field that a health gate names.
struct FoundValue<'a> {
    /// The type of the condition, or the path of the field.
    name: &'a str,
    /// Null if the object has no such condition or field.
    value: &'a Value,
    /// The value was set for an earlier generation of the object than the present one.
    is_outdated: bool,
    is_in_status: bool,
}

impl FoundValue<'_> {
    /// Describes a value that is not the expected one.
    fn describe(&self) -> String {
        if self.is_outdated {
            return "out of date".into();
        }
        if self.value.is_null() {
            return "unset".into();
        }
        // The message goes into the pool's status, whose readers may have no right to read this
        // object. Only the object's status is therefore quoted, and never its spec or data.
        if !self.is_in_status {
            return "something else".into();
        }
        let json = self.value.to_string();
        format!("{json:.MAX_QUOTED_CHARS$}")
    }
}

/// As for `kubectl wait`, the case of the letters does not matter.
fn has_type(condition: &Value, type_: &str) -> bool {
    let found = condition["type"].as_str();
    found.is_some_and(|found| found.eq_ignore_ascii_case(type_))
}

fn find_condition<'a>(object: &'a Value, type_: &'a str) -> FoundValue<'a> {
    let mut condition = &Value::Null;
    if let Some(conditions) = object["status"]["conditions"].as_array()
        && let Some(found) = conditions.iter().find(|other| has_type(other, type_))
    {
        condition = found;
    }

    // As for `kubectl wait`, the condition's own generation comes before that of the whole status.
    let observed_generation = condition["observedGeneration"].as_i64();
    let observed_generation = observed_generation.or(generation_of_status(object));
    FoundValue {
        name: type_,
        value: &condition["status"],
        is_outdated: is_earlier(observed_generation, object),
        is_in_status: true,
    }
}

/// Follows a path such as `.status.phase`, whose leading dot is optional.
fn find_field<'a>(object: &'a Value, path: &'a str) -> FoundValue<'a> {
    let keys = path.trim_start_matches('.');
    let mut value = object;
    for key in keys.split('.') {
        value = &value[key];
    }

    let is_in_status = keys.starts_with("status.");
    FoundValue {
        name: path,
        value,
        is_outdated: is_in_status && is_earlier(generation_of_status(object), object),
        is_in_status,
    }
}

fn generation_of_status(object: &Value) -> Option<i64> {
    object["status"]["observedGeneration"].as_i64()
}

/// Many kinds do not record generations. Their status counts as current.
fn is_earlier(observed_generation: Option<i64>, object: &Value) -> bool {
    match (
        observed_generation,
        object["metadata"]["generation"].as_i64(),
    ) {
        (Some(observed), Some(present)) => observed < present,
        _ => false,
    }
}

/// A policy gives the expected value as text. Case is ignored for a boolean, so that the `True`
/// that conditions use also matches `true`.
fn has_expected_value(value: &Value, expected: &str) -> bool {
    match value {
        Value::String(text) => text == expected,
        Value::Bool(_) | Value::Number(_) => value.to_string().eq_ignore_ascii_case(expected),
        Value::Null | Value::Array(_) | Value::Object(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// An object of generation 2, whose status and condition have observed these generations.
    fn object(of_status: Option<i64>, of_condition: Option<i64>) -> Value {
        let ready = json!({"type": "Ready", "status": "True", "observedGeneration": of_condition});
        json!({
            "metadata": {"generation": 2},
            "spec": {"paused": false},
            "status": {"observedGeneration": of_status, "phase": "Up", "conditions": [ready]},
        })
    }

    #[test]
    fn a_condition_is_judged_by_its_own_generation_or_else_by_that_of_the_status() {
        for (of_status, of_condition, is_outdated) in [
            (None, None, false),
            (Some(2), None, false),
            (Some(1), None, true),
            (Some(1), Some(2), false),
            (Some(2), Some(1), true),
        ] {
            let object = object(of_status, of_condition);

            let found = find_condition(&object, "Ready");

            assert_eq!(found.is_outdated, is_outdated, "{object}");
        }
    }

    #[test]
    fn the_type_of_a_condition_may_be_written_in_any_case() {
        assert_eq!(find_condition(&object(None, None), "ready").value, "True");
    }

    #[test]
    fn only_a_field_of_the_status_can_be_outdated() {
        assert!(find_field(&object(Some(1), None), ".status.phase").is_outdated);
        assert!(!find_field(&object(Some(2), None), "status.phase").is_outdated);
        assert!(!find_field(&object(Some(1), None), "spec.paused").is_outdated);
    }
}
