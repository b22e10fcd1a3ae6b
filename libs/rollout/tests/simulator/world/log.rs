//! The account of a story that a failing test prints.

use std::fmt;

#[derive(Default)]
pub(crate) struct Log {
    lines: Vec<String>,
}

impl Log {
    /// Adds a line about something that happened this many seconds into the story.
    pub(super) fn add(&mut self, elapsed: i64, text: &str) {
        self.lines.push(format!("{elapsed:>6}s  {text}"));
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A config's name is shortened to something like `worker-01`.
        let padding = "0".repeat(30);
        for line in &self.lines {
            let short_line = line.replace("rendered-", "").replace(&padding, "");
            writeln!(f, "{short_line}")?;
        }
        Ok(())
    }
}
