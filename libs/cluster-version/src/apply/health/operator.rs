//! Compares a ClusterOperator with what its manifest expects.

use mco_crds::names::condition::{AVAILABLE, DEGRADED};
use mco_crds::{ClusterOperatorStatus, Condition, OperandVersion};

use crate::decide::{Cause, Health, Mode, Problem};

/// An operator is done when it is available, is not degraded, and reports every expected version.
/// During an installation, its `Degraded` condition is ignored.
pub(crate) fn of_operator(
    expected: &[OperandVersion],
    live: &ClusterOperatorStatus,
    mode: Mode,
) -> Health {
    if expected.is_empty() {
        let remedy = "give its manifest a status.versions";
        return Err(Problem::new(Cause::NoVersions, remedy));
    }
    if !live.conditions.is_true(AVAILABLE) {
        return Err(Problem::new(Cause::NotAvailable, describe(live, AVAILABLE)));
    }
    // A missing or Unknown condition counts as degraded too.
    let counts_as_degraded = live.conditions.get_if_false(DEGRADED).is_none();
    if counts_as_degraded && mode != Mode::Install {
        let since = live.conditions.get(DEGRADED).and_then(Condition::since);
        let cause = Cause::Degraded { since };
        return Err(Problem::new(cause, describe(live, DEGRADED)));
    }

    let differences = version_differences(expected, &live.versions);
    if !differences.is_empty() {
        return Err(Problem::new(Cause::Updating, differences.join("; ")));
    }
    Ok(())
}

/// What the operator says in one condition. A long message is cut short.
fn describe(live: &ClusterOperatorStatus, condition_type: &str) -> String {
    match live.conditions.get(condition_type) {
        None => format!("it has not reported {condition_type}"),
        Some(condition) if condition.message.is_empty() => {
            format!("{condition_type} is {}", condition.status)
        }
        Some(condition) => format!("{:.500}", condition.message),
    }
}

/// A phrase for each expected version that is not reported. Other reported versions do not matter.
fn version_differences(expected: &[OperandVersion], live: &[OperandVersion]) -> Vec<String> {
    let mut differences = Vec::new();
    for OperandVersion { name, version } in expected {
        match live.iter().find(|entry| entry.name == *name) {
            Some(entry) if entry.version == *version => {}
            Some(entry) => {
                differences.push(format!("{name} is {:?}, not {version:?}", entry.version));
            }
            None => differences.push(format!("{name} is unset, not {version:?}")),
        }
    }
    differences
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// An available operator of version 2, which also reports a version that nobody expects.
    fn operator(image: &str, degraded: &str) -> ClusterOperatorStatus {
        let status = json!({
            "versions": [
                {"name": "extra", "version": "0"},
                {"name": "operator", "version": "2"},
                {"name": "operator-image", "version": image},
            ],
            "conditions": [
                {"type": "Available", "status": "True"},
                {"type": "Degraded", "status": degraded},
            ],
        });
        serde_json::from_value(status).unwrap()
    }

    /// The health of an operator from which version 2 and the image `b` are expected.
    fn health(live: &ClusterOperatorStatus, mode: Mode) -> Health {
        let expected = json!([
            {"name": "operator", "version": "2"},
            {"name": "operator-image", "version": "b"},
        ]);
        let expected: Vec<OperandVersion> = serde_json::from_value(expected).unwrap();
        of_operator(&expected, live, mode)
    }

    #[test]
    fn versions_that_are_not_expected_do_not_matter() {
        assert_eq!(health(&operator("b", "False"), Mode::Update), Ok(()));
    }

    #[test]
    fn every_expected_version_must_be_reported() {
        let problem = health(&operator("a", "False"), Mode::Update).unwrap_err();

        assert_eq!(problem.cause, Cause::Updating);
        assert_eq!(problem.detail, r#"operator-image is "a", not "b""#);
    }

    #[test]
    fn a_degraded_operator_does_not_hold_up_an_installation() {
        assert_eq!(health(&operator("b", "True"), Mode::Install), Ok(()));
    }

    #[test]
    fn an_update_needs_degraded_to_be_false() {
        let problem = health(&operator("b", "Unknown"), Mode::Update).unwrap_err();

        assert_eq!(problem.cause, Cause::Degraded { since: None });
    }

    #[test]
    fn an_operator_that_has_reported_nothing_is_not_available() {
        let problem = health(&ClusterOperatorStatus::default(), Mode::Update).unwrap_err();

        assert_eq!(problem.cause, Cause::NotAvailable);
    }
}
