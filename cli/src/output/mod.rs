//! All that the CLI prints goes through here, so that no control character in users' text reaches the terminal.

pub(crate) mod changes;
mod problems;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::ValueEnum;
use mco_manifests::Problem;
use mco_render::printable;
use serde_json::Value;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Json,
    Yaml,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    Plain,
    Bold,
    Dim,
    Red,
    Green,
    Yellow,
    Cyan,
}

/// The text for one stream.
pub(crate) struct Page {
    text: String,
    colour: bool,
    /// Whether it can be redrawn.
    is_screen: bool,
}

impl Page {
    fn for_stream(stream: impl IsTerminal) -> Self {
        let is_screen =
            stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        Self {
            text: String::new(),
            colour: is_screen && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            is_screen,
        }
    }

    /// Has what follows replace what is on the screen. Returns whether this is one.
    pub(crate) fn start_over(&mut self) -> bool {
        if self.is_screen {
            self.text += "\x1b[H\x1b[J";
        }
        self.is_screen
    }

    pub(crate) fn line(&mut self, style: Style, text: impl AsRef<str>) {
        self.spans(&[(style, text.as_ref())]);
    }

    /// One line in several styles.
    pub(crate) fn spans(&mut self, spans: &[(Style, &str)]) {
        for (style, text) in spans {
            let text = escaped(text);
            let code = match style {
                Style::Plain => "",
                Style::Bold => "1",
                Style::Dim => "2",
                Style::Red => "31",
                Style::Green => "32",
                Style::Yellow => "33",
                Style::Cyan => "36",
            };
            self.text += &if self.colour && !code.is_empty() {
                format!("\x1b[{code}m{text}\x1b[0m")
            } else {
                text
            };
        }
        self.text.push('\n');
    }

    /// Rows with their columns lined up; each row has one style.
    pub(crate) fn table(&mut self, indent: &str, rows: &[(Style, Vec<String>)]) {
        // One long cell, an SSH key say, must not push all other rows out of view.
        const WIDEST: usize = 64;
        let width = |column: usize| {
            rows.iter()
                .filter_map(|(_, row)| row.get(column))
                .map(|cell| escaped(cell).chars().count())
                .filter(|width| *width <= WIDEST)
                .max()
        };
        let widths: Vec<_> = (0..rows.iter().map(|(_, row)| row.len()).max().unwrap_or(0))
            .map(|column| width(column).unwrap_or(0))
            .collect();
        for (style, row) in rows {
            let cells: Vec<_> = row
                .iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{:width$}", escaped(cell)))
                .collect();
            self.line(*style, format!("{indent}{}", cells.join("  ").trim_end()));
        }
    }

    /// A blank line, unless nothing stands before it.
    pub(crate) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub(crate) fn data(&mut self, format: Format, value: &Value) {
        self.text += &match format {
            Format::Json => mco_manifests::to_json(value),
            Format::Yaml => mco_manifests::to_yaml(value),
        };
    }
}

/// A tab does no harm, and files are full of them.
fn escaped(text: &str) -> String {
    text.split('\t')
        .map(printable)
        .collect::<Vec<_>>()
        .join("\t")
}

/// The marker of a command that has failed and has said why in its problems.
#[derive(Debug)]
struct Reported;

impl std::fmt::Display for Reported {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("there are errors")
    }
}

impl std::error::Error for Reported {}

pub(crate) struct Output {
    /// Standard output.
    pub(crate) page: Page,
    /// Printed on standard error, before the page.
    pub(crate) problems: Vec<Problem>,
    pub(crate) show_secrets: bool,
}

impl Default for Output {
    fn default() -> Self {
        Self {
            page: Page::for_stream(io::stdout()),
            problems: Vec::new(),
            show_secrets: false,
        }
    }
}

impl Output {
    /// Fails if any problem so far is an error.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        if self.problems.iter().any(Problem::is_error) {
            Err(Reported.into())
        } else {
            Ok(())
        }
    }

    /// The problems as they will be printed.
    pub(crate) fn tidy_problems(&mut self) -> &[Problem] {
        Problem::tidy(&mut self.problems, self.show_secrets);
        &self.problems
    }

    /// Prints the page so far. Returns whether anyone still reads it.
    pub(crate) fn flush(&mut self) -> bool {
        let mut stdout = io::stdout();
        stdout
            .write_all(std::mem::take(&mut self.page.text).as_bytes())
            .and_then(|()| stdout.flush())
            .is_ok()
    }

    /// Prints everything. `failure` is the exit status for an error.
    pub(crate) fn finish(mut self, outcome: anyhow::Result<u8>, failure: u8) -> ExitCode {
        let mut errors = Page::for_stream(io::stderr());
        self.tidy_problems()
            .iter()
            .for_each(|problem| problems::print(&mut errors, problem));
        if let Some(error) = outcome
            .as_ref()
            .err()
            .filter(|error| !error.is::<Reported>())
        {
            errors.spans(&[
                (Style::Red, "error"),
                (Style::Plain, &format!(": {error:#}")),
            ]);
        }
        let _ = io::stderr().write_all(errors.text.as_bytes());
        let mut stdout = io::stdout();
        match stdout
            .write_all(self.page.text.as_bytes())
            .and_then(|()| stdout.flush())
        {
            // The reader has seen all that it wanted.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                let _ = writeln!(io::stderr(), "error: cannot write the output: {error}");
                failure.into()
            }
            _ => outcome.unwrap_or(failure).into(),
        }
    }
}

/// `1 node`, `2 nodes`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few, and how many more there are.
pub(crate) fn listing(items: &[String], most: usize) -> String {
    let more = items
        .len()
        .checked_sub(most)
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"));
    items[..items.len().min(most)].join(", ") + &more.unwrap_or_default()
}
