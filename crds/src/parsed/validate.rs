//! Checks on single fields, shared by the validation of pools and of rollout policies.
//!
//! Each check takes the path of its field, so that its error can name that field.

use jiff::SignedDuration;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

use crate::diagnostic::{Diagnostic, FieldPath, Severity, abridged, quoted};
use crate::duration;
use crate::selector::{LabelSelector, Selector};

/// The longest soak or timeout: 90 days.
const MAX_DURATION: SignedDuration = SignedDuration::from_hours(90 * 24);

/// An error about one field.
pub(super) fn field_error(
    field: FieldPath,
    problem: impl Into<String>,
    remedy: &str,
) -> Diagnostic {
    Diagnostic {
        field,
        ..Diagnostic::of_pool(Severity::Error, problem.into(), remedy)
    }
}

/// A warning about one field.
pub(super) fn field_warning(field: FieldPath, problem: &str, remedy: &str) -> Diagnostic {
    Diagnostic {
        severity: Severity::Warning,
        ..field_error(field, problem, remedy)
    }
}

/// An error that quotes the invalid `text` of a field.
pub(super) fn invalid_text(field: FieldPath, text: &str, remedy: &str) -> Diagnostic {
    field_error(field, format!("{} is invalid", quoted(text)), remedy)
}

/// Deserializes a spec. An error names its field, down to `max_depth` levels below `spec`.
pub(super) fn deserialize_spec<T: DeserializeOwned>(
    spec: &Value,
    max_depth: usize,
) -> Result<T, Diagnostic> {
    let error = match serde_path_to_error::deserialize(spec) {
        Ok(spec) => return Ok(spec),
        Err(error) => error,
    };

    let mut field = FieldPath::spec();
    for segment in error.path().iter().take(max_depth) {
        field = match segment {
            Segment::Seq { index } => field.index(*index, None),
            key => field.key(key.to_string()),
        };
    }
    let cause = abridged(&error.inner().to_string());
    let problem = format!("it cannot be read ({cause})");
    Err(field_error(field, problem, "correct it"))
}

/// Validates the expressions of a selector. The selector may be absent or empty.
pub(super) fn optional_selector(
    field: &FieldPath,
    selector: Option<&LabelSelector>,
) -> Result<Selector, Diagnostic> {
    Selector::new(selector).map_err(|error| {
        let expression = field.key("matchExpressions").index(error.index, None);
        field_error(expression, abridged(&error.problem), error.remedy)
    })
}

/// Validates a selector that must not be empty, and whose keys and values must be safe in a URL.
pub(super) fn required_selector(
    field: &FieldPath,
    selector: &LabelSelector,
) -> Result<Selector, Diagnostic> {
    let validated = optional_selector(field, Some(selector))?;

    for (key, value) in &selector.match_labels {
        check_prefixed_name(field, key)?;
        check_optional_name(field, value)?;
    }
    for expression in &selector.match_expressions {
        check_prefixed_name(field, &expression.key)?;
        for value in &expression.values {
            check_optional_name(field, value)?;
        }
    }

    if validated.is_empty() {
        let problem = "it is empty, and so matches nothing";
        return Err(field_error(field.clone(), problem, "name a label"));
    }
    Ok(validated)
}

/// Checks that `text` is safe as one segment of a URL's path, as the name of an object is.
pub(super) fn check_name(field: &FieldPath, text: &str) -> Result<(), Diagnostic> {
    if !is_name(text) {
        return Err(not_a_name(field, text));
    }
    Ok(())
}

/// Checks that `text` is empty or a name, as a namespace or the value of a label may be.
pub(super) fn check_optional_name(field: &FieldPath, text: &str) -> Result<(), Diagnostic> {
    if text.is_empty() {
        return Ok(());
    }
    check_name(field, text)
}

/// Checks that `text` is `name` or `prefix/name`, as a label key or an API version is.
pub(super) fn check_prefixed_name(field: &FieldPath, text: &str) -> Result<(), Diagnostic> {
    let is_valid = match text.split_once('/') {
        Some((prefix, name)) => is_name(prefix) && is_name(name),
        None => is_name(text),
    };
    if !is_valid {
        return Err(not_a_name(field, text));
    }
    Ok(())
}

fn is_name(text: &str) -> bool {
    let starts_well = text.starts_with(|first: char| first.is_ascii_alphanumeric());
    starts_well && text.chars().all(is_name_character)
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-._:".contains(character)
}

fn not_a_name(field: &FieldPath, text: &str) -> Diagnostic {
    let problem = format!("{} is not a name", quoted(&abridged(text)));
    field_error(field.clone(), problem, "write letters, digits and -._")
}

/// Parses a duration of at most [`MAX_DURATION`].
///
/// Only the short form that the CRD's pattern allows is accepted, so that a policy which passes
/// the CLI's preview is not refused by the API server for its spelling.
pub(super) fn parse_duration(field: FieldPath, text: &str) -> Result<SignedDuration, Diagnostic> {
    let is_short_form = text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b".hms".contains(&byte));
    if is_short_form
        && let Ok(parsed) = duration::parse(text)
        && let Ok(parsed) = SignedDuration::try_from(parsed)
        && parsed <= MAX_DURATION
    {
        return Ok(parsed);
    }

    let remedy = "write a time such as 90s, 10m or 1h30m, up to 2160h";
    Err(invalid_text(field, text, remedy))
}

/// Parses a duration that must not be zero.
///
/// Many tools read a timeout of zero as "no timeout", but here it would fail every node.
pub(super) fn parse_timeout(field: FieldPath, text: &str) -> Result<SignedDuration, Diagnostic> {
    let timeout = parse_duration(field.clone(), text)?;
    if timeout.is_zero() {
        return Err(field_error(field, "it is zero", "write a longer time"));
    }
    Ok(timeout)
}
