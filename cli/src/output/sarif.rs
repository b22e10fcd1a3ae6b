//! Problems in SARIF 2.1.0, which code hosts show as annotations on the lines of a pull request.

use std::env;
use std::path::Path;

use mco_manifests::Problem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

const ERROR_RULE: &str = "invalid-config";
const WARNING_RULE: &str = "doubtful-config";

/// A result needs a place, so a problem that belongs to no file is shown on the repository's top.
const PLACE_WITHOUT_FILE: &str = ".";

pub(crate) fn to_sarif(problems: &[Problem]) -> Value {
    let results: Vec<_> = problems.iter().map(result).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "kubectl-mco",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": [
                    rule(ERROR_RULE, "The config would be refused, or would fail on a node."),
                    rule(WARNING_RULE, "The config may not do what its author meant."),
                ],
            }},
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    })
}

fn rule(id: &str, description: &str) -> Value {
    json!({"id": id, "shortDescription": {"text": description}})
}

fn result(problem: &Problem) -> Value {
    let region = match &problem.place {
        Some(place) => json!({"startLine": place.line.max(1), "startColumn": place.column.max(1)}),
        None => json!({"startLine": 1}),
    };
    let file = problem.file.as_deref().unwrap_or(PLACE_WITHOUT_FILE);
    json!({
        "ruleId": if problem.is_error() { ERROR_RULE } else { WARNING_RULE },
        "level": if problem.is_error() { "error" } else { "warning" },
        "message": {"text": message(problem)},
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": uri(file)},
            "region": region,
        }}],
    })
}

/// In a message, brackets can make a link and braces a placeholder, so both are escaped.
fn message(problem: &Problem) -> String {
    let mut message = String::new();
    for character in problem.clone().without_file().to_string().chars() {
        match character {
            '[' | ']' | '\\' => message.push('\\'),
            '{' | '}' => message.push(character),
            _ => {}
        }
        message.push(character);
    }
    message
}

/// Code hosts expect a path from the top of the repository, which is where CI runs.
fn uri(file: &str) -> String {
    let path = Path::new(file);
    let path = path
        .strip_prefix(env::current_dir().unwrap_or_default())
        .unwrap_or(path);
    let path = path.strip_prefix(".").unwrap_or(path).to_string_lossy();
    let escaped = utf8_percent_encode(&path, ESCAPED_IN_PATHS).to_string();
    if escaped.starts_with('/') {
        format!("file://{escaped}")
    } else {
        escaped
    }
}
