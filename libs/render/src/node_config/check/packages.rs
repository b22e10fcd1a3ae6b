//! Checks packages. Their names and versions become arguments of apt and dnf, which must not take
//! them for anything else.

use mco_crds::diagnostic::{FieldPath, quoted};

use super::is_word;
use crate::node_config::items::Package;
use crate::report::Report;

const MAX_BYTES: usize = 100;
const NAME_PUNCTUATION: &str = "-_.+";
const VERSION_PUNCTUATION: &str = "-_.+~:^";

pub(super) fn check(name: &str, package: &Package, field: &FieldPath, report: &mut Report) {
    if let Some(flaw) = find_flaw(name, NAME_PUNCTUATION) {
        report.error(
            &field.key("name"),
            format!("{} cannot be a package's name: {flaw}", quoted(name)),
            "write only the name, such as nfs-common, and put any version in the field version",
        );
    }
    let Some(version) = &package.version else {
        return;
    };
    if version == "latest" {
        report.error(
            &field.key("version"),
            "a version is held, so it cannot be latest",
            "leave it out, and let a RolloutPolicy's patching upgrade the package",
        );
    } else if let Some(flaw) = find_flaw(version, VERSION_PUNCTUATION) {
        report.error(
            &field.key("version"),
            format!("{} cannot be a version: {flaw}", quoted(version)),
            "write one exact version as apt or dnf shows it, such as \"2.1.8-1\"",
        );
    }
}

fn find_flaw(text: &str, punctuation: &str) -> Option<String> {
    if !is_word(text, punctuation) {
        Some(format!(
            "it must begin with a letter or a digit, and have only those and {punctuation}"
        ))
    } else if text.len() > MAX_BYTES {
        Some(format!("it has more than {MAX_BYTES} characters"))
    } else if text.ends_with('-') {
        Some("apt takes a dash at the end for an order to remove the package".to_owned())
    } else if text.ends_with(".rpm") || text.ends_with(".deb") {
        Some("it names a file, and packages come only from repositories".to_owned())
    } else {
        None
    }
}
