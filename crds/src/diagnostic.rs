//! Errors and warnings. Each says where, what is wrong and what to write instead.
//!
//! They end up in conditions, events and logs, so none may quote file contents or a password hash.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;

/// Whether a diagnostic stops the render.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Nothing is rendered.
    Error,
    /// Probably a mistake, but the config has a meaning.
    Warning,
}

/// One step down into a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Into a mapping.
    Key(Cow<'static, str>),
    /// Into a list.
    Index(usize),
}

/// A place in a MachineConfig, such as `spec.config.storage.files[0].mode (/etc/motd)`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldPath {
    steps: Vec<Step>,
    /// The path or name of the innermost list item, which people know better than its index.
    subject: Option<Arc<str>>,
}

impl FieldPath {
    /// The steps from the top of the object.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The path `spec`.
    pub fn spec() -> Self {
        Self::default().key("spec")
    }

    /// This path, continued into a mapping.
    pub fn key(&self, key: impl Into<Cow<'static, str>>) -> Self {
        self.then(Step::Key(key.into()))
    }

    /// This path, continued into a list. `subject` is the path or name of the item.
    pub fn index(&self, index: usize, subject: Option<&str>) -> Self {
        let mut path = self.then(Step::Index(index));
        if let Some(subject) = subject {
            path.subject = Some(abridged(subject).into());
        }
        path
    }

    fn then(&self, step: Step) -> Self {
        Self {
            steps: self.steps.iter().cloned().chain([step]).collect(),
            subject: self.subject.clone(),
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.steps.iter().enumerate() {
            match step {
                Step::Key(key) if position == 0 => f.write_str(&abridged(key))?,
                Step::Key(key) => write!(f, ".{}", abridged(key))?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        self.subject
            .as_ref()
            .map_or(Ok(()), |subject| write!(f, " ({subject})"))
    }
}

/// An error or a warning.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether it stops the render.
    pub severity: Severity,
    /// The MachineConfig at fault; `None` when it is the pool as a whole.
    pub config: Option<String>,
    /// Where in that MachineConfig.
    pub field: FieldPath,
    /// What is wrong.
    pub problem: String,
    /// What to do.
    pub remedy: String,
}

impl Diagnostic {
    /// A diagnostic that names no MachineConfig and no field.
    pub fn of_pool(severity: Severity, problem: String, remedy: impl Into<String>) -> Self {
        Self {
            severity,
            config: None,
            field: FieldPath::default(),
            problem,
            remedy: remedy.into(),
        }
    }

    /// Whether it stops the render.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(config) = &self.config {
            write!(f, "MachineConfig {}: ", abridged(config))?;
        }
        if !self.field.steps.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        write!(f, "{}; {}", self.problem, self.remedy)
    }
}

/// Users' text with control characters, and those that reorder a line, spelled out as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_char =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(unsafe_char) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        // Writing to a String cannot fail.
        let _ = if unsafe_char(c) {
            write!(out, "{}", c.escape_default())
        } else {
            out.write_char(c)
        };
    }
    out.into()
}

/// [`printable`], and short enough for a message.
pub fn abridged(text: &str) -> String {
    const LONGEST: usize = 260;
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", printable(&text[..end])),
        None => printable(text).into_owned(),
    }
}

/// [`abridged`], in quotes.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", abridged(text))
}
