//! Finds the field of a NodeConfig that a part of its generated MachineConfig came from. People wrote
//! the NodeConfig, so that is what diagnostics must name.

use mco_crds::diagnostic::{FieldPath, Step};

use super::items::NodeItems;
use crate::ignition::{Config, text};
use crate::item::Item;

/// The field of an entry in one of the lists of a NodeConfig's spec.
pub(crate) fn entry_field(list: &'static str, index: usize, name: &str) -> FieldPath {
    FieldPath::spec().key(list).index(index, Some(name))
}

/// The field of an entry in one of the lists in `hooks`.
pub(crate) fn hook_field(list: &'static str, index: usize, name: &str) -> FieldPath {
    FieldPath::spec()
        .key("hooks")
        .key(list)
        .index(index, Some(name))
}

pub(crate) fn sysctl_field(name: &str) -> FieldPath {
    FieldPath::spec().key("sysctls").key(name.to_owned())
}

/// The items that only the carrier has, each with its field. A unit is among them if it has a state.
pub(crate) fn located_items(items: &NodeItems) -> Vec<(Item, FieldPath)> {
    let mut located = Vec::new();
    let mut add_all = |list, names: Vec<&String>, item_of: &dyn Fn(&String) -> Option<Item>| {
        for (index, name) in names.into_iter().enumerate() {
            let field = entry_field(list, index, name);
            located.extend(item_of(name).map(|item| (item, field)));
        }
    };

    add_all("files", items.files.keys().collect(), &|path| {
        items.blocks_in(path).map(|_| Item::Block(path.clone()))
    });
    add_all("units", items.units.keys().collect(), &|name| {
        items.state_of(name).map(|_| Item::Unit(name.clone()))
    });
    add_all(
        "kernelModules",
        items.kernel_modules.iter().collect(),
        &|name| Some(Item::KernelModule(name.clone())),
    );
    add_all("trustedCAs", items.trusted_cas.keys().collect(), &|name| {
        Some(Item::TrustedCa(name.clone()))
    });
    add_all(
        "registryMirrors",
        items.registry_mirrors.keys().collect(),
        &|name| Some(Item::RegistryMirror(name.clone())),
    );
    add_all("users", items.users.keys().collect(), &|name| {
        Some(Item::Account(name.clone()))
    });
    add_all("checks", items.checks.keys().collect(), &|name| {
        Some(Item::Check(name.clone()))
    });
    add_all("packages", items.packages.keys().collect(), &|name| {
        Some(Item::Package(name.clone()))
    });
    for (list, hooks) in items.hooks.lists() {
        for (index, hook) in hooks.iter().enumerate() {
            let item = Item::Hook(list.to_owned(), hook.name.clone());
            located.push((item, hook_field(list, index, &hook.name)));
        }
    }
    for name in items.sysctls.keys() {
        located.push((Item::Sysctl(name.clone()), sysctl_field(name)));
    }
    located
}

/// Translates a field of a generated MachineConfig, which has this Ignition config and these items.
/// A field outside `spec.config` has the same name in both kinds.
pub(crate) fn in_node_config(field: &FieldPath, config: &Config, items: &NodeItems) -> FieldPath {
    let [_spec, Step::Key(top), below_config @ ..] = field.steps() else {
        return field.clone();
    };
    if top != "config" {
        return field.clone();
    }
    let [_section, Step::Key(list), Step::Index(index), rest @ ..] = below_config else {
        return FieldPath::spec();
    };
    let entry = match list.as_ref() {
        "units" => unit_field(config, *index),
        _ => file_field(config, items, list, *index),
    };
    match entry {
        Some(entry) => append_steps(entry, rest, list == "units"),
        None => FieldPath::spec(),
    }
}

/// The two kinds list their units in the same order.
fn unit_field(config: &Config, index: usize) -> Option<FieldPath> {
    let unit = config.systemd.units.iter().nth(index)?;
    Some(entry_field("units", index, text(&unit.name)))
}

/// Ignition has three lists where a NodeConfig has one, so an entry is found by its path.
fn file_field(config: &Config, items: &NodeItems, list: &str, index: usize) -> Option<FieldPath> {
    let storage = &config.storage;
    let path = match list {
        "files" => &storage.files.iter().nth(index)?.common.path,
        "directories" => &storage.directories.iter().nth(index)?.common.path,
        _ => &storage.links.iter().nth(index)?.common.path,
    };
    let index = items.files.get_index_of(text(path))?;
    Some(entry_field("files", index, text(path)))
}

/// Appends the steps under their names in a NodeConfig, up to the first that it has no name for.
fn append_steps(mut field: FieldPath, steps: &[Step], is_unit: bool) -> FieldPath {
    for step in steps {
        field = match step {
            Step::Index(index) => field.index(*index, None),
            Step::Key(key) => match key.as_ref() {
                "user" => return field.key("owner"),
                "group" => return field.key("group"),
                "target" => field.key("link"),
                "mask" => field.key("masked"),
                "contents" if is_unit => field.key("text"),
                "path" | "mode" | "name" | "enabled" | "dropins" => field.key(key.clone()),
                _ => return field,
            },
        };
    }
    field
}
