//! Ignition's validation and our stricter checks: whatever would fail on a node fails here first.

mod duplicates;
mod entries;
mod first_boot;
pub(crate) mod layout;
pub(crate) mod merged;
mod os;
mod units;
mod users;

pub use os::split_arguments;

use crate::ignition::{Version, contents};
use crate::report::Report;
use crate::tree::At;
use mco_crds::diagnostic::quoted;

/// The size of each file whose contents a config gives, by path.
pub(crate) type Sizes = Vec<(Box<str>, u64)>;

/// Checks one MachineConfig's spec, which is already in the 3.x shape.
pub(crate) fn source(spec: &At, version: Version, report: &mut Report) -> Sizes {
    let config = spec.get("config");
    os::check(spec, report);
    duplicates::check(&config, report);
    let sizes = entries::check(&config.get("storage"), version, report);
    units::check(&config.get("systemd"), report);
    users::check(&config.get("passwd"), report);
    first_boot::check(&config, report);
    for clash in layout::clashes(&config) {
        report.error(&clash.entry.get("path").path, clash.problem, clash.remedy);
    }
    sizes
}

/// `path` with no `.`, `..` or repeated or trailing slashes, read from the root.
pub(crate) fn shortest_path(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("/{}", parts.join("/"))
}

fn absolute_path(at: &At, report: &mut Report) {
    let path = at.text();
    let shortest = shortest_path(path);
    if path.is_empty() {
        report.error(&at.path, "the path is missing", "write an absolute path");
    } else if !path.starts_with('/') {
        report.error(
            &at.path,
            "the path is relative",
            format!("write {}", quoted(&shortest)),
        );
    } else if path != shortest {
        report.error(
            &at.path,
            "the path is not in its shortest form",
            format!("write {}", quoted(&shortest)),
        );
    } else if path.contains(char::is_control) {
        report.error(
            &at.path,
            "the path has a control character or a line break",
            "remove it",
        );
    } else if path.len() >= 4096 || path.split('/').any(|part| part.len() > 255) {
        report.error(
            &at.path,
            "the path is too long for Linux",
            "keep it under 4096 bytes, and each name under 256",
        );
    } else if path.ends_with(' ') {
        report.warn(&at.path, "the path ends with a space", "remove the space");
    }
}

/// Checks a source with its compression and hash, and returns the size of its contents.
fn resource(at: &At, report: &mut Report) -> u64 {
    if at.items("httpHeaders").next().is_some() {
        report.error(
            &at.get("httpHeaders").path,
            "a data: URL is not fetched, so it takes no headers",
            "remove them",
        );
    }
    let checked = match at.get("source").is_set() {
        true => contents::verify(at.value),
        // The source may come from an earlier config, and is then checked after the merge.
        false => contents::is_gzip(at.value).map(|_| 0),
    };
    if !at.get("source").is_set() && at.get("verification").get("hash").is_set() {
        report.error(
            &at.get("verification").path,
            "there is a hash but no source",
            "add the source, or remove the hash",
        );
    }
    checked.unwrap_or_else(|error| {
        report.error(&at.get(error.key()).path, error.to_string(), error.remedy());
        0
    })
}

/// Reports `at` unless it is one of `allowed`.
fn one_of(at: &At, what: &str, allowed: &[&str], report: &mut Report) {
    if !allowed.contains(&at.text()) {
        let allowed: Vec<_> = allowed
            .iter()
            .copied()
            .filter(|choice| !choice.is_empty())
            .collect();
        report.error(
            &at.path,
            format!("{what} {} is invalid", quoted(at.text())),
            format!("write one of {}", allowed.join(", ")),
        );
    }
}
