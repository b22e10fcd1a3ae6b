//! `-o markdown`, as a Markdown parser reads it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::json;

use super::dump::Dump;
use crate::support::{file_config, object};

const HOSTILE: &str = "@team <img src=x> [a](b) | ```` #12";

/// All of a comment that stands outside its blocks of code.
fn outside_code(markdown: &str) -> String {
    let mut outside = String::new();
    let mut is_in_code = false;
    for event in Parser::new_ext(markdown, Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !is_in_code => {
                outside += &format!("{}\n", text.trim());
            }
            _ => {}
        }
    }
    outside
}

#[test]
fn users_text_stays_inside_blocks_of_code() {
    let contents = format!("```\n````\n{}\n</details>\n{HOSTILE}\n", "`".repeat(300));
    let objects = [
        file_config("a", &format!("/{HOSTILE}"), 0o644, contents),
        object(HOSTILE, "a", json!({})),
    ];

    let comment = Dump::new(&[])
        .plan_with_flags(&objects, "--diff -o markdown")
        .assert_exit(3);

    assert!(comment.stdout.contains(HOSTILE));
    let expected = "\
Node configuration
Plan: 1 pool and 5 nodes to update, 5 to reboot.
The plan is incomplete: the effect of 1 object is not known.
Not previewed
Changes
<details><summary>The contents that change</summary>
</details>
";
    assert_eq!(outside_code(&comment.stdout), expected);
}

#[test]
fn a_long_comment_is_cut_to_what_github_takes() {
    let config = file_config("a", "/a", 0o644, "a line\n".repeat(20_000));

    let comment = Dump::new(&[])
        .plan_with_flags(&[config], "--diff -o markdown")
        .stdout;

    assert!(comment.len() < 65_536, "{}", comment.len());
    assert!(outside_code(&comment).contains("</details>\nThis comment is cut short."));
}

#[test]
fn an_error_and_no_change_are_comments_too() {
    let dump = Dump::new(&[]);

    let failed = dump.plan_with_flags(&[file_config("a", "/a", 644, "a")], "-o markdown");
    assert!(failed.assert_exit(2).stdout.contains("644 is decimal"));
    let unchanged = dump.mco("plan -f sources.json -o markdown").assert_exit(0);
    assert_eq!(
        unchanged.stdout,
        "### Node configuration\n\n**No node changes.**\n\n"
    );
}
