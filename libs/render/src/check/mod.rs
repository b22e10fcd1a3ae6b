//! Ignition's validation, and stricter checks on top: whatever would fail on a node fails here
//! first.
//!
//! [`check_source`] looks at one MachineConfig alone. [`check_merged`] looks for what goes wrong
//! only when valid MachineConfigs are put together.
//!
//! An error from here stops every pool that selects the MachineConfig, even one that an earlier
//! version rendered. So a new reason to refuse a config belongs in [`crate::faults`].

mod disks;
mod duplicates;
mod entries;
mod fields;
mod layout;
mod merged;
mod metadata;
mod mode;
mod os;
mod slips;
mod syntax;
mod units;
mod users;

pub(crate) use self::entries::FileSize;
pub(crate) use self::fields::{NAME_MAX, PATH_MAX, check_absolute_path};
pub(crate) use self::merged::{check_merged, files_without_contents};
pub(crate) use self::units::has_unit_suffix;
use crate::ignition::{Version, section_location};
use crate::report::Report;
use crate::rules::SourceRules;
use crate::spec::Spec;

/// Checks one MachineConfig, which was written in Ignition `version`.
///
/// Returns the size of each file whose contents the MachineConfig gives. The checks have to inflate
/// the files anyway, and [`check_merged`] needs their sizes.
pub(crate) fn check_source(
    spec: &Spec,
    version: Version,
    rules: &SourceRules,
    report: &mut Report,
) -> Vec<FileSize> {
    let config = &spec.config;

    // A spec without an Ignition config has no version of its own.
    if config.ignition.version.is_some() {
        check_version(version, rules, report);
    }
    os::check(spec, rules, report);
    duplicates::check(config, report);
    let file_sizes = entries::check(&config.storage, version, report);
    syntax::check(&config.storage, report);
    units::check(&config.systemd, report);
    users::check(&config.passwd, report);
    slips::check(spec, report);
    metadata::check(&config.ignition, report);
    disks::check(&config.storage, report);
    for conflict in layout::conflicts(config) {
        report.error(&conflict.location, conflict.problem, conflict.remedy);
    }

    file_sizes
}

fn check_version(version: Version, rules: &SourceRules, report: &mut Report) {
    let newest = rules.newest_ignition_minor;
    if let Version::V3(minor) = version
        && minor > newest
    {
        report.error(
            &section_location("ignition").key("version"),
            format!("the cluster reads Ignition only up to 3.{newest}, and this is 3.{minor}"),
            format!("write 3.{newest}.0"),
        );
    }
}
