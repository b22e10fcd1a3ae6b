//! The output of a command that follows a cluster, as a log that grows only when something changes.

use std::collections::BTreeSet;

use super::page::Page;
use super::style::Style;

/// Remembers the lines of the previous look, so that they are not printed again.
#[derive(Default)]
pub(crate) struct ChangeLog {
    previous_lines: BTreeSet<String>,
}

impl ChangeLog {
    /// Takes all lines of one look, and prints those that the previous look did not have.
    pub(crate) fn print_new(&mut self, page: &mut Page, style: Style, lines: Vec<String>) {
        for line in &lines {
            if !self.previous_lines.contains(line) {
                page.line(style, line);
            }
        }
        self.previous_lines = BTreeSet::from_iter(lines);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::style::PLAIN;

    #[test]
    fn a_line_is_printed_again_only_after_a_look_without_it() {
        let mut log = ChangeLog::default();
        let mut page = Page::plain();

        for lines in [["b", "a"], ["b", "c"], ["b", "a"]] {
            log.print_new(&mut page, PLAIN, lines.map(str::to_owned).into());
        }

        assert_eq!(page.take_text(), "b\na\nc\na\n");
    }
}
