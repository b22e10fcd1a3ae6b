//! The text for one stream, collected before it is written.

use std::env;
use std::io::IsTerminal;

use clap::ValueEnum;
use serde::Serialize;

use super::style::Style;
use super::text::escape;

/// Moves the cursor to the top left corner, and erases everything below it.
const CLEAR_SCREEN: &str = "\x1b[H\x1b[J";

/// The formats of `--output`.
#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Json,
    Yaml,
}

/// What a stream can show.
#[derive(Clone, Copy, PartialEq)]
enum Device {
    /// A file, a pipe or a dumb terminal, which takes plain text only.
    Plain,
    /// A terminal that can be redrawn, and whose user has set `NO_COLOR`.
    MonochromeScreen,
    /// A terminal that can be redrawn, and that shows styles.
    ColourScreen,
}

impl Device {
    fn of(stream: &impl IsTerminal) -> Self {
        let is_dumb = env::var_os("TERM").unwrap_or_default() == "dumb";
        let allows_colour = env::var_os("NO_COLOR").unwrap_or_default().is_empty();
        if !stream.is_terminal() || is_dumb {
            Self::Plain
        } else if allows_colour {
            Self::ColourScreen
        } else {
            Self::MonochromeScreen
        }
    }
}

/// The text for one stream. Control characters are escaped as text is added.
pub(crate) struct Page {
    text: String,
    device: Device,
}

impl Page {
    pub(super) fn for_stream(stream: &impl IsTerminal) -> Self {
        Self {
            text: String::new(),
            device: Device::of(stream),
        }
    }

    /// A page for text that goes into a document, and not to a stream.
    pub(crate) fn plain() -> Self {
        Self {
            text: String::new(),
            device: Device::Plain,
        }
    }

    /// Whether the page goes to a terminal that can be redrawn.
    pub(crate) fn is_screen(&self) -> bool {
        self.device != Device::Plain
    }

    /// Makes the text that follows replace what is on the screen. Check [`Self::is_screen`] first.
    pub(crate) fn clear_screen(&mut self) {
        self.text.push_str(CLEAR_SCREEN);
    }

    /// Adds a part of a line.
    pub(crate) fn span(&mut self, style: Style, text: impl AsRef<str>) {
        let text = escape(text.as_ref());
        if self.device == Device::ColourScreen {
            self.text.push_str(&format!("{style}{text}{style:#}"));
        } else {
            self.text.push_str(&text);
        }
    }

    /// Adds text, and ends the line.
    pub(crate) fn line(&mut self, style: Style, text: impl AsRef<str>) {
        self.span(style, text);
        self.end_line();
    }

    pub(crate) fn end_line(&mut self) {
        self.text.push('\n');
    }

    /// Adds a blank line, unless the page is empty or already ends with one.
    pub(crate) fn blank_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Adds a JSON or YAML document. Its keys are sorted, whatever their order in `data`.
    pub(crate) fn data(&mut self, format: Format, data: &impl Serialize) -> serde_json::Result<()> {
        let value = serde_json::to_value(data)?;
        let document = match format {
            Format::Json => mco_manifests::to_json(&value),
            Format::Yaml => mco_manifests::to_yaml(&value),
        };
        self.text.push_str(&document);
        Ok(())
    }

    /// Adds one document of a YAML stream, with its keys in the order in which `data` has them.
    pub(crate) fn yaml_document(&mut self, data: &impl Serialize) -> serde_json::Result<()> {
        self.text.push_str("---\n");
        self.text.push_str(&mco_manifests::to_yaml_in_order(data)?);
        Ok(())
    }

    /// Empties the page, and returns its text.
    pub(crate) fn take_text(&mut self) -> String {
        std::mem::take(&mut self.text)
    }
}
