//! Checks users and groups.

use mco_crds::diagnostic::FieldPath;

use super::fields::check_account_name;
use crate::ignition::{Passwd, text};
use crate::report::Report;

pub(super) fn check(passwd: &Passwd, report: &mut Report) {
    for user in passwd.located_users() {
        check_account_name(text(&user.name), &user.field("name"), report);
        let hash = text(&user.password_hash);
        check_password_hash(hash, &user.field("passwordHash"), report);

        let ssh_keys = &user.ssh_authorized_keys;
        for key in ssh_keys.located(&user.location, "sshAuthorizedKeys") {
            check_ssh_key(key.item, &key.location, report);
        }
    }

    for group in passwd.located_groups() {
        check_account_name(text(&group.name), &group.field("name"), report);
        let hash = text(&group.password_hash);
        check_password_hash(hash, &group.field("passwordHash"), report);
    }
}

fn check_password_hash(hash: &str, location: &FieldPath, report: &mut Report) {
    if hash.contains(':') || hash.contains(char::is_control) {
        report.error(
            location,
            "the hash has a colon or a line break, which /etc/shadow cannot hold",
            "write the output of openssl passwd -6, on one line",
        );
    } else if !hash.is_empty() && !hash.starts_with(['$', '*', '!']) {
        report.warn(
            location,
            "this does not look like a hash, so no password will match it",
            "write the output of openssl passwd -6",
        );
    }
}

fn check_ssh_key(key: &str, location: &FieldPath, report: &mut Report) {
    if key.contains("PRIVATE KEY-----") {
        report.error(
            location,
            "this is a private key",
            "write the public one, from the .pub file, and replace this key",
        );
    }
}
