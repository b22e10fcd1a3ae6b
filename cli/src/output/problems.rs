//! An error or a warning as text, in the manner of a compiler.

use mco_manifests::Problem;

use super::{Page, Style};

pub(super) fn print(page: &mut Page, problem: &Problem) {
    let (style, word) = if problem.is_error() {
        (Style::Red, "error")
    } else {
        (Style::Yellow, "warning")
    };
    let subject: String = [&problem.object, &problem.field]
        .into_iter()
        .flatten()
        .map(|part| format!("{part}: "))
        .collect();
    page.spans(&[
        (style, word),
        (Style::Plain, ": "),
        (Style::Plain, &subject),
        (Style::Bold, &problem.problem),
    ]);

    let number = problem
        .place
        .as_ref()
        .map(|place| place.line.to_string())
        .unwrap_or_default();
    let margin = " ".repeat(number.len().max(1));
    if let Some(file) = &problem.file {
        let position = problem
            .place
            .as_ref()
            .map(|place| format!(":{}:{}", place.line, place.column))
            .unwrap_or_default();
        page.spans(&[
            (Style::Cyan, &format!("{margin}--> ")),
            (Style::Plain, file),
            (Style::Plain, &position),
        ]);
    }
    if let Some(place) = problem
        .place
        .as_ref()
        .filter(|place| !place.snippet.is_empty())
    {
        page.spans(&[
            (Style::Cyan, &format!("{number} | ")),
            (Style::Plain, &place.snippet),
        ]);
        let marks = " ".repeat(place.marked.start) + &"^".repeat(place.marked.len());
        page.spans(&[(Style::Cyan, &format!("{margin} | ")), (style, &marks)]);
    }
    page.spans(&[
        (Style::Cyan, &format!("{margin} = ")),
        (Style::Plain, &problem.remedy),
    ]);
    page.gap();
}
