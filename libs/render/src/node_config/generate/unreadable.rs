//! Explains why a NodeConfig's spec does not have the shape that it should.

use mco_crds::diagnostic::FieldPath;
use serde_path_to_error::{Error, Segment};

use crate::report::Report;

/// The parser's own words may quote the value, which could be a file's contents. So they are
/// repeated only from the point at which they say what was expected.
pub(super) fn report(error: &Error<serde_json::Error>, report: &mut Report) {
    let mut field = FieldPath::spec();
    let mut last_key = String::new();
    for segment in error.path() {
        if let Segment::Seq { index } = segment {
            field = field.index(*index, None);
        } else {
            last_key = segment.to_string();
            field = field.key(last_key.clone());
        }
    }

    let message = error.inner().to_string();
    if is_unquoted_text(&message) {
        let problem = "it should be a string, and YAML has not read it as one";
        let remedy = match last_key.as_str() {
            "timeout" => "write a time with its unit, such as 90s",
            _ => "put it in quotes, as in \"1.10\"",
        };
        report.error(&field, problem, remedy);
        return;
    }

    let problem = match message.rsplit_once("expected ") {
        Some((_, expected)) => format!("it should be {}", in_plain_words(expected)),
        None => message,
    };
    let remedy = match last_key.as_str() {
        "packages" => "write each package as an entry with a name, as in [{name: nfs-common}]",
        "command" => "list the program and each of its arguments, as in [sync, -f, /var]",
        _ => "see kubectl explain nodeconfig.spec --recursive",
    };
    report.error(&field, problem, remedy);
}

/// Whether the parser complains of a number or a boolean where a text belongs, as in `version: 1.10`.
fn is_unquoted_text(message: &str) -> bool {
    let found = message.strip_prefix("invalid type: ").unwrap_or_default();
    let scalars = ["integer", "floating point", "boolean"];
    scalars.iter().any(|scalar| found.starts_with(scalar)) && found.ends_with("expected a string")
}

/// The parser names Rust's types, which mean nothing to the author of a manifest.
fn in_plain_words(expected: &str) -> &str {
    match expected {
        "a sequence" => "a list",
        _ if expected.starts_with("struct ") => "a set of keys and values",
        _ => expected,
    }
}
