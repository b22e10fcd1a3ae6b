//! systemd units and their drop-ins.

use std::collections::HashSet;

use crate::ignition::unit_file::{self, Outline};
use crate::report::Report;
use crate::tree::At;
use mco_crds::diagnostic::abridged;

const SUFFIXES: [&str; 12] = [
    ".service",
    ".socket",
    ".device",
    ".mount",
    ".automount",
    ".swap",
    ".target",
    ".path",
    ".timer",
    ".snapshot",
    ".slice",
    ".scope",
];

pub(super) fn check(systemd: &At, report: &mut Report) {
    let mut not_installable = HashSet::new();
    for unit in systemd.items("units") {
        name(&unit.get("name"), &SUFFIXES, report);
        let mut installed_by_dropin = false;
        for dropin in unit.items("dropins") {
            name(&dropin.get("name"), &[".conf"], report);
            installed_by_dropin |= contents(&dropin.get("contents"), report)
                .is_some_and(|outline| outline.has_install);
        }
        if contents(&unit.get("contents"), report).is_some_and(|outline| !outline.has_install)
            && !installed_by_dropin
        {
            not_installable.insert(unit.get("name").text().to_owned());
        }
    }
    for unit in systemd
        .items("units")
        .filter(|unit| unit.get("enabled").is_true())
    {
        let name = unit.get("name").text();
        let template = name
            .split_once('@')
            .zip(name.rsplit_once('.'))
            .map(|((stem, _), (_, kind))| format!("{stem}@.{kind}"));
        if unit.get("mask").is_true() {
            report.warn(
                &unit.get("mask").path,
                "the unit is enabled but masked, so it will not run",
                "remove one of the two",
            );
        } else if not_installable.contains(name)
            || template.is_some_and(|template| not_installable.contains(&template))
        {
            let problem = "the unit has no [Install] section, so enabling it does nothing";
            report.warn(
                &unit.get("enabled").path,
                problem,
                "add one, such as WantedBy=multi-user.target",
            );
        }
    }
}

fn name(at: &At, suffixes: &[&str], report: &mut Report) {
    let name = at.text();
    if name.is_empty() {
        report.error(
            &at.path,
            "the name is missing",
            format!("write one that ends in {}", suffixes[0]),
        );
    } else if name.contains(|c: char| c == '/' || c.is_control()) || name.len() > 253 {
        report.error(
            &at.path,
            "the name cannot be a file's name",
            "write up to 253 bytes, with no slash or line break",
        );
    } else if !suffixes.iter().any(|suffix| name.ends_with(suffix)) {
        let other = if suffixes.len() > 1 {
            ", or another of systemd's types"
        } else {
            ""
        };
        report.error(
            &at.path,
            "the name lacks its suffix",
            format!("write {}{}{other}", abridged(name), suffixes[0]),
        );
    } else if suffixes.len() > 1
        && !name
            .bytes()
            .all(|c| c.is_ascii_alphanumeric() || br":-_.\@".contains(&c))
    {
        report.warn(
            &at.path,
            "systemd does not load a unit with this name",
            r"use only letters, digits and :-_.\@",
        );
    }
}

/// The outline of the text at `at`, if there is text and it parses.
fn contents(at: &At, report: &mut Report) -> Option<Outline> {
    let parsed = unit_file::outline(Some(at.text()).filter(|text| !text.is_empty())?);
    let outline = parsed
        .map_err(|error| {
            report.error(
                &at.path,
                format!("line {} {}", error.line, error.problem),
                error.remedy,
            )
        })
        .ok()?;
    if let Some(line) = outline.stray_line {
        let problem = format!("line {line} stands before any section, so systemd ignores it");
        report.warn(
            &at.path,
            problem,
            "begin with a section such as [Unit]; unit contents are plain text, not a data: URL",
        );
    }
    Some(outline)
}
