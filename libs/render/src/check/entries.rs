//! Files, directories and links, each on its own.

use mco_crds::names::FORCE_FILE;

use super::{Sizes, absolute_path, resource};
use crate::ignition::Version;
use crate::ignition::contents::CONFIG_LIMIT;
use crate::report::Report;
use crate::tree::At;

pub(super) const TOO_LARGE: (&str, &str) = (
    "with this file the contents come to more than 256 MiB",
    "ship large files in the OS image or a container image",
);

pub(super) fn check(storage: &At, version: Version, report: &mut Report) -> Sizes {
    let (mut total, mut sizes) = (0, Sizes::new());
    for (list, entry) in storage.entries() {
        let path = entry.get("path");
        absolute_path(&path, report);
        match path.text() {
            "/" if list != "directories" => report.error(
                &path.path,
                "this would replace the root",
                "name a path below it",
            ),
            FORCE_FILE => report.error(
                &path.path,
                "the daemon's force file cannot come from a config",
                "create it by hand",
            ),
            _ => {}
        }
        mode(&entry.get("mode"), list == "directories", version, report);
        owner(&entry.get("user"), report);
        owner(&entry.get("group"), report);
        match list {
            "files" if total <= CONFIG_LIMIT => {
                let size = file(&entry, report);
                sizes.extend(
                    entry
                        .get("contents")
                        .get("source")
                        .is_set()
                        .then(|| (path.text().into(), size)),
                );
                total += size;
                if total > CONFIG_LIMIT {
                    report.error(&entry.path, TOO_LARGE.0, TOO_LARGE.1);
                }
            }
            "links" => link(&entry, report),
            _ => {}
        }
    }
    sizes
}

fn file(file: &At, report: &mut Report) -> u64 {
    let contents = file.get("contents");
    if file.items("append").next().is_some() {
        let remedy = "write the whole file under contents, or use a drop-in directory";
        report.error(
            &file.get("append").path,
            "a running node cannot append, as it could never undo it",
            remedy,
        );
    } else if file.get("overwrite").is_true() && !contents.get("source").is_set() {
        let remedy =
            "add contents.source, or remove overwrite to change only the mode or the owner";
        report.error(
            &file.get("overwrite").path,
            "overwrite is true but there is no source",
            remedy,
        );
    }
    resource(&contents, report)
}

fn link(link: &At, report: &mut Report) {
    let target = link.get("target");
    if target.text().is_empty() || target.text().contains('\0') {
        report.error(
            &target.path,
            "the link has no usable target",
            "write the path that it points to",
        );
    }
    if link.get("hard").is_true() && (link.get("user").is_set() || link.get("group").is_set()) {
        report.warn(
            &link.path,
            "a hard link has no owner of its own",
            "set the owner on its target",
        );
    }
}

fn mode(at: &At, directory: bool, version: Version, report: &mut Report) {
    let Some(mode) = at.value.as_i64() else {
        return;
    };
    let looks_octal = (0..=777).contains(&mode) && !mode.to_string().contains(['8', '9']);
    let as_octal = || {
        let decimal = i64::from_str_radix(&mode.to_string(), 8).unwrap_or_default();
        (
            format!("{mode} is decimal, and means 0{mode:o}"),
            format!("write 0{mode}, or {decimal} in JSON"),
        )
    };
    match mode {
        400 | 440 | 444 | 500 => report.warn(&at.path, as_octal().0, as_octal().1),
        0..=0o777 => {}
        _ if looks_octal => report.error(&at.path, as_octal().0, as_octal().1),
        0o1000..=0o7777 => {
            let bits = format!("mode 0{mode:o} has setuid, setgid or sticky bits");
            let remedy = format!(
                "write 0{:o}, and set the other bits with a tmpfiles.d entry",
                mode & 0o777
            );
            match version {
                Version::V3(6) => report.error(
                    &at.path,
                    format!("{bits}, an Ignition 3.6 feature that 3.5 cannot hold"),
                    remedy,
                ),
                _ if directory => {
                    report.warn(&at.path, format!("{bits}, which are ignored"), remedy)
                }
                _ => report.error(&at.path, bits, remedy),
            }
        }
        _ => report.error(
            &at.path,
            format!("mode {mode} is out of range"),
            "write one from 0000 to 0777, such as 0644",
        ),
    }
}

pub(super) const ID_AND_NAME: &str = "the owner has both an id and a name";

pub(super) fn has_id_and_name(owner: &At) -> bool {
    owner.get("id").is_set() && !owner.get("name").text().is_empty()
}

fn owner(owner: &At, report: &mut Report) {
    if has_id_and_name(owner) {
        report.error(&owner.path, ID_AND_NAME, "keep one of the two");
    }
    if owner.value["id"]
        .as_i64()
        .is_some_and(|id| !(0..i64::from(u32::MAX)).contains(&id))
    {
        report.error(
            &owner.get("id").path,
            "the id is out of range",
            "write one from 0 to 4294967294",
        );
    }
    if !owner.get("name").text().is_empty() {
        super::users::account_name(&owner.get("name"), report);
    }
}
