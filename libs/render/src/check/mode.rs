//! Checks the mode of a file or a directory.
//!
//! The commonest mistake is to forget the leading zero: `644` is decimal, and means `01204`.

use mco_crds::diagnostic::FieldPath;

use crate::ignition::{Entry, EntryType, Located, Version};
use crate::report::Report;

const PERMISSION_BITS: i64 = 0o777;

/// The permission bits together with setuid, setgid and sticky.
const ALL_BITS: i64 = 0o7777;

/// Decimal numbers that are valid modes, but far more likely to be common octal ones.
const SUSPICIOUS_DECIMAL_MODES: [i64; 4] = [400, 440, 444, 500];

pub(super) fn check_mode(entry: &Located<Entry>, version: Version, report: &mut Report) {
    let Some(mode) = entry.mode() else {
        return;
    };
    let is_valid = (0..=PERMISSION_BITS).contains(&mode);
    if is_valid && !SUSPICIOUS_DECIMAL_MODES.contains(&mode) {
        return;
    }

    let location = entry.field("mode");
    if let Some(intended) = read_digits_as_octal(mode) {
        let problem = format!("{mode} is decimal, and means 0{mode:o}");
        let remedy = format!("write 0{mode}, or {intended} in JSON");
        if is_valid {
            report.warn(&location, problem, remedy);
        } else {
            report.error(&location, problem, remedy);
        }
    } else if (0..=ALL_BITS).contains(&mode) {
        report_special_bits(mode, entry.entry_type(), version, &location, report);
    } else {
        let remedy = "write one from 0000 to 0777, such as 0644";
        report.error(&location, format!("mode {mode} is out of range"), remedy);
    }
}

/// The mode that the user meant if the leading zero was forgotten. Returns `None` unless the
/// decimal digits of `mode` are up to three octal ones.
fn read_digits_as_octal(mode: i64) -> Option<i64> {
    if !(0..=777).contains(&mode) {
        return None;
    }
    i64::from_str_radix(&mode.to_string(), 8).ok()
}

/// The setuid, setgid and sticky bits are no part of what a config means. Ignition applies them only
/// from version 3.6, and a rendered config is always version 3.5. A directory that would be unsafe
/// without its sticky bit is also one of the [`crate::faults`].
fn report_special_bits(
    mode: i64,
    entry_type: EntryType,
    version: Version,
    location: &FieldPath,
    report: &mut Report,
) {
    let problem = format!("mode 0{mode:o} has setuid, setgid or sticky bits");
    let permissions = mode & PERMISSION_BITS;
    let remedy = format!("write 0{permissions:o}, and set the other bits with a tmpfiles.d entry");

    if version == Version::V3(6) {
        let problem = format!("{problem}, an Ignition 3.6 feature that 3.5 cannot hold");
        report.error(location, problem, remedy);
    } else if entry_type == EntryType::Directory {
        report.warn(
            location,
            format!("{problem}, which a config cannot manage"),
            remedy,
        );
    } else {
        report.error(location, problem, remedy);
    }
}
