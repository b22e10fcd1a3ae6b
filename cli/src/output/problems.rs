//! Prints an error or a warning as a compiler would.
//!
//! ```text
//! error: Kind/name: field: what is wrong
//!   --> file.yaml:12:3
//! 12 |   key: value
//!    |   ^^^^^^^^^^
//!    = what to do about it
//! ```

use std::ops::Range;

use mco_manifests::Problem;
use unicode_width::UnicodeWidthStr;

use super::page::Page;
use super::style::{BOLD, CYAN, PLAIN, RED, Style, YELLOW};

pub(crate) fn print_problem(page: &mut Page, problem: &Problem) {
    let line_number = match &problem.place {
        Some(place) => place.line.to_string(),
        None => String::new(),
    };
    let margin = " ".repeat(line_number.len().max(1));

    print_headline(page, problem);

    if let Some(file) = &problem.file {
        page.span(CYAN, format!("{margin}--> "));
        match &problem.place {
            Some(place) => page.line(PLAIN, format!("{file}:{}:{}", place.line, place.column)),
            None => page.line(PLAIN, file),
        }
    }

    if let Some(place) = &problem.place
        && !place.snippet.is_empty()
    {
        page.span(CYAN, format!("{line_number} | "));
        page.line(PLAIN, &place.snippet);
        page.span(CYAN, format!("{margin} | "));
        page.line(style_of(problem), underline(&place.snippet, &place.marked));
    }

    page.span(CYAN, format!("{margin} = "));
    page.line(PLAIN, &problem.remedy);
    page.blank_line();
}

fn print_headline(page: &mut Page, problem: &Problem) {
    let severity = if problem.is_error() {
        "error"
    } else {
        "warning"
    };
    page.span(style_of(problem), severity);
    page.span(PLAIN, ": ");

    if let Some(object) = &problem.object {
        page.span(PLAIN, format!("{object}: "));
    }
    if let Some(field) = &problem.field {
        page.span(PLAIN, format!("{field}: "));
    }
    page.line(BOLD, &problem.problem);
}

fn style_of(problem: &Problem) -> Style {
    if problem.is_error() { RED } else { YELLOW }
}

/// A line with carets below the `marked` characters of a snippet.
fn underline(snippet: &str, marked: &Range<usize>) -> String {
    let mut characters = snippet.chars();
    let before: String = characters.by_ref().take(marked.start).collect();
    let underlined: String = characters.take(marked.len()).collect();

    let spaces = " ".repeat(before.width());
    let carets = "^".repeat(underlined.width());
    format!("{spaces}{carets}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_character_gets_two_carets() {
        assert_eq!(underline("  a: bc", &(2..7)), "  ^^^^^");
        assert_eq!(underline("  a: 設定", &(2..7)), "  ^^^^^^^");
    }
}
