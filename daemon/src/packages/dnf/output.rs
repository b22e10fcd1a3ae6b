//! Reads what rpm and dnf print.

use std::collections::BTreeMap;

use itertools::Itertools;
use rpm_version::rpm_evr_compare;

use crate::packages::backend::Relations;
use crate::packages::change::Move;
use crate::packages::inventory::{Installed, Inventory, SECOND_ARCHITECTURE};

pub(super) const BUILD_FORMAT: &str = "%{NAME} %{ARCH} %{EVR}\n";
pub(super) const REPOQUERY_FORMAT: &str = "--queryformat=%{name} %{arch} %{evr}";
pub(super) const NEEDS_FORMAT: &str = "[%{=NAME} %{=ARCH} needs %{REQUIRENAME}\n]";
pub(super) const PROVIDES_FORMAT: &str = "[%{=NAME} %{=ARCH} provides %{PROVIDENAME}\n]\
                                          [%{=NAME} %{=ARCH} provides %{FILENAMES}\n]";

fn package_name(name: &str, architecture: &str) -> String {
    let qualified = format!("{name}.{architecture}");
    if qualified.ends_with(SECOND_ARCHITECTURE) {
        return qualified;
    }
    name.to_owned()
}

/// The word with which dnf and rpm are told of a package, such as `tool-1.0-1`.
pub(super) fn specify(name: &str, version: Option<&str>) -> String {
    match (version, name.strip_suffix(SECOND_ARCHITECTURE)) {
        (None, _) => name.to_owned(),
        (Some(version), None) => format!("{name}-{version}"),
        (Some(version), Some(name)) => format!("{name}-{version}{SECOND_ARCHITECTURE}"),
    }
}

pub(super) fn parse_inventory(text: &str) -> Inventory {
    let lines = text
        .lines()
        .filter_map(|line| line.split(' ').collect_array());
    let oldest_first =
        lines.sorted_by(|[.., one]: &[&str; 3], [.., other]| rpm_evr_compare(one, other));

    let mut inventory = Inventory::new();
    for [name, architecture, version] in oldest_first {
        // rpm lists each key that it trusts as a package.
        if name == "gpg-pubkey" {
            continue;
        }
        let installed: &mut Installed = inventory
            .entry(package_name(name, architecture))
            .or_default();
        let older = std::mem::replace(&mut installed.version, version.to_owned());
        if !older.is_empty() {
            installed.older_versions.push(older);
        }
        architecture.clone_into(&mut installed.architecture);
    }
    inventory
}

/// Maps the name of each package to its versions.
pub(super) fn parse_repoquery(text: &str) -> BTreeMap<String, Vec<String>> {
    let mut versions: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for line in text.lines() {
        if let Some([name, architecture, version]) = line.split(' ').collect_array()
            && architecture != "src"
        {
            let known = versions
                .entry(package_name(name, architecture))
                .or_default();
            known.push(version.to_owned());
        }
    }
    versions
}

pub(super) fn add_relations(text: &str, relations: &mut BTreeMap<String, Relations>) {
    for line in text.lines() {
        let Some([name, architecture, kind, subject]) = line.splitn(4, ' ').collect_array() else {
            continue;
        };
        let relations = relations
            .entry(package_name(name, architecture))
            .or_default();
        if kind == "provides" {
            relations.provides.insert(subject.to_owned());
        } else {
            relations.needs.extend(names_in(subject));
        }
    }
}

/// A need may be a formula, such as `(a or (b(x86-64) >= 2))`. All its words count as needed.
fn names_in(need: &str) -> impl Iterator<Item = String> {
    need.split(' ').map(|word| {
        let mut word = word.trim_start_matches('(');
        while word.ends_with(')') && word.matches(')').count() > word.matches('(').count() {
            word = &word[..word.len() - 1];
        }
        word.to_owned()
    })
}

