//! Checks of single fields, which several sections share.

use mco_crds::diagnostic::{FieldPath, quoted};

use crate::ignition::Resource;
use crate::ignition::contents::{self, Compression};
use crate::paths::shortest_path;
use crate::report::Report;

/// Linux refuses a path of this many bytes or more.
pub(crate) const PATH_MAX: usize = 4096;

/// The longest name that one component of a path may have on Linux.
pub(crate) const NAME_MAX: usize = 255;

pub(crate) fn check_absolute_path(path: &str, location: &FieldPath, report: &mut Report) {
    let shortest = shortest_path(path);
    if path.is_empty() {
        report.error(location, "the path is missing", "write an absolute path");
    } else if !path.starts_with('/') {
        let remedy = format!("write {}", quoted(&shortest));
        report.error(location, "the path is relative", remedy);
    } else if path != shortest {
        let remedy = format!("write {}", quoted(&shortest));
        report.error(location, "the path is not in its shortest form", remedy);
    } else if path.contains(char::is_control) {
        let problem = "the path has a control character or a line break";
        report.error(location, problem, "remove it");
    } else if path.len() >= PATH_MAX || path.split('/').any(|name| name.len() > NAME_MAX) {
        let remedy = "keep it under 4096 bytes, and each name under 256";
        report.error(location, "the path is too long for Linux", remedy);
    } else if path.ends_with(' ') {
        report.warn(location, "the path ends with a space", "remove the space");
    }
}

/// Checks a source with its compression and its hash. Returns the size of the contents, which is 0
/// if there are none or they are faulty.
pub(super) fn check_resource(
    resource: &Resource,
    location: &FieldPath,
    report: &mut Report,
) -> u64 {
    if !resource.http_headers.is_empty() {
        report.error(
            &location.key("httpHeaders"),
            "a data: URL is not fetched, so it takes no headers",
            "remove them",
        );
    }
    if resource.source.is_none() && resource.verification.hash.is_some() {
        report.error(
            &location.key("verification"),
            "there is a hash but no source",
            "add the source, or remove the hash",
        );
    }

    let size = match resource.source {
        Some(_) => contents::verify(resource),
        // The source may come from an earlier config, and is then verified after the merge.
        None => Compression::of(resource).map(|_| 0),
    };
    match size {
        Ok(size) => size,
        Err(error) => {
            let location = location.key(error.field());
            report.error(&location, error.to_string(), error.remedy());
            0
        }
    }
}

/// A fixed set of values that a field may have.
pub(super) struct Choices<'a> {
    /// What the error calls the field.
    pub(super) noun: &'a str,
    pub(super) allowed: &'a [&'a str],
}

impl Choices<'_> {
    pub(super) fn check(&self, value: &str, location: &FieldPath, report: &mut Report) {
        if !self.allowed.contains(&value) {
            report.error(
                location,
                format!("{} {} is invalid", self.noun, quoted(value)),
                format!("write one of {}", self.allowed.join(", ")),
            );
        }
    }
}

pub(super) fn check_required(value: &str, location: &FieldPath, report: &mut Report) {
    if value.is_empty() {
        report.error(location, "this is required", "add it");
    }
}

pub(super) fn check_length(
    value: &str,
    max_bytes: usize,
    location: &FieldPath,
    report: &mut Report,
) {
    if value.len() > max_bytes {
        let remedy = format!("shorten it to {max_bytes} bytes");
        report.error(location, "this is too long", remedy);
    }
}

pub(super) fn check_http_url(url: &str, location: &FieldPath, report: &mut Report) {
    let (scheme, _) = url.split_once("://").unwrap_or_default();
    if !scheme.eq_ignore_ascii_case("http") && !scheme.eq_ignore_ascii_case("https") {
        let remedy = "begin it with http:// or https://";
        report.error(location, "this is not a web address", remedy);
    }
}

/// Checks the name of a user or a group.
pub(super) fn check_account_name(name: &str, location: &FieldPath, report: &mut Report) {
    let is_invalid = name.is_empty()
        || name.starts_with('-')
        || name.contains([':', '/'])
        || name.contains(char::is_control);
    if is_invalid {
        let remedy = "write a name such as core";
        report.error(location, "this cannot be an account's name", remedy);
    }
}
