//! A plan as a comment for a pull request.

use mco_manifests::Problem;

use super::preview::{Preview, comparison};
use super::text::{self, Detail};
use crate::output::changes::print_unified_diff;
use crate::output::markdown::Comment;
use crate::output::style::PLAIN;
use crate::output::{AlreadyReported, Output, Page, print_problem};

const TITLE: &str = "### Node configuration";

/// What matters most comes first, because a long comment is cut short.
pub(super) fn print_preview(preview: &Preview, detail: Detail, output: &mut Output) {
    output.locate_and_sort_problems();
    let secrets = output.secrets;
    let mut comment = Comment::new(&mut output.page);
    comment.paragraph(TITLE);
    for sentence in text::conclusion(preview) {
        comment.paragraph(&format!("**{sentence}**"));
    }

    comment.section(
        "Not previewed",
        &text_of(|page| text::print_left_out(page, preview)),
    );
    let pools = text_of(|page| text::print_pools(page, preview, Detail::TableOnly, secrets));
    comment.section("Changes", &pools);
    comment.section("Warnings", &problems_as_text(&output.problems));

    if detail == Detail::WithDiff {
        let mut diffs = Page::plain();
        for pool in &preview.pools {
            diffs.blank_line();
            diffs.line(PLAIN, format!("# Pool {}", pool.name));
            print_unified_diff(&mut diffs, &comparison(pool, secrets));
            text::print_diffs_of_outputs(&mut diffs, pool, secrets);
        }
        comment.folded_diff("The contents that change", &diffs.take_text());
    }
    comment.finish();
}

/// A reviewer needs to see a failure too, or the last comment would stand as the answer.
pub(super) fn print_failure(error: &anyhow::Error, output: &mut Output) {
    output.locate_and_sort_problems();
    let mut problems = output.problems.clone();
    problems.sort_by_key(|problem| !problem.is_error());
    let mut text = problems_as_text(&problems);
    if !error.is::<AlreadyReported>() {
        let message = text_of(|page| page.line(PLAIN, format!("error: {error:#}")));
        text.insert_str(0, &message);
    }

    let mut comment = Comment::new(&mut output.page);
    comment.paragraph(TITLE);
    comment.paragraph("**There is no plan, because of errors.**");
    comment.section("Errors", &text);
    comment.finish();
}

fn problems_as_text(problems: &[Problem]) -> String {
    text_of(|page| {
        for problem in problems {
            print_problem(page, problem);
        }
    })
}

fn text_of(print: impl FnOnce(&mut Page)) -> String {
    let mut page = Page::plain();
    print(&mut page);
    page.take_text()
}
