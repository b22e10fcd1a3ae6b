//! What can be wrong with a YAML or JSON text, and the remedy for each mistake.

use std::fmt;

use crate::position::Position;

/// The deepest nesting of mappings and lists that is accepted.
pub(super) const MAX_DEPTH: usize = 64;

/// A mistake in a YAML or JSON text. Its message gives the line, the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct SyntaxError {
    pub(crate) position: Option<Position>,
    pub(crate) cause: Cause,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(position) = self.position {
            write!(formatter, "line {}: ", position.line)?;
        }
        write!(formatter, "{}; {}", self.cause, self.cause.remedy())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("it nests more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("its aliases expand too far")]
    AliasBomb,
    #[error("this key stands twice, and only the last counts")]
    DuplicateKey,
    #[error("this is an unrendered template, not YAML")]
    UnrenderedTemplate,
    #[error("YAML takes the braces of this template for a mapping")]
    UnquotedTemplate,
    #[error("the text is inside a Markdown code fence")]
    MarkdownFence,
    #[error("a no-break space, as from a web page, stands where YAML needs a plain one")]
    NoBreakSpace,
    #[error("a tab indents this line, and YAML allows only spaces")]
    TabIndentation,
    #[error("this is not valid YAML: {parser_message}")]
    InvalidYaml { parser_message: String },
    #[error("this is not valid JSON: {parser_message}")]
    InvalidJson { parser_message: String },
}

impl Cause {
    pub(crate) fn remedy(&self) -> &'static str {
        match self {
            Self::TooDeep => "no manifest needs that; check its brackets and indentation",
            Self::AliasBomb => "write the repeated parts out, or split the file",
            Self::DuplicateKey => "keep one of the two, or put --- between two objects",
            Self::UnrenderedTemplate => {
                "render it first, as in: helm template CHART | kubectl mco validate -f -"
            }
            Self::UnquotedTemplate => "put it in quotes, or on lines of its own after template: |",
            Self::MarkdownFence => "remove the lines of backticks",
            Self::NoBreakSpace => "replace each U+00A0 with a space",
            Self::TabIndentation => "replace it with spaces",
            Self::InvalidYaml { .. } => "check the indentation and the quotes here and just above",
            Self::InvalidJson { .. } => "mend it at this place",
        }
    }
}
