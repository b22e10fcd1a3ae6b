//! Rows of text whose columns line up.

use unicode_width::UnicodeWidthStr;

use super::page::Page;
use super::style::{DIM, Style};
use super::text::{escape, pad};

/// A wider cell does not widen its column. Otherwise one long cell, such as an SSH key, would push
/// the later columns of all other rows out of view.
const MAX_COLUMN_WIDTH: usize = 64;
const COLUMN_SEPARATOR: &str = "  ";

/// A table with `COLUMNS` columns.
pub(crate) struct Table<const COLUMNS: usize> {
    rows: Vec<Row<COLUMNS>>,
}

struct Row<const COLUMNS: usize> {
    style: Style,
    /// The cells are already escaped, because escaping changes their width.
    cells: [String; COLUMNS],
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub(crate) fn new() -> Self {
        Self { rows: Vec::new() }
    }

    pub(crate) fn with_header(titles: [&str; COLUMNS]) -> Self {
        let mut table = Self::new();
        table.add_row(DIM, titles);
        table
    }

    pub(crate) fn add_row(&mut self, style: Style, cells: [&str; COLUMNS]) {
        let cells = cells.map(escape);
        self.rows.push(Row { style, cells });
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(crate) fn print(&self, page: &mut Page, indent: &str) {
        let widths = self.column_widths();
        for row in &self.rows {
            page.line(row.style, format!("{indent}{}", row.align(widths)));
        }
    }

    fn column_widths(&self) -> [usize; COLUMNS] {
        let mut widths = [0; COLUMNS];
        for row in &self.rows {
            for (column, cell) in row.cells.iter().enumerate() {
                let width = cell.width();
                if width <= MAX_COLUMN_WIDTH {
                    widths[column] = widths[column].max(width);
                }
            }
        }
        widths
    }
}

impl<const COLUMNS: usize> Row<COLUMNS> {
    fn align(&self, widths: [usize; COLUMNS]) -> String {
        let mut line = String::new();
        for (column, cell) in self.cells.iter().enumerate() {
            line.push_str(&pad(cell, widths[column]));
            line.push_str(COLUMN_SEPARATOR);
        }
        line.trim_end().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::style::PLAIN;

    fn print_first_column(cells: &[&str]) -> String {
        let mut table = Table::new();
        for cell in cells {
            table.add_row(PLAIN, [cell, "|"]);
        }
        let mut page = Page::plain();
        table.print(&mut page, "");
        page.take_text()
    }

    #[test]
    fn wide_and_combining_characters_line_up() {
        let text = print_first_column(&["設定", "abc", "e\u{301}"]);

        assert_eq!(text, "設定  |\nabc   |\ne\u{301}     |\n");
    }

    #[test]
    fn a_very_long_cell_does_not_widen_its_column() {
        let long_cell = "x".repeat(MAX_COLUMN_WIDTH + 1);

        let text = print_first_column(&["a", &long_cell]);

        assert_eq!(text, format!("a  |\n{long_cell}  |\n"));
    }
}