/// Reads the lines of a verbose simulation, such as `---> Package tool.noarch 1.1-1 will be an upgrade`.
pub(super) fn parse_moves(text: &str, inventory: &Inventory) -> Vec<Move> {
    let mut moves = BTreeMap::new();
    let mut erased = Vec::new();
    for (name, version, fate) in text.lines().filter_map(parse_fate) {
        let one_move = moves.entry(name.clone()).or_insert_with(|| Move {
            name: name.clone(),
            from: None,
            to: None,
        });
        match fate {
            "will be erased" => erased.push((name, version)),
            "will be upgraded" | "will be obsoleted" => one_move.from = Some(version),
            // dnf prints no line for the version that a downgrade replaces.
            "will be a downgrade" => {
                one_move.from = inventory
                    .get(&name)
                    .map(|installed| installed.version.clone());
                one_move.to = Some(version);
            }
            _ => one_move.to = Some(version),
        }
    }

    // With a new kernel, dnf erases the oldest to make room. That is no removal of the package.
    for (name, version) in erased {
        if let Some(one_move) = moves.get_mut(&name)
            && one_move.is_removal()
        {
            one_move.from = Some(version);
        }
    }
    moves.into_values().collect()
}

fn parse_fate(line: &str) -> Option<(String, String, &str)> {
    let rest = line.strip_prefix("---> Package ")?;
    let [package, version, fate] = rest.splitn(3, ' ').collect_array()?;
    let (name, architecture) = package.rsplit_once('.')?;
    Some((package_name(name, architecture), version.to_owned(), fate))
}

/// The output up to the first line which says that a script for an installed package has failed.
pub(super) fn until_failed_script(output: &str) -> Option<&str> {
    let mut length = 0;
    for line in output.split_inclusive('\n') {
        length += line.len();
        let is_after_install = line.contains("%post(") || line.contains("%posttrans(");
        if is_after_install && line.contains("scriptlet failed") {
            return Some(&output[..length]);
        }
    }
    None
}

/// The packages that call for a reboot, or `None` if the text does not ask for one.
pub(super) fn parse_reboot_hint(text: &str) -> Option<Vec<&str>> {
    let names = text.lines().filter_map(|line| line.strip_prefix("  * "));
    text.contains("Reboot is required").then(|| names.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_simulation_tells_upgrades_from_kernels_and_from_removals() {
        let text = "--> Starting dependency resolution\n\
                    ---> Package kernel.x86_64 4-1 will be installed\n\
                    ---> Package python3.11.x86_64 1:1-1 will be upgraded\n\
                    ---> Package python3.11.x86_64 1:2-1 will be an upgrade\n\
                    ---> Package glibc.i686 2-1 will be installed\n\
                    ---> Package tool.noarch 1-1 will be a downgrade\n\
                    ---> Package old.noarch 1-1 will be obsoleted\n\
                    ---> Package rival.noarch 1-1 will be erased\n\
                    ---> Package kernel.x86_64 1-1 will be erased\n";

        let moves = parse_moves(text, &parse_inventory("tool noarch 2-1"))
            .iter()
            .join(", ");

        let expected = "install glibc.i686 2-1, install kernel 4-1, remove old, \
                        change python3.11 from 1:1-1 to 1:2-1, remove rival, change tool from 2-1 to 1-1";
        assert_eq!(moves, expected);
        assert_eq!(specify("glibc.i686", Some("2-1")), "glibc-2-1.i686");
    }

    #[test]
    fn of_several_kernels_the_one_with_the_highest_version_is_the_newest() {
        let text = "kernel x86_64 5.10-1\nkernel x86_64 5.9-1\ngpg-pubkey (none) 1-1\n";

        let inventory = parse_inventory(text);

        assert_eq!(inventory.keys().join(" "), "kernel");
        assert_eq!(inventory["kernel"].version, "5.10-1");
        assert_eq!(inventory["kernel"].older_versions, ["5.9-1"]);
    }

    #[test]
    fn every_name_in_a_formula_is_needed() {
        let names = Vec::from_iter(names_in("(a or (libc.so.6()(64bit) and b(x86-64)))"));

        assert_eq!(names, ["a", "or", "libc.so.6()(64bit)", "and", "b(x86-64)"]);
    }
}
