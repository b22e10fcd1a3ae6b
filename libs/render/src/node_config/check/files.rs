//! Checks templates and blocks.

use mco_crds::diagnostic::FieldPath;

use super::check_on_change;
use crate::check::check_absolute_path;
use crate::faults::fault_of_file_at;
use crate::node_config::items::{Block, FileContents, FileItem};
use crate::node_config::jinja::find_mistake;
use crate::node_config::name::is_name;
use crate::report::Report;

pub(super) fn check(path: &str, file: &FileItem, field: &FieldPath, report: &mut Report) {
    check_on_change(file.on_change.as_ref(), field, report);
    match &file.contents {
        FileContents::Ignition | FileContents::Secret(_) => {}
        FileContents::Template(template) => {
            if let Some((problem, remedy)) = find_mistake(template) {
                report.error(&field.key("template"), problem, remedy);
            }
        }
        FileContents::Blocks(blocks) => {
            // Ignition has no entry for this path, so nothing else checks it.
            check_absolute_path(path, &field.key("path"), report);
            if let Some((problem, remedy)) = fault_of_file_at(path) {
                report.error(&field.key("path"), problem, remedy);
            }
            for (name, block) in blocks {
                check_block(name, block, field, report);
            }
        }
    }
}

fn check_block(name: &str, block: &Block, field: &FieldPath, report: &mut Report) {
    check_on_change(block.on_change.as_ref(), field, report);

    let text = &block.text;
    if text.contains(Block::BEGIN) || text.contains(Block::END) {
        let problem = "it has a comment line of the sort that marks a block";
        report.error(
            &field.key("block"),
            problem,
            "remove it, since the daemon adds those",
        );
    } else if !is_name(name) || !(text.is_empty() || text.ends_with('\n')) {
        let problem = "it does not consist of whole lines, or its NodeConfig has no valid name";
        report.error(&field.key("block"), problem, "correct that");
    }

    let prefix = &block.comment_prefix;
    if prefix.trim().is_empty() || prefix.contains(char::is_control) {
        let remedy = "write what begins a comment in this file, such as ; or //";
        report.error(
            &field.key("commentPrefix"),
            "it cannot begin a comment",
            remedy,
        );
    }
}
