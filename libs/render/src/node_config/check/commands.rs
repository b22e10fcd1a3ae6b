//! Checks the commands that a node runs: the entries of `checks` and of `hooks`.

use std::collections::BTreeSet;
use std::time::Duration;

use mco_crds::diagnostic::FieldPath;

use super::check_name;
use crate::node_config::items::{Check, Hook};
use crate::node_config::locate::hook_field;
use crate::report::Report;

const MAX_CHECK_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_HOOK_TIMEOUT: Duration = Duration::from_secs(3600);

pub(super) fn check_check(name: &str, check: &Check, field: &FieldPath, report: &mut Report) {
    check_name(name, &field.key("name"), report);
    check_command(&check.command, &field.key("command"), report);
    if check.timeout().is_zero() || check.timeout() > MAX_CHECK_TIMEOUT {
        let remedy = "write a time from 1s to 10m";
        report.error(&field.key("timeout"), "it is out of range", remedy);
    }
}

pub(super) fn check_hooks(list: &'static str, hooks: &[Hook], report: &mut Report) {
    let mut names = BTreeSet::new();
    for (index, hook) in hooks.iter().enumerate() {
        let field = hook_field(list, index, &hook.name);
        if !names.insert(&hook.name) {
            report.error(&field, "it is listed twice", "give each hook its own name");
        }
        check_name(&hook.name, &field.key("name"), report);
        check_command(&hook.command, &field.key("command"), report);
        if hook.timeout().is_zero() || hook.timeout() > MAX_HOOK_TIMEOUT {
            let remedy = "write a time from 1s to 1h";
            report.error(&field.key("timeout"), "it is out of range", remedy);
        }
    }
}

fn check_command(command: &[String], field: &FieldPath, report: &mut Report) {
    match command {
        words if words.first().is_none_or(String::is_empty) => {
            let remedy = "list one and its arguments, such as [getent, hosts, example.com]";
            report.error(field, "it names no program", remedy);
        }
        [program, ..] if program.starts_with('-') => {
            let remedy = "list the program first, and then its options";
            report.error(field, "it begins with an option", remedy);
        }
        words if words.iter().any(|word| word.contains('\0')) => {
            report.error(field, "an argument has a NUL character", "remove it");
        }
        [line] if line.contains(' ') => report.warn(
            field,
            "it is taken for the name of one program, because no shell splits it",
            "list each argument by itself, or write [sh, -c, \"...\"]",
        ),
        _ => {}
    }
}
