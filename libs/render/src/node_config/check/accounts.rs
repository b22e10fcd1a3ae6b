//! Checks users.

use mco_crds::diagnostic::{FieldPath, quoted};

use super::is_word;
use crate::node_config::items::{Account, Block};
use crate::report::Report;

const MAX_ACCOUNT_NAME_BYTES: usize = 32;
/// Each type of key has its name's length in its first four bytes, so its base64 begins with this.
const START_OF_KEY_DATA: &str = "AAAA";

pub(super) fn check(name: &str, account: &Account, field: &FieldPath, report: &mut Report) {
    check_account_name(name, &field.key("name"), report);
    for group in &account.groups {
        check_account_name(group, &field.key("groups"), report);
    }
    if let Some((problem, remedy)) = find_bad_key(account) {
        report.error(&field.key("sshKeys"), problem, remedy);
    }

    if account
        .uid
        .is_some_and(|uid| uid == 0 || i32::try_from(uid).is_err())
    {
        let remedy = "write a number from 1 to 2147483647";
        report.error(&field.key("uid"), "it is out of range", remedy);
    }
    if let Some(shell) = &account.shell
        && !shell
            .strip_prefix('/')
            .is_some_and(|rest| is_word(rest, "-_./+"))
    {
        let remedy = "write an absolute path, such as /bin/bash";
        report.error(
            &field.key("shell"),
            "it is not the path of a program",
            remedy,
        );
    }
}

fn check_account_name(name: &str, field: &FieldPath, report: &mut Report) {
    let is_valid = is_word(name.trim_start_matches('_'), "-_.")
        && !name.starts_with(|first: char| first.is_ascii_digit())
        && name.len() <= MAX_ACCOUNT_NAME_BYTES;
    if !is_valid {
        report.error(
            field,
            format!("{} cannot be the name of a user or a group", quoted(name)),
            "write up to 32 letters, digits, dots, dashes and _, with a letter first",
        );
    }
}

fn find_bad_key(account: &Account) -> Option<(&'static str, &'static str)> {
    let keys = &account.ssh_keys;
    if keys.iter().any(|key| key.contains("PRIVATE KEY-----")) {
        let remedy = "write the public one, from the .pub file, and replace this key";
        return Some(("this is a private key", remedy));
    }
    if !keys.iter().all(|key| is_line_of_authorized_keys(key)) {
        let remedy = "write the whole line of the .pub file, such as ssh-ed25519 AAAA... name";
        return Some(("one of these is not a public key", remedy));
    }
    None
}

fn is_line_of_authorized_keys(line: &str) -> bool {
    let mut words_after_type = line.split_whitespace().skip(1);
    let has_key = words_after_type.any(|word| word.starts_with(START_OF_KEY_DATA));
    let has_marker = line.contains(Block::BEGIN) || line.contains(Block::END);
    (has_key || line.starts_with('#')) && !has_marker && !line.contains(['\n', '\r', '\0'])
}
