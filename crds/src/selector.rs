//! Label selectors as pools use them: an empty or absent one matches nothing.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Picks objects by their labels. Every part must match; a selector with no parts matches nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct LabelSelector {
    /// Labels that must be there with exactly these values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Further tests on labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<LabelRequirement>,
}

/// A test on one label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelRequirement {
    /// The label to test.
    pub key: String,
    /// In, NotIn, Exists or DoesNotExist.
    pub operator: String,
    /// One or more values for In and NotIn; none for Exists and DoesNotExist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

/// A selector that the API server accepts but that has no meaning.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("matchExpressions[{index}]: {problem}; {remedy}")]
#[non_exhaustive]
pub struct InvalidSelector {
    /// Which of the expressions.
    pub index: usize,
    /// What is wrong with it.
    pub problem: String,
    /// What to do.
    pub remedy: &'static str,
}

/// A checked [`LabelSelector`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Test>);

#[derive(Clone, Debug, PartialEq)]
struct Test {
    key: String,
    /// Empty when any value will do.
    values: Vec<String>,
    negated: bool,
}

impl Selector {
    /// Checks a selector.
    pub fn new(selector: Option<&LabelSelector>) -> Result<Self, InvalidSelector> {
        let Some(selector) = selector else {
            return Ok(Self::default());
        };
        let labels = selector.match_labels.iter().map(|(key, value)| {
            Ok(Test {
                key: key.clone(),
                values: vec![value.clone()],
                negated: false,
            })
        });
        let expressions =
            selector
                .match_expressions
                .iter()
                .enumerate()
                .map(|(index, requirement)| {
                    Test::new(requirement).map_err(|(problem, remedy)| InvalidSelector {
                        index,
                        problem,
                        remedy,
                    })
                });
        labels
            .chain(expressions)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Whether the selector has no parts, and so matches nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an object matches; `label` looks up one of its labels.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        !self.is_empty() && self.0.iter().all(|test| test.passes(label(&test.key)))
    }
}

impl Test {
    fn new(
        LabelRequirement {
            key,
            operator,
            values,
        }: &LabelRequirement,
    ) -> Result<Self, (String, &'static str)> {
        let (takes_values, negated) = match operator.as_str() {
            "In" => (true, false),
            "NotIn" => (true, true),
            "Exists" => (false, false),
            "DoesNotExist" => (false, true),
            _ => {
                return Err((
                    format!("operator {operator:?} is unknown"),
                    "write In, NotIn, Exists or DoesNotExist",
                ));
            }
        };
        match (takes_values, values.is_empty()) {
            _ if key.is_empty() => Err(("key is empty".into(), "name a label")),
            (true, true) => Err((format!("{operator} has no values"), "list at least one")),
            (false, false) => Err((format!("{operator} takes no values"), "remove them")),
            _ => Ok(Self {
                key: key.clone(),
                values: values.clone(),
                negated,
            }),
        }
    }

    fn passes(&self, value: Option<&str>) -> bool {
        let found = value.is_some_and(|value| {
            self.values.is_empty() || self.values.iter().any(|one| one == value)
        });
        found != self.negated
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.0.iter().map(
            |Test {
                 key,
                 values,
                 negated,
             }| match (values.as_slice(), negated) {
                ([], false) => key.clone(),
                ([], true) => format!("!{key}"),
                ([value], false) => format!("{key}={value}"),
                (_, false) => format!("{key} in ({})", values.join(",")),
                (_, true) => format!("{key} notin ({})", values.join(",")),
            },
        );
        f.write_str(&parts.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn selector(value: Value) -> Result<Selector, InvalidSelector> {
        Selector::new(Some(&serde_json::from_value(value).unwrap()))
    }

    fn expression(operator: &str, values: &[&str]) -> Result<Selector, InvalidSelector> {
        selector(
            json!({"matchExpressions": [{"key": "role", "operator": operator, "values": values}]}),
        )
    }

    #[test]
    fn each_operator_treats_present_other_and_absent_labels_as_kubernetes_does() {
        let cases = [
            ("In", &["a"][..], [true, false, false]),
            ("NotIn", &["a"], [false, true, true]),
            ("Exists", &[], [true, true, false]),
            ("DoesNotExist", &[], [false, false, true]),
        ];
        for (operator, values, expected) in cases {
            let selector = expression(operator, values).unwrap();
            assert_eq!(
                [Some("a"), Some("b"), None].map(|value| selector.matches(|_| value)),
                expected,
                "{operator}"
            );
        }
    }

    #[test]
    fn an_empty_or_absent_selector_matches_nothing() {
        assert!(!selector(json!({})).unwrap().matches(|_| Some("a")));
        assert!(!Selector::new(None).unwrap().matches(|_| Some("a")));
    }

    #[test]
    fn an_empty_label_value_is_not_a_wildcard() {
        let selector = selector(json!({"matchLabels": {"role": ""}})).unwrap();
        assert_eq!(
            [Some(""), Some("a"), None].map(|value| selector.matches(|_| value)),
            [true, false, false]
        );
    }

    #[test]
    fn meaningless_expressions_are_refused_with_the_remedy() {
        assert!(
            expression("in", &["a"])
                .unwrap_err()
                .to_string()
                .contains("write In, NotIn")
        );
        assert!(
            expression("NotIn", &[])
                .unwrap_err()
                .to_string()
                .contains("list at least one")
        );
        assert!(
            expression("Exists", &["a"])
                .unwrap_err()
                .to_string()
                .contains("remove them")
        );
    }
}
