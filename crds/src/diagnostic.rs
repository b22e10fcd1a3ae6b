//! Errors and warnings that say where the problem is, what is wrong, and what to write instead.
//!
//! Diagnostics end up in conditions, events and logs, so they must never quote the contents of a
//! file or a password hash. Any other text from a user goes through [`quoted`] or [`abridged`].

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// The most characters of one text from a user that a message shows.
const MAX_QUOTED_CHARACTERS: usize = 260;

/// Whether a diagnostic stops the render.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The config is invalid, and nothing is rendered.
    Error,
    /// The config is valid, but probably not what its author meant.
    Warning,
}

/// One step of a [`FieldPath`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// The value of this key in a mapping.
    Key(Cow<'static, str>),
    /// The item at this position in a list.
    Index(usize),
}

/// The path of a field in an object, such as `spec.config.storage.files[0].mode (/etc/motd)`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FieldPath {
    steps: Vec<Step>,
    /// The path or name of the innermost list item, which people recognise better than its index.
    item_name: Option<Arc<str>>,
}

impl FieldPath {
    /// The path `spec`.
    pub fn spec() -> Self {
        Self::default().key("spec")
    }

    /// The steps, starting from the top of the object.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The path of the field `key` in the mapping at this path.
    pub fn key(&self, key: impl Into<Cow<'static, str>>) -> Self {
        self.with_step(Step::Key(key.into()))
    }

    /// The path of an item in the list at this path. `item_name` is the item's own path or name.
    pub fn index(&self, index: usize, item_name: Option<&str>) -> Self {
        let mut path = self.with_step(Step::Index(index));
        if let Some(item_name) = item_name {
            path.item_name = Some(abridged(item_name).into());
        }
        path
    }

    fn with_step(&self, step: Step) -> Self {
        // Validation makes a path for every field, so this takes care to allocate only once.
        let mut steps = Vec::with_capacity(self.steps.len() + 1);
        steps.extend_from_slice(&self.steps);
        steps.push(step);
        Self {
            steps,
            item_name: self.item_name.clone(),
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.steps.iter().enumerate() {
            match step {
                Step::Key(key) if position == 0 => formatter.write_str(&abridged(key))?,
                Step::Key(key) => write!(formatter, ".{}", abridged(key))?,
                Step::Index(index) => write!(formatter, "[{index}]")?,
            }
        }
        if let Some(item_name) = &self.item_name {
            write!(formatter, " ({item_name})")?;
        }
        Ok(())
    }
}

/// An error or a warning about a MachineConfig, a NodeConfig, a pool or a rollout policy.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Whether this is an error or a warning.
    pub severity: Severity,
    /// The name of the MachineConfig at fault, or `None` if the fault is not in a single one.
    pub config: Option<String>,
    /// The name of the NodeConfig at fault, if there is one. The field is then that NodeConfig's, and
    /// any MachineConfig is one that was generated from it.
    pub node_config: Option<String>,
    /// The field at fault. The path is empty if the fault is not in a single field.
    pub field: FieldPath,
    /// What is wrong.
    pub problem: String,
    /// How to correct it.
    pub remedy: String,
}

impl Diagnostic {
    /// A diagnostic about a pool as a whole, which names no MachineConfig and no field.
    pub fn of_pool(severity: Severity, problem: String, remedy: impl Into<String>) -> Self {
        Self {
            severity,
            config: None,
            node_config: None,
            field: FieldPath::default(),
            problem,
            remedy: remedy.into(),
        }
    }

    /// Whether this is an error, and so stops the render.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(node_config) = &self.node_config {
            write!(formatter, "NodeConfig {}: ", abridged(node_config))?;
        } else if let Some(config) = &self.config {
            write!(formatter, "MachineConfig {}: ", abridged(config))?;
        }
        if !self.field.steps.is_empty() {
            write!(formatter, "{}: ", self.field)?;
        }
        write!(formatter, "{}; {}", self.problem, self.remedy)
    }
}

/// Makes a user's text safe to show, by writing as escapes the characters that could control a
/// terminal or reorder a line.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }

    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if needs_escape(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    Cow::Owned(escaped)
}

fn needs_escape(character: char) -> bool {
    let changes_text_direction =
        matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || changes_text_direction
}

/// Like [`printable`], but also cuts the text short enough for a message.
pub fn abridged(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARACTERS) {
        Some((cut, _)) => format!("{}...", printable(&text[..cut])),
        None => printable(text).into_owned(),
    }
}

/// Like [`abridged`], but also puts the text in double quotes.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", abridged(text))
}
