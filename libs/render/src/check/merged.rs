//! Finds what goes wrong only when valid MachineConfigs are put together.

use std::collections::HashMap;

use mco_crds::diagnostic::{FieldPath, Step};

use super::entries::{ID_AND_NAME_PROBLEM, TOO_LARGE_PROBLEM, TOO_LARGE_REMEDY};
use super::{disks, duplicates, layout, metadata};
use crate::ignition::contents::{self, CONFIG_LIMIT};
use crate::ignition::{Config, Owner, Storage, text};
use crate::item::{Item, ItemError};
use crate::report::Report;
use crate::spec::Spec;

const KERNEL_DEVEL: &str = "kernel-devel";

/// `file_sizes` has, by path, the size of each file in the last source that gives its contents.
pub(crate) fn check_merged(spec: &Spec, file_sizes: &HashMap<&str, u64>) -> Vec<ItemError> {
    let config = &spec.config;
    if let Some(error) = check_known_sizes(&config.storage, file_sizes) {
        return vec![error];
    }

    let mut errors = Vec::new();
    for conflict in layout::conflicts(config) {
        errors.push(path_error(
            &conflict.path,
            conflict.problem,
            conflict.remedy,
        ));
    }
    check_owners(&config.storage, &mut errors);
    check_contents(&config.storage, &mut errors);
    check_extensions(spec, &mut errors);
    check_first_boot_sections(config, &mut errors);
    errors
}

/// One MachineConfig may set only a file's mode, if another gives the contents.
pub(crate) fn files_without_contents(spec: &Spec) -> Vec<ItemError> {
    let mut errors = Vec::new();
    for file in spec.config.storage.files.iter() {
        if file.contents.source.is_none() {
            errors.push(path_error(
                text(&file.common.path),
                "no MachineConfig of this pool gives the file's contents",
                "add contents.source (\"data:,\" for an empty file)",
            ));
        }
    }
    errors
}

fn path_error(path: &str, problem: impl Into<String>, remedy: &str) -> ItemError {
    ItemError::new(Item::Path(path.into()), problem, remedy)
}

/// Refuses a config that is too large before any of its files is inflated again.
fn check_known_sizes(storage: &Storage, file_sizes: &HashMap<&str, u64>) -> Option<ItemError> {
    let mut total_bytes = 0;
    for file in storage.files.iter() {
        let path = text(&file.common.path);
        total_bytes += file_sizes.get(path).unwrap_or(&0);
        if total_bytes > CONFIG_LIMIT {
            return Some(path_error(path, TOO_LARGE_PROBLEM, TOO_LARGE_REMEDY));
        }
    }
    None
}

/// An owner's id can come from one MachineConfig, and its name from another.
fn check_owners(storage: &Storage, errors: &mut Vec<ItemError>) {
    for entry in storage.entries() {
        if entry.user().is_some_and(Owner::has_id_and_name)
            || entry.group().is_some_and(Owner::has_id_and_name)
        {
            errors.push(path_error(
                entry.path(),
                format!("after the merge {ID_AND_NAME_PROBLEM}"),
                "use the same of the two in each",
            ));
        }
    }
}

/// A file's source, compression and hash can each come from a different MachineConfig.
///
/// The sizes are added up again, because a later `compression` changes the size of a file.
fn check_contents(storage: &Storage, errors: &mut Vec<ItemError>) {
    let mut total_bytes = 0;
    for file in storage.files.iter() {
        let path = text(&file.common.path);
        match contents::verify(&file.contents) {
            Ok(bytes) => total_bytes += bytes,
            Err(error) => errors.push(path_error(
                path,
                format!("after the merge {error}"),
                "give the source, its compression and its hash together",
            )),
        }
        if total_bytes > CONFIG_LIMIT {
            errors.push(path_error(path, TOO_LARGE_PROBLEM, TOO_LARGE_REMEDY));
            break;
        }
    }
}

fn check_extensions(spec: &Spec, errors: &mut Vec<ItemError>) {
    if let Some(kernel_type) = spec.non_default_kernel()
        && spec.extensions.iter().any(|name| name == KERNEL_DEVEL)
    {
        errors.push(ItemError::new(
            Item::Extension(KERNEL_DEVEL.into()),
            format!("extension {KERNEL_DEVEL} does not work with kernelType {kernel_type}"),
            "remove one of the two",
        ));
    }
}

/// Runs the checks of a single MachineConfig again. Partitions from two MachineConfigs can
/// overlap, for example.
fn check_first_boot_sections(config: &Config, errors: &mut Vec<ItemError>) {
    // The merged config has no name. Each error is traced to a source later, through its item.
    let mut report = Report::new("");
    metadata::check(&config.ignition, &mut report);
    disks::check(&config.storage, &mut report);
    duplicates::check(config, &mut report);

    for error in report.into_errors() {
        errors.push(ItemError::new(
            Item::FirstBoot(section_name(&error.field)),
            format!("after the merge, at {}: {}", error.field, error.problem),
            &error.remedy,
        ));
    }
}

/// The two keys that follow `spec.config` in a location, such as `storage.disks`.
fn section_name(location: &FieldPath) -> String {
    match location.steps() {
        [_spec, _config, Step::Key(outer), Step::Key(inner), ..] => format!("{outer}.{inner}"),
        _ => String::new(),
    }
}
