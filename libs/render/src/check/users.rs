//! Users and groups.

use crate::report::Report;
use crate::tree::At;

pub(super) fn check(passwd: &At, report: &mut Report) {
    for account in passwd.items("users").chain(passwd.items("groups")) {
        account_name(&account.get("name"), report);
        let hash = account.get("passwordHash");
        if hash.text().contains(|c: char| c == ':' || c.is_control()) {
            let remedy = "write the output of openssl passwd -6, on one line";
            report.error(
                &hash.path,
                "the hash has a colon or a line break, which /etc/shadow cannot hold",
                remedy,
            );
        }
        for key in account
            .items("sshAuthorizedKeys")
            .filter(|key| key.text().contains("PRIVATE KEY-----"))
        {
            report.error(
                &key.path,
                "this is a private key",
                "write the public one, from the .pub file, and replace this key",
            );
        }
    }
}

pub(super) fn account_name(at: &At, report: &mut Report) {
    let name = at.text();
    if name.is_empty()
        || name.starts_with('-')
        || name.contains(|c: char| ":/".contains(c) || c.is_control())
    {
        report.error(
            &at.path,
            "this cannot be an account's name",
            "write a name such as core",
        );
    }
}
