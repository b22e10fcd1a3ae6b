//! From text to JSON values, with kubectl's types: `0644` is octal, `yes` is true, and anchors and merge keys work.

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error, UserMessageFormatter};

const NESTING_LIMIT: usize = 64;
/// How much aliases may add to a file, in nodes and in bytes. An alias bomb stops here.
const ALIAS_NODES: usize = 100_000;
const ALIAS_BYTES: usize = 32 << 20;

const TOO_DEEP: (&str, &str) = (
    "it nests more than 64 levels deep",
    "no manifest needs that; check its brackets and indentation",
);
const ALIAS_BOMB: (&str, &str) = (
    "its aliases expand too far",
    "write the repeated parts out, or split the file",
);
const DUPLICATE_KEY: (&str, &str) = (
    "this key stands twice, and only the last counts",
    "keep one of the two, or put --- between two objects",
);
const TEMPLATE: (&str, &str) = (
    "this is an unrendered template, not YAML",
    "render it first, as in: helm template CHART | kubectl mco validate -f -",
);

/// Something wrong with a text itself.
pub(crate) struct SyntaxError {
    /// The line and the column, from 1.
    pub(crate) at: Option<(usize, usize)>,
    pub(crate) problem: String,
    pub(crate) remedy: &'static str,
}

impl SyntaxError {
    fn new(at: Option<(usize, usize)>, (problem, remedy): (&str, &'static str)) -> Self {
        Self {
            at,
            problem: problem.into(),
            remedy,
        }
    }
}

pub(crate) struct Parsed {
    /// The documents that are not empty.
    pub(crate) documents: Vec<Value>,
    pub(crate) warning: Option<SyntaxError>,
}

/// The documents of a YAML or JSON text that are not empty, or where it is wrong and what to do.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    parse(text).map(|parsed| parsed.documents).map_err(
        |SyntaxError {
             at,
             problem,
             remedy,
         }| {
            format!(
                "{}{problem}; {remedy}",
                at.map(|(line, _)| format!("line {line}: "))
                    .unwrap_or_default()
            )
        },
    )
}

pub(crate) fn parse(text: &str) -> Result<Parsed, SyntaxError> {
    // What begins with a brace is JSON, or else YAML in flow style.
    let json = text.trim_start().starts_with('{').then(|| {
        serde_json::Deserializer::from_str(text)
            .into_iter()
            .collect()
    });
    let parsed = match json {
        Some(Ok(documents)) => Parsed {
            documents,
            warning: None,
        },
        Some(Err(error)) => yaml(text).map_err(|other| {
            if is_json_like(text) {
                json_error(&error)
            } else {
                other
            }
        })?,
        None => yaml(text)?,
    };
    if parsed
        .documents
        .iter()
        .any(|document| nests_deeper(document, NESTING_LIMIT))
    {
        return Err(SyntaxError::new(None, TOO_DEEP));
    }
    Ok(parsed)
}

fn is_json_like(text: &str) -> bool {
    text.trim_start()
        .trim_start_matches('{')
        .trim_start()
        .starts_with('"')
        && !is_template(text, None)
}

fn json_error(error: &serde_json::Error) -> SyntaxError {
    let (at, message) = (
        Some((error.line(), error.column().max(1))),
        error.to_string(),
    );
    match message
        .rsplit_once(" at line ")
        .map_or(&*message, |(message, _)| message)
    {
        "recursion limit exceeded" => SyntaxError::new(at, TOO_DEEP),
        message => SyntaxError {
            at,
            problem: format!("this is not valid JSON: {message}"),
            remedy: "mend it at this place",
        },
    }
}

/// kubectl takes the last of two equal keys, and published configs rely on it, so that is only a warning.
fn yaml(text: &str) -> Result<Parsed, SyntaxError> {
    let parsed = match yaml_with(text, DuplicateKeyPolicy::Error) {
        Err(error) if matches!(error.original_error(), Error::DuplicateMappingKey { .. }) => {
            let warning = Some(SyntaxError::new(position(&error), DUPLICATE_KEY));
            yaml_with(text, DuplicateKeyPolicy::LastWins)
                .map(|documents| Parsed { documents, warning })
        }
        strict => strict.map(|documents| Parsed {
            documents,
            warning: None,
        }),
    };
    parsed.map_err(|error| yaml_error(text, &error))
}

fn yaml_with(text: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Vec<Value>, Box<Error>> {
    // A file is as large as it is; only what aliases add needs a limit of its own.
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: duplicate_keys,
        with_snippet: false,
        emit_comments: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: ALIAS_NODES },
        budget: serde_saphyr::budget! {
            max_depth: NESTING_LIMIT,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_aliases: ALIAS_NODES,
            max_merge_keys: ALIAS_NODES,
            max_total_scalar_bytes: text.len().saturating_add(ALIAS_BYTES),
            max_total_comment_bytes: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(Box::new)
}

fn position(error: &Error) -> Option<(usize, usize)> {
    error
        .location()
        .map(|location| (location.line() as usize, location.column() as usize))
}

fn yaml_error(text: &str, error: &Error) -> SyntaxError {
    let at = position(error);
    let line = at.and_then(|(line, _)| text.lines().nth(line.checked_sub(1)?));
    let cause = error.original_error();
    let message = serde_saphyr::MessageFormatter::format_message(&UserMessageFormatter, cause);
    let known = match (cause, error.budget_breach()) {
        (_, Some(BudgetBreach::Depth { .. })) => TOO_DEEP,
        _ if message.contains("recursion limit") || message.contains("nesting limit") => TOO_DEEP,
        (
            Error::AliasReplayLimitExceeded { .. } | Error::AliasReplayStackDepthExceeded { .. },
            _,
        )
        | (_, Some(_)) => ALIAS_BOMB,
        _ if is_template(text, line) => TEMPLATE,
        _ if text.trim_start().starts_with("```") => (
            "the text is inside a Markdown code fence",
            "remove the lines of backticks",
        ),
        _ if text.lines().any(has_no_break_space) => (
            "a no-break space, as from a web page, stands where YAML needs a plain one",
            "replace each U+00A0 with a space",
        ),
        _ if line.is_some_and(|line| line.trim_start_matches(' ').starts_with('\t')) => (
            "a tab indents this line, and YAML allows only spaces",
            "replace it with spaces",
        ),
        _ => {
            let remedy = "check the indentation and the quotes here and just above";
            return SyntaxError {
                at,
                problem: format!("this is not valid YAML: {message}"),
                remedy,
            };
        }
    };
    SyntaxError::new(at, known)
}

fn has_no_break_space(line: &str) -> bool {
    line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
}

/// Braces alone prove nothing: units pass `{{.Id}}` to container tools.
fn is_template(text: &str, faulty_line: Option<&str>) -> bool {
    let is_directive = |line: &str| {
        let value = line
            .split_once(": ")
            .map_or(line, |(_, value)| value)
            .trim_start()
            .trim_start_matches("- ");
        value.starts_with("{{") || value.starts_with("{%")
    };
    faulty_line.is_some_and(|line| line.contains("{{"))
        || text.contains("{{")
            && [".Values", ".Release", ".Chart"]
                .iter()
                .any(|helm| text.contains(helm))
        || text.lines().any(is_directive)
}

fn nests_deeper(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => {
            levels == 0 || items.iter().any(|item| nests_deeper(item, levels - 1))
        }
        Value::Object(fields) => {
            levels == 0 || fields.values().any(|field| nests_deeper(field, levels - 1))
        }
        _ => false,
    }
}
