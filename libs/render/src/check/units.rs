//! Checks systemd units and their drop-ins.

use std::collections::HashSet;

use mco_crds::diagnostic::{FieldPath, abridged};

use crate::ignition::unit_file::{self, UnitFile};
use crate::ignition::{Located, Systemd, Unit, text};
use crate::report::Report;
use crate::systemd::{InstallSection, template_of};

const UNIT_SUFFIXES: [&str; 12] = [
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

const MAX_NAME_BYTES: usize = 253;

pub(super) fn check(systemd: &Systemd, report: &mut Report) {
    let units = systemd.located_units();

    let mut not_installable = HashSet::new();
    for unit in &units {
        if check_unit(unit, report) == Installable::No {
            not_installable.insert(text(&unit.item.name));
        }
    }

    // This takes a second pass, because an instance may be listed before its template.
    for unit in &units {
        if unit.enabled == Some(true) {
            check_enabled_unit(unit, &not_installable, report);
        }
    }
}

pub(crate) fn has_unit_suffix(name: &str) -> bool {
    UNIT_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Whether enabling a unit does anything.
#[derive(PartialEq)]
enum Installable {
    Yes,
    No,
    /// The unit's text is not in this config, or does not parse.
    Unknown,
}

fn check_unit(unit: &Located<&Unit>, report: &mut Report) -> Installable {
    check_name(NameOf::Unit, text(&unit.name), &unit.field("name"), report);

    let mut parsed_dropins = Vec::new();
    for dropin in unit.dropins.located(&unit.location, "dropins") {
        let name = text(&dropin.name);
        check_name(NameOf::Dropin, name, &dropin.field("name"), report);
        let contents = text(&dropin.contents);
        if let Some(parsed) = check_contents(contents, &dropin.field("contents"), report) {
            parsed_dropins.push(parsed);
        }
    }

    let Some(parsed) = check_contents(text(&unit.contents), &unit.field("contents"), report) else {
        return Installable::Unknown;
    };
    if parsed.is_installable || parsed_dropins.iter().any(|dropin| dropin.is_installable) {
        Installable::Yes
    } else {
        Installable::No
    }
}

fn check_enabled_unit(unit: &Located<&Unit>, not_installable: &HashSet<&str>, report: &mut Report) {
    if unit.mask == Some(true) {
        let problem = "the unit is enabled but masked, so it will not run";
        report.warn(&unit.field("mask"), problem, "remove one of the two");
        return;
    }

    let name = text(&unit.name);
    if not_installable.contains(name)
        || template_of(name).is_some_and(|template| not_installable.contains(template.as_str()))
    {
        report.warn(
            &unit.field("enabled"),
            "the unit has no [Install] section, so enabling it does nothing",
            "add one, such as WantedBy=multi-user.target",
        );
    } else if !text(&unit.contents).is_empty() && !enabling_makes_links(unit.item) {
        report.warn(
            &unit.field("enabled"),
            "the unit's [Install] section gives no link to make, so enabling it does nothing",
            "write a full name such as WantedBy=multi-user.target, and for a template enable an \
             instance",
        );
    }
}

fn enabling_makes_links(unit: &Unit) -> bool {
    let mut install = InstallSection::default();
    install.merge(text(&unit.contents));
    for dropin in unit.dropins.iter() {
        install.merge(text(&dropin.contents));
    }
    install.makes_links(text(&unit.name))
}

#[derive(Clone, Copy, PartialEq)]
enum NameOf {
    Unit,
    Dropin,
}

impl NameOf {
    /// The suffixes that such a name may have. The first is the one that remedies suggest.
    fn suffixes(self) -> &'static [&'static str] {
        match self {
            Self::Unit => &UNIT_SUFFIXES,
            Self::Dropin => &[".conf"],
        }
    }
}

fn check_name(name_of: NameOf, name: &str, location: &FieldPath, report: &mut Report) {
    let suffixes = name_of.suffixes();
    let suggested_suffix = suffixes[0];

    if name.is_empty() {
        let remedy = format!("write one that ends in {suggested_suffix}");
        report.error(location, "the name is missing", remedy);
    } else if name.contains('/') || name.contains(char::is_control) || name.len() > MAX_NAME_BYTES {
        let remedy = format!("write up to {MAX_NAME_BYTES} bytes, with no slash or line break");
        report.error(location, "the name cannot be a file's name", remedy);
    } else if !suffixes.iter().any(|suffix| name.ends_with(suffix)) {
        let mut remedy = format!("write {}{suggested_suffix}", abridged(name));
        if name_of == NameOf::Unit {
            remedy.push_str(", or another of systemd's types");
        }
        report.error(location, "the name lacks its suffix", remedy);
    } else if suffixes.contains(&name) {
        let problem = "the name is only a suffix, so systemd ignores it";
        report.warn(location, problem, "fill it in");
    } else if name_of == NameOf::Unit && !name.bytes().all(is_allowed_in_unit_name) {
        report.warn(
            location,
            "systemd does not load a unit with this name",
            r"use only letters, digits and :-_.\@",
        );
    }
}

fn is_allowed_in_unit_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || br":-_.\@".contains(&byte)
}

/// Checks the text of a unit or a drop-in. Returns `None` if it is empty or does not parse.
fn check_contents(contents: &str, location: &FieldPath, report: &mut Report) -> Option<UnitFile> {
    if contents.is_empty() {
        return None;
    }
    let parsed = match unit_file::parse(contents) {
        Ok(parsed) => parsed,
        Err(error) => {
            report.error(location, error.to_string(), error.remedy());
            return None;
        }
    };

    if let Some(line) = parsed.first_stray_line {
        report.warn(
            location,
            format!("line {line} stands before any section, so systemd ignores it"),
            "begin with a section such as [Unit]; unit contents are plain text, not a data: URL",
        );
    }
    Some(parsed)
}
