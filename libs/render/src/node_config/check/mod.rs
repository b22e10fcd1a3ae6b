//! Checks the items in a MachineConfig's carrier.
//!
//! A daemon repeats these checks, and relies on them: each name and value here ends up in a path, in
//! a line of a file, or in an argument of a program.

mod accounts;
mod commands;
mod files;
mod kernel;
mod mirrors;
mod packages;

use mco_crds::OnChange;
use mco_crds::diagnostic::{FieldPath, quoted};

use super::items::{NodeItems, UnitItem};
use super::locate::{entry_field, sysctl_field};
use crate::check::has_unit_suffix;
use crate::report::Report;

const MAX_NAME_BYTES: usize = 63;

pub(crate) fn check_items(items: &NodeItems, report: &mut Report) {
    for (index, (path, file)) in items.files.iter().enumerate() {
        files::check(path, file, &entry_field("files", index, path), report);
    }
    for (index, (name, unit)) in items.units.iter().enumerate() {
        check_unit(name, unit, &entry_field("units", index, name), report);
    }
    for (name, value) in &items.sysctls {
        kernel::check_sysctl(name, value, &sysctl_field(name), report);
    }
    for (index, name) in items.kernel_modules.iter().enumerate() {
        kernel::check_module(name, &entry_field("kernelModules", index, name), report);
    }
    for (index, (name, ca)) in items.trusted_cas.iter().enumerate() {
        let field = entry_field("trustedCAs", index, name);
        check_name(name, &field.key("name"), report);
        check_on_change(ca.on_change.as_ref(), &field, report);
    }
    for (index, (registry, urls)) in items.registry_mirrors.iter().enumerate() {
        let field = entry_field("registryMirrors", index, registry);
        mirrors::check(registry, urls, &field, report);
    }
    for (index, (name, account)) in items.users.iter().enumerate() {
        accounts::check(name, account, &entry_field("users", index, name), report);
    }
    for (index, (name, check)) in items.checks.iter().enumerate() {
        commands::check_check(name, check, &entry_field("checks", index, name), report);
    }
    for (index, (name, package)) in items.packages.iter().enumerate() {
        packages::check(name, package, &entry_field("packages", index, name), report);
    }
    for (list, hooks) in items.hooks.lists() {
        commands::check_hooks(list, hooks, report);
    }
}

/// Whether a text has only letters, digits and the characters in `others`, and begins with no
/// punctuation, which could make it an option or a hidden file.
fn is_word(text: &str, others: &str) -> bool {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || others.contains(character);
    text.starts_with(|first: char| first.is_ascii_alphanumeric()) && text.chars().all(is_allowed)
}

fn check_name(name: &str, field: &FieldPath, report: &mut Report) {
    if !is_word(name, "-_.") || name.len() > MAX_NAME_BYTES {
        let remedy = format!("write up to {MAX_NAME_BYTES} letters, digits, dots, dashes and _");
        report.error(field, format!("{} cannot be a name", quoted(name)), remedy);
    }
}

fn check_unit(name: &str, unit: &UnitItem, field: &FieldPath, report: &mut Report) {
    if unit.state.is_some() && has_unit_suffix(name) && !is_unit_that_can_run(name) {
        let remedy = "name one instance of a template, and use only letters, digits and :-_.\\@";
        report.error(&field.key("state"), "no unit of this name can run", remedy);
    }
    // All the parts from one NodeConfig have the same actions, which are reported once.
    let mut checked = None;
    for on_change in unit.parts.values() {
        if checked.replace(on_change) != Some(on_change) {
            check_on_change(on_change.as_ref(), field, report);
        }
    }
}

fn check_on_change(on_change: Option<&OnChange>, entry: &FieldPath, report: &mut Report) {
    let Some(on_change) = on_change else {
        return;
    };
    for (list, units) in [
        ("reload", &on_change.reload),
        ("restart", &on_change.restart),
    ] {
        for (index, unit) in units.iter().enumerate() {
            if !has_unit_suffix(unit) || !is_unit_that_can_run(unit) {
                report.error(
                    &entry.key("onChange").key(list).index(index, None),
                    format!("{} is not the name of a unit", quoted(unit)),
                    "write its full name, such as chrony.service",
                );
            }
        }
    }
}

fn is_unit_that_can_run(name: &str) -> bool {
    is_word(name, r":-_.\@") && !name.contains("@.")
}
