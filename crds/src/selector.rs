//! Label selectors: as they are stored, and validated for matching.
//!
//! In most of Kubernetes an empty selector matches everything. Here, as in upstream's pools, an
//! empty or absent selector matches nothing.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// Selects objects by their labels. An object must meet every requirement. A selector with no
/// requirements matches nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct LabelSelector {
    /// Labels that the object must have, with exactly these values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Further requirements on the object's labels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<LabelRequirement>,
}

/// A requirement on one label.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LabelRequirement {
    /// The key of the label.
    pub key: String,
    /// How the label is tested: In, NotIn, Exists or DoesNotExist.
    pub operator: String,
    /// The values to compare with. In and NotIn need at least one. Exists and DoesNotExist take
    /// none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

/// The valid values of [`LabelRequirement::operator`].
#[derive(Clone, Copy, Debug, PartialEq, Display, EnumString)]
pub(crate) enum LabelOperator {
    #[strum(serialize = "In")]
    In,
    #[strum(serialize = "NotIn")]
    NotIn,
    #[strum(serialize = "Exists")]
    Exists,
    #[strum(serialize = "DoesNotExist")]
    DoesNotExist,
}

/// A selector that the API server accepts, but that has no meaning.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("matchExpressions[{index}]: {problem}; {remedy}")]
#[non_exhaustive]
pub struct InvalidSelector {
    /// The position of the invalid expression in `matchExpressions`.
    pub index: usize,
    /// What is wrong with the expression.
    pub problem: String,
    /// How to correct it.
    pub remedy: &'static str,
}

impl InvalidSelector {
    fn new(index: usize, problem: impl Into<String>, remedy: &'static str) -> Self {
        Self {
            index,
            problem: problem.into(),
            remedy,
        }
    }
}

/// A validated [`LabelSelector`]. It displays in the syntax of `kubectl --selector`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selector(Vec<Requirement>);

impl Selector {
    /// Validates a selector. An absent selector is the same as an empty one.
    pub fn new(selector: Option<&LabelSelector>) -> Result<Self, InvalidSelector> {
        let Some(selector) = selector else {
            return Ok(Self::default());
        };

        let mut requirements = Vec::new();
        for (key, value) in &selector.match_labels {
            requirements.push(Requirement {
                key: key.clone(),
                operator: LabelOperator::In,
                values: vec![value.clone()],
            });
        }
        for (index, expression) in selector.match_expressions.iter().enumerate() {
            requirements.push(Requirement::new(index, expression)?);
        }
        Ok(Self(requirements))
    }

    /// Whether the selector has no requirements, and so matches nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The keys of the labels that the selector looks at.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|requirement| requirement.key.as_str())
    }

    /// Whether an object matches. `label` looks up the value of one of the object's labels.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        if self.is_empty() {
            return false;
        }
        self.0
            .iter()
            .all(|requirement| requirement.is_met_by(label(&requirement.key)))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let requirements: Vec<_> = self.0.iter().map(Requirement::to_string).collect();
        formatter.write_str(&requirements.join(","))
    }
}

/// A validated [`LabelRequirement`].
#[derive(Clone, Debug, PartialEq)]
struct Requirement {
    key: String,
    operator: LabelOperator,
    values: Vec<String>,
}

impl Requirement {
    /// Validates the expression at position `index` of `matchExpressions`.
    fn new(index: usize, expression: &LabelRequirement) -> Result<Self, InvalidSelector> {
        let Ok(operator) = expression.operator.parse() else {
            let problem = format!("operator {:?} is unknown", expression.operator);
            let remedy = "write In, NotIn, Exists or DoesNotExist";
            return Err(InvalidSelector::new(index, problem, remedy));
        };
        if expression.key.is_empty() {
            return Err(InvalidSelector::new(index, "key is empty", "name a label"));
        }

        let takes_values = matches!(operator, LabelOperator::In | LabelOperator::NotIn);
        let has_values = !expression.values.is_empty();
        if takes_values && !has_values {
            let problem = format!("{operator} has no values");
            return Err(InvalidSelector::new(index, problem, "list at least one"));
        }
        if !takes_values && has_values {
            let problem = format!("{operator} takes no values");
            return Err(InvalidSelector::new(index, problem, "remove them"));
        }

        Ok(Self {
            key: expression.key.clone(),
            operator,
            values: expression.values.clone(),
        })
    }

