//! The changes between two configs, for people to read.

use mco_crds::text::inline_listing;
use mco_render::plan::ChangeKind;
use mco_render::{Description, Item};

use super::comparison::{Comparison, ContentsDiff, DecodedChange};
use super::phrases::describe_actions;
use crate::output::page::Page;
use crate::output::style::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, Style, YELLOW};
use crate::output::table::Table;

const MAX_LISTED_CAUSES: usize = 3;

/// Prints a row for each change, with the actions that it needs and the objects that cause it.
pub(crate) fn print_change_table(page: &mut Page, comparison: &Comparison) {
    let mut table = Table::new();
    for decoded in comparison.decoded_changes() {
        let change = decoded.change;
        let (sign, style) = match change.kind {
            ChangeKind::Added => ('+', GREEN),
            ChangeKind::Changed => ('~', YELLOW),
            ChangeKind::Removed => ('-', RED),
        };
        let item = format!("{sign} {}", change.item);
        let actions = describe_effect(&decoded);
        let causes: Vec<_> = decoded.causes.iter().map(ToString::to_string).collect();
        let causes = if causes.is_empty() {
            String::new()
        } else {
            format!("from {}", inline_listing(&causes, MAX_LISTED_CAUSES))
        };
        table.add_row(style, [&item, &actions, &decoded.summary(), &causes]);
    }
    table.print(page, "  ");
}

/// Packages and hooks need no action after they are written, but are not without effect.
fn describe_effect(decoded: &DecodedChange) -> String {
    let change = decoded.change;
    let phrase = match (&change.item, change.kind) {
        (Item::Package(_), ChangeKind::Removed) => "remove, if we installed it",
        (Item::Package(_), _) if has_version(decoded.after.as_ref()) => "install and hold",
        (Item::Package(_), ChangeKind::Added) => "install",
        (Item::Package(_), ChangeKind::Changed) => "release the hold",
        (Item::Hook(..), ChangeKind::Removed) => "no longer run",
        (Item::Hook(list, _), _) => match list.as_str() {
            "beforeDrain" => "run before each drain",
            "beforeReboot" => "run before each reboot",
            _ => "run after each update",
        },
        _ => return describe_actions(&change.actions),
    };
    phrase.to_owned()
}

fn has_version(package: Option<&Description>) -> bool {
    package.is_some_and(|package| package.attributes.contains_key("version"))
}

/// Prints a unified diff. Lines that begin with `#` describe what a diff of text cannot show.
pub(crate) fn print_unified_diff(page: &mut Page, comparison: &Comparison) {
    for decoded in comparison.decoded_changes() {
        print_heading(page, &decoded);
        match decoded.contents_diff() {
            ContentsDiff::Same | ContentsDiff::Unknown => {}
            ContentsDiff::Secret => page.line(DIM, "# the contents of a Secret are never shown"),
            ContentsDiff::Hidden => {
                let line = "# the contents are private; add --show-secrets to see them";
                page.line(DIM, line);
            }
            ContentsDiff::Binary {
                old_bytes,
                new_bytes,
            } => {
                let line = format!("# binary contents, {old_bytes} -> {new_bytes} bytes");
                page.line(DIM, line);
            }
            ContentsDiff::Text { hunks } => print_hunks(page, &decoded, &hunks),
        }
    }
}

fn print_heading(page: &mut Page, decoded: &DecodedChange) {
    let heading = format!("# {} {}", decoded.change.kind, decoded.change.item);
    let summary = decoded.summary();
    if summary.is_empty() {
        page.line(BOLD, heading);
    } else {
        page.line(BOLD, format!("{heading}: {summary}"));
    }
}

fn print_hunks(page: &mut Page, decoded: &DecodedChange, hunks: &str) {
    let path = relative_path_on_node(&decoded.change.item);
    let old_label = file_label(decoded.before.as_ref(), "a", &path);
    let new_label = file_label(decoded.after.as_ref(), "b", &path);
    page.line(BOLD, format!("--- {old_label}"));
    page.line(BOLD, format!("+++ {new_label}"));
    print_diff_lines(page, hunks);
}

/// Prints the hunks of a unified diff, each line in the colour of its kind.
pub(crate) fn print_diff_lines(page: &mut Page, hunks: &str) {
    for line in hunks.split_terminator('\n') {
        page.line(style_of_diff_line(line), line);
    }
}

/// Names one side of a diff as git does.
fn file_label(side: Option<&Description>, prefix: &str, path: &str) -> String {
    match side {
        Some(_) => format!("{prefix}/{path}"),
        None => "/dev/null".to_owned(),
    }
}

/// Where an item's text is stored on a node, without the leading slash.
fn relative_path_on_node(item: &Item) -> String {
    match item {
        Item::Path(path) | Item::Block(path) => path.trim_start_matches('/').to_owned(),
        Item::Unit(_) | Item::Dropin(..) => format!("etc/systemd/system/{}", item.name()),
        _ => item.name(),
    }
}

fn style_of_diff_line(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => GREEN,
        Some('-') => RED,
        Some('@') => CYAN,
        _ => PLAIN,
    }
}
