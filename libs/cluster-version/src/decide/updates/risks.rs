//! The risks of a conditional update: which can be shown, and whether they apply to this cluster.

use std::collections::BTreeSet;

use mco_crds::{Condition, MatchingRule, Risk};

use crate::decide::conditions::RECOMMENDED;

/// The most risks that one update may have.
const MAX_RISKS: usize = 200;
/// Kubernetes' limit on a condition's reason.
const MAX_REASON_BYTES: usize = 1024;

/// The known types of matching rule.
#[derive(PartialEq, strum::EnumString)]
enum RuleType {
    /// The risk applies to every cluster.
    Always,
    /// A query says whether the risk applies. The query is listed, but never evaluated.
    #[strum(serialize = "PromQL")]
    PromQl,
}

/// Returns the risks without their unusable rules, or `None` unless every risk can be shown to the
/// administrator.
pub(super) fn validated(risks: &[Risk]) -> Option<Vec<Risk>> {
    if risks.is_empty() || risks.len() > MAX_RISKS {
        return None;
    }

    let mut names = BTreeSet::new();
    let mut validated = Vec::new();
    for listed in risks {
        let mut risk = listed.clone();
        risk.matching_rules.retain(is_usable);
        let is_name_unique = names.insert(&listed.name);
        if !is_name_unique || !is_complete(&risk) {
            return None;
        }
        validated.push(risk);
    }
    Some(validated)
}

fn is_usable(rule: &MatchingRule) -> bool {
    match (rule.type_.parse(), &rule.promql) {
        (Ok(RuleType::Always), _) => true,
        (Ok(RuleType::PromQl), Some(query)) => !query.promql.is_empty(),
        _ => false,
    }
}

fn is_complete(risk: &Risk) -> bool {
    let has_url = matches!(risk.url.parse::<http::Uri>(), Ok(url) if url.scheme().is_some());
    has_url && !risk.name.is_empty() && !risk.message.is_empty() && !risk.matching_rules.is_empty()
}

/// The `Recommended` condition of an update with these risks.
///
/// Only `Always` rules can be evaluated, so the condition is never True. It is False if a risk is
/// known to apply, and Unknown otherwise.
pub(super) fn recommended_condition(risks: &[Risk]) -> Condition {
    let condition = if risks.iter().any(always_applies) {
        Condition::new(RECOMMENDED, false)
    } else {
        Condition::unknown(RECOMMENDED)
    };

    let reasons: BTreeSet<&str> = risks.iter().map(reason_for).collect();
    let reason = match reasons.first() {
        Some(only) if reasons.len() == 1 => only,
        _ => "MultipleReasons",
    };
    let messages: Vec<String> = risks.iter().map(message_for).collect();
    condition.reason(reason).message(messages.join("\n\n"))
}

fn always_applies(risk: &Risk) -> bool {
    let mut rules = risk.matching_rules.iter();
    rules.any(|rule| rule.type_.parse() == Ok(RuleType::Always))
}

fn reason_for(risk: &Risk) -> &str {
    if !always_applies(risk) {
        "EvaluationFailed"
    } else if is_valid_reason(&risk.name) {
        &risk.name
    } else {
        "ExposedToRisks"
    }
}

fn is_valid_reason(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.len() <= MAX_REASON_BYTES
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn message_for(risk: &Risk) -> String {
    let description = format!("{} {}", risk.message, risk.url);
    if always_applies(risk) {
        return description;
    }
    let name = &risk.name;
    format!("PromQL is not evaluated, so check {name} yourself: {description}")
}
