//! Parses YAML as kubectl does, and works out the likely cause when that fails.

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{
    DuplicateKeyPolicy, Error, ExternalMessageSource, MessageFormatter, UserMessageFormatter,
};

use super::error::{Cause, MAX_DEPTH, SyntaxError};
use crate::position::Position;

/// How many nodes aliases may add to a file. This limit and the next stop an alias bomb.
const MAX_ALIAS_NODES: usize = 100_000;
/// How many bytes aliases may add to a file.
const MAX_ALIAS_BYTES: usize = 32 << 20;

/// The built-in objects of Helm that nearly every chart refers to.
const HELM_OBJECTS: [&str; 3] = [".Values", ".Release", ".Chart"];

/// The result of parsing a text that is usable.
pub(crate) struct Parsed {
    /// The documents that are not empty.
    pub(crate) documents: Vec<Value>,
    /// The first duplicate key, if there is one.
    pub(crate) warning: Option<SyntaxError>,
}

impl Parsed {
    pub(super) fn without_warning(documents: Vec<Value>) -> Self {
        Self {
            documents,
            warning: None,
        }
    }
}

pub(super) fn parse(text: &str) -> Result<Parsed, SyntaxError> {
    let error = match run_parser(text, DuplicateKeyPolicy::Error) {
        Ok(documents) => return Ok(Parsed::without_warning(documents)),
        Err(error) => error,
    };
    if !matches!(error.original_error(), Error::DuplicateMappingKey { .. }) {
        return Err(syntax_error(text, &error));
    }

    // kubectl takes the last of two equal keys, and published configs rely on that. So a duplicate
    // key is only a warning, and we parse again with kubectl's rule.
    let warning = SyntaxError {
        position: position_of(&error),
        cause: Cause::DuplicateKey,
    };
    match run_parser(text, DuplicateKeyPolicy::LastWins) {
        Ok(documents) => Ok(Parsed {
            documents,
            warning: Some(warning),
        }),
        Err(error) => Err(syntax_error(text, &error)),
    }
}

fn run_parser(text: &str, duplicate_keys: DuplicateKeyPolicy) -> Result<Vec<Value>, Box<Error>> {
    // The size of the text is limited already. So the parser's limits on size are lifted, except
    // for those on what aliases can add to the text.
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: duplicate_keys,
        with_snippet: false,
        emit_comments: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIAS_NODES },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: usize::MAX,
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_aliases: MAX_ALIAS_NODES,
            max_merge_keys: MAX_ALIAS_NODES,
            max_total_scalar_bytes: text.len().saturating_add(MAX_ALIAS_BYTES),
            max_total_comment_bytes: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(Box::new)
}

fn position_of(error: &Error) -> Option<Position> {
    let location = error.location()?;
    Some(Position {
        line: location.line() as usize,
        column: location.column() as usize,
    })
}

fn syntax_error(text: &str, error: &Error) -> SyntaxError {
    let position = position_of(error);
    let faulty_line = match position {
        Some(position) => position.line_in(text),
        None => "",
    };

    let cause = if let Some(limit) = exceeded_limit(error) {
        limit
    } else if let Some(mistake) = common_mistake(text, faulty_line) {
        mistake
    } else {
        let message = UserMessageFormatter.format_message(error.original_error());
        Cause::InvalidYaml {
            parser_message: message.into_owned(),
        }
    };
    SyntaxError { position, cause }
}

/// If the parser stopped because the text exceeds a limit, says which limit that was.
fn exceeded_limit(error: &Error) -> Option<Cause> {
    match error.budget_breach() {
        Some(BudgetBreach::Depth { .. }) => return Some(Cause::TooDeep),
        // The rest of the budget limits only what aliases add.
        Some(_) => return Some(Cause::AliasBomb),
        None => {}
    }

    match error.original_error() {
        Error::AliasReplayLimitExceeded { .. } | Error::AliasReplayStackDepthExceeded { .. } => {
            Some(Cause::AliasBomb)
        }
        Error::ExternalMessage { source, .. } if is_recursion_limit(source) => Some(Cause::TooDeep),
        _ => None,
    }
}

/// The scanner looks ahead in nested brackets, so it can reach its own limit before our budget.
fn is_recursion_limit(source: &ExternalMessageSource) -> bool {
    let ExternalMessageSource::Parser(error) = source else {
        return false;
    };
    matches!(error.kind(), ErrorKind::RecursionLimitExceeded)
}

/// Recognises the mistakes for which the parser's own message would not help.
fn common_mistake(text: &str, faulty_line: &str) -> Option<Cause> {
    let has_own_templates = has_templates_of_node_config(text);
    if has_own_templates && text.contains("template: {{") {
        Some(Cause::UnquotedTemplate)
    } else if is_template(text) || (faulty_line.contains("{{") && !has_own_templates) {
        Some(Cause::UnrenderedTemplate)
    } else if text.trim_start().starts_with("```") {
        Some(Cause::MarkdownFence)
    } else if text.lines().any(has_misplaced_no_break_space) {
        Some(Cause::NoBreakSpace)
    } else if faulty_line.trim_start_matches(' ').starts_with('\t') {
        Some(Cause::TabIndentation)
    } else {
        None
    }
}

/// Whether a no-break space follows a colon or is part of the indentation.
fn has_misplaced_no_break_space(line: &str) -> bool {
    line.contains(":\u{a0}") || line.trim_start_matches([' ', '-']).starts_with('\u{a0}')
}

/// Whether the text looks like a Helm or Jinja template.
///
/// Double braces alone do not prove that, because units pass `{{.Id}}` to container tools.
pub(super) fn is_template(text: &str) -> bool {
    let has_directive = text.lines().any(is_template_directive);
    uses_helm(text) || (has_directive && !has_templates_of_node_config(text))
}

fn uses_helm(text: &str) -> bool {
    text.contains("{{") && HELM_OBJECTS.iter().any(|name| text.contains(name))
}

/// The templates in a NodeConfig are filled in on nodes, so they excuse no mistake in its YAML.
fn has_templates_of_node_config(text: &str) -> bool {
    text.contains("NodeConfig") && text.contains("template") && !uses_helm(text)
}

/// Whether the line, or the value on it, begins with a template's delimiter.
fn is_template_directive(line: &str) -> bool {
    let value = match line.split_once(": ") {
        Some((_key, value)) => value,
        None => line,
    };
    let value = value.trim_start().trim_start_matches("- ");
    value.starts_with("{{") || value.starts_with("{%")
}