    /// Tests the value of the label, which is `None` if the object lacks the label.
    fn is_met_by(&self, value: Option<&str>) -> bool {
        match self.operator {
            LabelOperator::In => self.lists(value),
            LabelOperator::NotIn => !self.lists(value),
            LabelOperator::Exists => value.is_some(),
            LabelOperator::DoesNotExist => value.is_none(),
        }
    }

    fn lists(&self, value: Option<&str>) -> bool {
        let Some(value) = value else {
            return false;
        };
        self.values.iter().any(|listed| listed == value)
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        let values = self.values.join(",");
        match self.operator {
            LabelOperator::In if self.values.len() == 1 => write!(formatter, "{key}={values}"),
            LabelOperator::In => write!(formatter, "{key} in ({values})"),
            LabelOperator::NotIn => write!(formatter, "{key} notin ({values})"),
            LabelOperator::Exists => write!(formatter, "{key}"),
            LabelOperator::DoesNotExist => write!(formatter, "!{key}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn selector(value: Value) -> Result<Selector, InvalidSelector> {
        Selector::new(Some(&serde_json::from_value(value).unwrap()))
    }

    /// A selector with one expression, on the label `role`.
    fn expression(operator: &str, values: &[&str]) -> Result<Selector, InvalidSelector> {
        let expression = json!({"key": "role", "operator": operator, "values": values});
        selector(json!({"matchExpressions": [expression]}))
    }

    fn matches_role(selector: &Selector, role: Option<&str>) -> bool {
        selector.matches(|_key| role)
    }

    #[test]
    fn in_matches_only_a_listed_value() {
        let selector = expression("In", &["a"]).unwrap();

        assert!(matches_role(&selector, Some("a")));
        assert!(!matches_role(&selector, Some("b")));
        assert!(!matches_role(&selector, None));
    }

    #[test]
    fn not_in_matches_another_value_or_a_missing_label() {
        let selector = expression("NotIn", &["a"]).unwrap();

        assert!(!matches_role(&selector, Some("a")));
        assert!(matches_role(&selector, Some("b")));
        assert!(matches_role(&selector, None));
    }

    #[test]
    fn exists_matches_any_value() {
        let selector = expression("Exists", &[]).unwrap();

        assert!(matches_role(&selector, Some("a")));
        assert!(matches_role(&selector, Some("b")));
        assert!(!matches_role(&selector, None));
    }

    #[test]
    fn does_not_exist_matches_only_a_missing_label() {
        let selector = expression("DoesNotExist", &[]).unwrap();

        assert!(!matches_role(&selector, Some("a")));
        assert!(!matches_role(&selector, Some("b")));
        assert!(matches_role(&selector, None));
    }

    #[test]
    fn an_empty_or_absent_selector_matches_nothing() {
        let empty = selector(json!({})).unwrap();
        let absent = Selector::new(None).unwrap();

        assert!(!matches_role(&empty, Some("a")));
        assert!(!matches_role(&absent, Some("a")));
    }

    #[test]
    fn an_empty_label_value_is_not_a_wildcard() {
        let selector = selector(json!({"matchLabels": {"role": ""}})).unwrap();

        assert!(matches_role(&selector, Some("")));
        assert!(!matches_role(&selector, Some("a")));
        assert!(!matches_role(&selector, None));
    }

    #[test]
    fn meaningless_expressions_are_refused_with_the_remedy() {
        let unknown_operator = expression("in", &["a"]).unwrap_err().to_string();
        let missing_values = expression("NotIn", &[]).unwrap_err().to_string();
        let needless_values = expression("Exists", &["a"]).unwrap_err().to_string();

        assert!(unknown_operator.contains("write In, NotIn"));
        assert!(missing_values.contains("list at least one"));
        assert!(needless_values.contains("remove them"));
    }

    #[test]
    fn a_selector_displays_as_kubectl_takes_it() {
        let selector = selector(json!({
            "matchLabels": {"a": "1"},
            "matchExpressions": [
                {"key": "b", "operator": "In", "values": ["1", "2"]},
                {"key": "c", "operator": "NotIn", "values": ["1"]},
                {"key": "d", "operator": "Exists"},
                {"key": "e", "operator": "DoesNotExist"},
            ],
        }));

        assert_eq!(
            selector.unwrap().to_string(),
            "a=1,b in (1,2),c notin (1),d,!e"
        );
    }
}
