//! The list in which dnf's plugin `versionlock` keeps its holds.
//!
//! A line such as `tool-0:1.0-1.*` allows only the versions that it matches. One that begins with `!`
//! forbids those instead.

use std::collections::BTreeMap;

use crate::packages::inventory::{Inventory, without_architecture};
use crate::rootfs::{FinalLink, Root};

pub(super) const PLUGIN_PACKAGE: &str = "python3-dnf-plugin-versionlock";
pub(super) const SETTINGS: &str = "/etc/dnf/plugins/versionlock.conf";
pub(super) const LIST: &str = "/etc/dnf/plugins/versionlock.list";

pub(super) fn read(root: &Root) -> anyhow::Result<String> {
    Ok(root.read_lossy(LIST)?.unwrap_or_default())
}

/// The patterns of the versions that the list forbids.
pub(super) fn excluded(list: &str) -> impl Iterator<Item = &str> {
    list.lines()
        .filter_map(|line| line.trim().strip_prefix('!'))
}

pub(super) fn note_holds(list: &str, inventory: &mut Inventory) {
    for (name, installed) in inventory {
        installed.is_held = list.lines().any(|line| holds(line, name));
    }
}

/// Holds each of these packages at its installed version, or stops holding it.
pub(super) fn set(
    root: &Root,
    wanted: &BTreeMap<&str, bool>,
    inventory: &Inventory,
) -> anyhow::Result<()> {
    let old_list = read(root)?;
    let new_list = with_holds(&old_list, wanted, inventory);
    if new_list == old_list {
        return Ok(());
    }
    let path = root.canonical(LIST, FinalLink::Follow)?;
    root.write_file(&path, 0o644, new_list.as_bytes())
}

fn with_holds(list: &str, wanted: &BTreeMap<&str, bool>, inventory: &Inventory) -> String {
    let mut lines = Vec::from_iter(list.lines().map(str::to_owned));
    for (&name, &is_held) in wanted {
        let name = without_architecture(name);
        lines.retain(|line| package_of(line) != Some(name));
        if is_held && let Some(installed) = inventory.get(name) {
            let version = &installed.version;
            let epoch = if version.contains(':') { "" } else { "0:" };
            lines.push(format!("{name}-{epoch}{version}.*"));
        }
    }
    lines.iter().map(|line| format!("{line}\n")).collect()
}

fn holds(line: &str, name: &str) -> bool {
    let Some(pattern) = package_of(line).filter(|pattern| !pattern.is_empty()) else {
        return false;
    };
    let name = without_architecture(name);
    pattern == name || glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
}

/// The name, or the pattern for names, that a line holds.
fn package_of(line: &str) -> Option<&str> {
    let line = line.trim();
    if line.starts_with(['#', '!']) {
        return None;
    }
    // yum wrote the epoch before the name.
    let mut rest = match line.split_once(':') {
        Some((epoch, rest)) if epoch.parse::<u32>().is_ok() => rest,
        _ => line,
    };
    // A line that was written by hand may lack the release, or the version too.
    for _ in ["release", "version"] {
        if let Some((start, last)) = rest.rsplit_once('-')
            && last.starts_with(|first: char| first.is_ascii_digit() || first == '*')
        {
            rest = start;
        }
    }
    Some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::packages::inventory::Installed;

    #[test]
    fn a_line_holds_its_package_however_it_is_written() {
        for line in [
            "a-b-0:1.0-1.el9.*",
            "0:a-b-1.0-1.*",
            "a-b-1.*",
            "a-b",
            "a*-1.0-1",
        ] {
            assert!(holds(line, "a-b"), "{line}");
            assert!(holds(line, "a-b.i686"), "{line}");
        }
        for line in ["a-b-c-0:1-1.*", "a-0:1-1.*", "!a-b-0:1-1.*", "# a-b", ""] {
            assert!(!holds(line, "a-b"), "{line}");
        }
        assert!(holds("java-17-openjdk-1:17.0-2.el9.*", "java-17-openjdk"));
    }

    #[test]
    fn setting_holds_leaves_the_other_lines_alone() {
        let installed = Installed {
            version: "2-1".to_owned(),
            ..Installed::default()
        };
        let inventory = Inventory::from([("a".to_owned(), installed)]);
        let list = "# Ours\na-0:1-1.*\n!a-0:3-1.*\nb-0:1-1.*\nc-0:1-1.*\n";

        let list = with_holds(
            list,
            &BTreeMap::from([("a", true), ("b", false)]),
            &inventory,
        );

        assert_eq!(list, "# Ours\n!a-0:3-1.*\nc-0:1-1.*\na-0:2-1.*\n");
    }
}
