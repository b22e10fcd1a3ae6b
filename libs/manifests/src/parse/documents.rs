//! Splits a text into documents, and decides whether to read it as JSON or as YAML.

use serde_json::Value;

use super::error::{Cause, MAX_DEPTH, SyntaxError};
use super::yaml::Parsed;
use super::{json, yaml};

/// Parses a YAML or JSON text into its documents, and leaves out the empty ones.
///
/// Values get the types that kubectl gives them: `0644` is octal, `yes` is true, and anchors and
/// merge keys work.
pub fn parse_documents(text: &str) -> Result<Vec<Value>, SyntaxError> {
    Ok(parse_with_warning(text)?.documents)
}

/// Like [`parse_documents`], but also returns the warning about a duplicate key.
pub(crate) fn parse_with_warning(text: &str) -> Result<Parsed, SyntaxError> {
    let parsed = if text.trim_start().starts_with('{') {
        parse_json_or_flow_yaml(text)?
    } else {
        yaml::parse(text)?
    };

    if any_nests_deeper(&parsed.documents, MAX_DEPTH) {
        return Err(SyntaxError {
            position: None,
            cause: Cause::TooDeep,
        });
    }
    Ok(parsed)
}

/// A text that begins with a brace is either JSON, or YAML in flow style.
fn parse_json_or_flow_yaml(text: &str) -> Result<Parsed, SyntaxError> {
    let json_error = match json::parse(text) {
        Ok(documents) => return Ok(Parsed::without_warning(documents)),
        Err(error) => error,
    };
    match yaml::parse(text) {
        Ok(parsed) => Ok(parsed),
        Err(_) if was_meant_as_json(text) => Err(json_error),
        Err(yaml_error) => Err(yaml_error),
    }
}

/// JSON must quote its first key, and people who write YAML rarely do.
fn was_meant_as_json(text: &str) -> bool {
    let after_braces = text.trim_start().trim_start_matches('{').trim_start();
    after_braces.starts_with('"') && !yaml::is_template(text)
}

/// Whether one of the values has more than `levels` levels of mappings and lists.
fn any_nests_deeper<'a>(values: impl IntoIterator<Item = &'a Value>, levels: usize) -> bool {
    values.into_iter().any(|value| match value {
        Value::Array(items) => levels == 0 || any_nests_deeper(items, levels - 1),
        Value::Object(fields) => levels == 0 || any_nests_deeper(fields.values(), levels - 1),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn nested_lists(levels: usize) -> String {
        "[".repeat(levels) + &"]".repeat(levels)
    }

    #[test]
    fn values_have_the_types_that_kubectl_gives_them() {
        let documents = parse_documents("mode: 0644\n---\n---\nenabled: yes\n").unwrap();

        assert_eq!(documents, [json!({"mode": 420}), json!({"enabled": true})]);
    }

    #[test]
    fn a_text_in_braces_gets_the_error_of_the_format_that_was_meant() {
        let json_error = parse_documents("{\"a\": [").unwrap_err();
        let yaml_error = parse_documents("{a: [").unwrap_err();

        assert!(matches!(json_error.cause, Cause::InvalidJson { .. }));
        assert!(matches!(yaml_error.cause, Cause::InvalidYaml { .. }));
    }

    #[test]
    fn deep_nesting_has_one_cause_whichever_parser_finds_it() {
        assert!(parse_documents(&nested_lists(MAX_DEPTH)).is_ok());

        for levels in [MAX_DEPTH + 1, 200, 100_000] {
            let yaml = nested_lists(levels);
            let json = format!("{{\"a\": {yaml}}}");
            for text in [yaml, json] {
                assert_eq!(parse_documents(&text).unwrap_err().cause, Cause::TooDeep);
            }
        }
    }
}
