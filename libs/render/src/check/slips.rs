//! Warns of values that are valid, but that usually come from a template whose variable was empty.
//!
//! Each warning says what the value does to a host, and how to ask for that on purpose.

use mco_crds::diagnostic::FieldPath;

use crate::ignition::{Config, Entry, Located, Owner, Passwd, Storage, Systemd};
use crate::kernel_arguments::split_arguments;
use crate::report::Report;
use crate::spec::Spec;

pub(super) fn check(spec: &Spec, report: &mut Report) {
    let Config {
        storage,
        systemd,
        passwd,
        ..
    } = &spec.config;
    check_storage(storage, report);
    check_systemd(systemd, report);
    check_passwd(passwd, report);
    check_kernel_arguments(spec, report);
    check_image(&spec.os_image, "osImageURL", report);
    check_image(
        &spec.extensions_image,
        "baseOSExtensionsContainerImage",
        report,
    );
}

fn check_storage(storage: &Storage, report: &mut Report) {
    for entry in storage.located_entries() {
        check_owner(entry.user(), &entry.field("user"), report);
        check_owner(entry.group(), &entry.field("group"), report);
        check_source(&entry, report);
    }
}

fn check_source(entry: &Located<Entry>, report: &mut Report) {
    if let Entry::File(file) = entry.item
        && let Some(source) = &file.contents.source
        && holds_nothing(source)
        && source != "data:,"
    {
        report.warn(
            &entry.field("contents").key("source"),
            "the source holds nothing, so the host's file is emptied",
            "fill it in, or write \"data:,\" if the file is meant to be empty",
        );
    }
}

/// The data of a `data:` URL is whatever follows its first comma.
fn holds_nothing(source: &str) -> bool {
    match source.split_once(',') {
        Some((_header, data)) => data.is_empty(),
        None => source.is_empty(),
    }
}

fn check_owner(owner: Option<&Owner>, location: &FieldPath, report: &mut Report) {
    let Some(owner) = owner else {
        return;
    };
    let Some(name) = &owner.name else {
        return;
    };
    if owner.id.is_some() {
        return;
    }

    let location = location.key("name");
    if name.is_empty() {
        let problem = "the name is empty, which means root";
        report.warn(&location, problem, "fill it in, or write root");
    } else if name.trim().is_empty() {
        report.warn(&location, "the name is only space", "fill it in");
    } else if name.bytes().all(|byte| byte.is_ascii_digit()) {
        let problem = "the name is a number, and a host looks it up as a name";
        report.warn(&location, problem, "write it as the id");
    }
}

fn check_systemd(systemd: &Systemd, report: &mut Report) {
    for unit in systemd.located_units() {
        let says_more = unit.enabled.is_some() || unit.mask.is_some() || !unit.dropins.is_empty();
        if is_empty(&unit.contents) {
            report.warn(
                &unit.field("contents"),
                "the contents are empty, so no unit file is written",
                "fill them in, or remove the key to keep the host's own unit file",
            );
        } else if is_only_space(&unit.contents) {
            report.warn(
                &unit.field("contents"),
                "the contents are only space, and that file hides the host's own unit file",
                "fill them in, or remove the key to keep the host's own unit file",
            );
        } else if unit.contents.is_none() && !says_more {
            report.warn(
                &unit.location,
                "the unit has only a name, so it changes nothing but may cost a reboot",
                "add contents, enabled, mask or dropins, or remove it",
            );
        }

        for dropin in unit.dropins.located(&unit.location, "dropins") {
            if is_empty(&dropin.contents) || is_only_space(&dropin.contents) {
                report.warn(
                    &dropin.field("contents"),
                    "the contents are empty, which switches off the host's drop-in of this name",
                    "fill them in, or write a comment there if that is meant",
                );
            }
        }
    }
}

fn check_passwd(passwd: &Passwd, report: &mut Report) {
    for user in passwd.located_users() {
        if is_empty(&user.password_hash) {
            report.warn(
                &user.field("passwordHash"),
                "the hash is empty, so it sets no password, and locks one that a config had set",
                "fill it in, or write \"*\" to lock the password",
            );
        }
        let keys = &user.ssh_authorized_keys;
        for key in keys.located(&user.location, "sshAuthorizedKeys") {
            if key.item.trim().is_empty() {
                report.warn(&key.location, "the key is empty", "fill it in or remove it");
            } else if !has_key_material(key.item) {
                let problem = "this is not a public key, so it lets nobody in";
                report.warn(&key.location, problem, "write the line from the .pub file");
            }
        }
    }
}

/// In base64, every type of key begins with these letters.
fn has_key_material(line: &str) -> bool {
    line.split_whitespace().any(|word| word.starts_with("AAAA"))
}

fn check_image(image: &str, field: &'static str, report: &mut Report) {
    if image.starts_with(['/', ':']) || image.ends_with(['/', ':', '@']) || image.contains("//") {
        report.warn(
            &FieldPath::spec().key(field),
            "a part of the image's name is empty, so no node can pull it",
            "write registry/repository@sha256:<digest>, with no https:// before it",
        );
    }
}

fn check_kernel_arguments(spec: &Spec, report: &mut Report) {
    let list = &spec.kernel_arguments;
    for arguments in list.located(&FieldPath::spec(), "kernelArguments") {
        let lacks_value = split_arguments(arguments.item).any(|argument| argument.ends_with('='));
        if arguments.item.trim().is_empty() {
            let problem = "the argument is empty";
            report.warn(&arguments.location, problem, "fill it in or remove it");
        } else if lacks_value {
            report.warn(
                &arguments.location,
                "an argument has nothing after its =",
                "fill in the value, or write =\"\" if it is meant to be empty",
            );
        } else if split_arguments(arguments.item).any(|argument| argument.starts_with('=')) {
            let problem = "an argument has nothing before its =";
            report.warn(&arguments.location, problem, "fill in its name");
        }
    }
}

/// Whether a field is there, but holds an empty text.
fn is_empty(field: &Option<String>) -> bool {
    field.as_deref() == Some("")
}

/// A YAML block around an empty variable leaves a line break.
fn is_only_space(field: &Option<String>) -> bool {
    field
        .as_deref()
        .is_some_and(|text| !text.is_empty() && text.trim().is_empty())
}
