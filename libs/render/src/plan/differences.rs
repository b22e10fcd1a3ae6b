//! Finds the items that differ between two configs.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use crate::host::{HostConfig, Unit, User};
use crate::item::Item;
use crate::node_config::{Hook, NodeItems, UnitPart};

/// What happens to an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ChangeKind {
    /// Only the new config has the item.
    Added,
    /// Both configs have the item, and it differs.
    Changed,
    /// Only the old config has the item.
    Removed,
}

pub(super) struct Difference {
    pub(super) item: Item,
    pub(super) kind: ChangeKind,
}

pub(super) fn differences(old: &HostConfig, new: &HostConfig) -> Vec<Difference> {
    // Every field is named here, so that the compiler points out a new one that is not compared.
    let HostConfig {
        entries,
        units,
        users,
        kernel_arguments,
        kernel_type,
        extensions,
        fips,
        os_image,
        extensions_image,
        first_boot,
        node_items,
        filled_paths: _,
        faults: _,
    } = new;
    let mut found = Differences::default();

    for path in all_keys(&old.entries, entries) {
        let [old_path, new_path] = [old, new].map(|config| {
            let entry = config.entries.get(path)?;
            Some((entry, config.node_items.whole_file(path)))
        });
        found.compare(Item::Path(path.clone()), old_path, new_path);
    }
    for name in all_keys(&old.units, units) {
        found.compare_unit(name, old, new);
    }
    for name in all_keys(&old.users, users) {
        found.compare_user(name, old.users.get(name), users.get(name));
    }

    found.compare_node_items(&old.node_items, node_items);
    found.compare_kernel_arguments(&old.kernel_arguments, kernel_arguments);
    if old.kernel_type != *kernel_type {
        found.add(Item::KernelType, ChangeKind::Changed);
    }
    for name in old.extensions.union(extensions) {
        let item = Item::Extension(name.clone());
        found.compare(item, old.extensions.get(name), extensions.get(name));
    }
    if old.fips != *fips {
        found.add(Item::Fips, ChangeKind::Changed);
    }
    found.compare_image(Item::OsImage, &old.os_image, os_image);
    found.compare_image(
        Item::ExtensionsImage,
        &old.extensions_image,
        extensions_image,
    );

    for section in all_keys(&old.first_boot, first_boot) {
        let item = Item::FirstBoot(section.to_string());
        found.compare(item, old.first_boot.get(section), first_boot.get(section));
    }
    found.0
}

/// The keys that either map has, in order.
fn all_keys<'a, K: Ord, V>(old: &'a BTreeMap<K, V>, new: &'a BTreeMap<K, V>) -> BTreeSet<&'a K> {
    old.keys().chain(new.keys()).collect()
}

/// The differences found so far. In the methods, `None` stands for an item that a config lacks.
#[derive(Default)]
struct Differences(Vec<Difference>);

impl Differences {
    fn add(&mut self, item: Item, kind: ChangeKind) {
        self.0.push(Difference { item, kind });
    }

    fn compare<T: PartialEq>(&mut self, item: Item, old: Option<T>, new: Option<T>) {
        match (old, new) {
            (None, Some(_)) => self.add(item, ChangeKind::Added),
            (Some(_), None) => self.add(item, ChangeKind::Removed),
            (Some(old), Some(new)) if old != new => self.add(item, ChangeKind::Changed),
            _ => {}
        }
    }

    /// The unit and each of its drop-ins are separate items. A unit that comes or goes only to hold
    /// drop-ins is no change of its own.
    fn compare_unit(&mut self, name: &str, old: &HostConfig, new: &HostConfig) {
        let [old_unit, new_unit] = [old, new].map(|config| config.units.get(name));
        let [old_extras, new_extras] = [old, new].map(|config| config.node_items.unit_extras(name));
        let item = Item::Unit(name.into());
        match (old_unit, new_unit) {
            (Some(_), Some(_)) if old_extras != new_extras => self.add(item, ChangeKind::Changed),
            (Some(old), Some(new)) if old.equals_apart_from_dropins(new) => {}
            (Some(unit), None) | (None, Some(unit))
                if unit.only_holds_dropins() && old_extras == new_extras => {}
            _ => self.compare(item, old_unit, new_unit),
        }

        let absent = Unit::default();
        let old_dropins = &old_unit.unwrap_or(&absent).dropins;
        let new_dropins = &new_unit.unwrap_or(&absent).dropins;
        for dropin in all_keys(old_dropins, new_dropins) {
            let part = UnitPart::Dropin(dropin.clone());
            let [old_dropin, new_dropin] = [old, new].map(|config| {
                let text = config.units.get(name)?.dropins.get(dropin)?;
                Some((text, config.node_items.unit_part(name, &part)))
            });
            self.compare(
                Item::Dropin(name.into(), dropin.clone()),
                old_dropin,
                new_dropin,
            );
        }
    }

    fn compare_node_items(&mut self, old: &NodeItems, new: &NodeItems) {
        // Every field is named here, so that the compiler points out a new one that is not compared.
        let NodeItems {
            files,
            units: _,
            sysctls,
            kernel_modules,
            trusted_cas,
            registry_mirrors,
            users,
            checks,
            packages,
            hooks,
        } = new;

        for path in BTreeSet::from_iter(old.files.keys().chain(files.keys())) {
            self.compare(
                Item::Block(path.clone()),
                old.blocks_in(path),
                new.blocks_in(path),
            );
        }
        for name in BTreeSet::from_iter(old.kernel_modules.union(kernel_modules)) {
            let item = Item::KernelModule(name.clone());
            self.compare(item, old.kernel_modules.get(name), kernel_modules.get(name));
        }
        self.compare_each(Item::Sysctl, &old.sysctls, sysctls);
        self.compare_each(Item::TrustedCa, &old.trusted_cas, trusted_cas);
        self.compare_each(
            Item::RegistryMirror,
            &old.registry_mirrors,
            registry_mirrors,
        );
        self.compare_each(Item::Account, &old.users, users);
        self.compare_each(Item::Check, &old.checks, checks);
        self.compare_each(Item::Package, &old.packages, packages);
        for (list, new_hooks) in hooks.lists() {
            self.compare_hooks(list, old.hooks.list(list), new_hooks);
        }
    }

    /// Hooks run in order, so one that only moves has changed.
    fn compare_hooks(&mut self, list: &str, old: &[Hook], new: &[Hook]) {
        let old_names: Vec<String> = old.iter().map(|hook| hook.name.clone()).collect();
        let new_names: Vec<String> = new.iter().map(|hook| hook.name.clone()).collect();
        let moved = moved_entries(&old_names, &new_names);

        for name in BTreeSet::from_iter(old_names.iter().chain(&new_names)) {
            let item = Item::Hook(list.to_owned(), name.clone());
            if moved.contains(name) {
                self.add(item, ChangeKind::Changed);
            } else {
                let old_hook = old.iter().find(|hook| hook.name == *name);
                let new_hook = new.iter().find(|hook| hook.name == *name);
                self.compare(item, old_hook, new_hook);
            }
        }
    }

    fn compare_each<T: PartialEq>(
        &mut self,
        item_of: fn(String) -> Item,
        old: &IndexMap<String, T>,
        new: &IndexMap<String, T>,
    ) {
        for name in BTreeSet::from_iter(old.keys().chain(new.keys())) {
            self.compare(item_of(name.clone()), old.get(name), new.get(name));
        }
    }

    /// The user and each SSH key are separate items. A user that comes or goes only to hold keys is
    /// no change of its own.
    fn compare_user(&mut self, name: &str, old: Option<&User>, new: Option<&User>) {
        match (old, new) {
            (Some(old), Some(new)) if old.equals_apart_from_ssh_keys(new) => {}
            (Some(user), None) | (None, Some(user)) if user.only_holds_ssh_keys() => {}
            _ => self.compare(Item::User(name.into()), old, new),
        }

        let absent = User::default();
        let old_keys = &old.unwrap_or(&absent).ssh_keys;
        let new_keys = &new.unwrap_or(&absent).ssh_keys;
        for key in old_keys.union(new_keys) {
            let item = Item::SshKey(name.into(), key.clone());
            self.compare(item, old_keys.get(key), new_keys.get(key));
        }
    }

    /// Order and repeats matter to the kernel, so an argument that only moves, or that is repeated
    /// more or less often, has changed.
    fn compare_kernel_arguments(&mut self, old: &[String], new: &[String]) {
        let old_set: BTreeSet<&String> = old.iter().collect();
        let new_set: BTreeSet<&String> = new.iter().collect();
        let moved = moved_entries(old, new);

        for &argument in old_set.union(&new_set) {
            let item = Item::KernelArgument(argument.clone());
            if moved.contains(argument) {
                self.add(item, ChangeKind::Changed);
            } else {
                self.compare(item, old_set.get(argument), new_set.get(argument));
            }
        }
    }

    /// An empty name means that the config has no such image.
    fn compare_image(&mut self, item: Item, old: &str, new: &str) {
        match (old, new) {
            _ if old == new => {}
            ("", _) => self.add(item, ChangeKind::Added),
            (_, "") => self.add(item, ChangeKind::Removed),
            _ => self.add(item, ChangeKind::Changed),
        }
    }
}

/// The entries that `other` has too.
fn only_those_in<'a>(other: &[String], entries: &'a [String]) -> Vec<&'a String> {
    let other: BTreeSet<&String> = other.iter().collect();
    let kept = entries.iter().filter(|entry| other.contains(entry));
    kept.collect()
}

/// The entries that stand, in either list, at a position where the two lists differ.
fn moved_entries<'a>(old: &'a [String], new: &'a [String]) -> BTreeSet<&'a String> {
    // Entries that are added or removed are left out here, or they would seem to move all the
    // entries that follow them.
    let (old, new) = (only_those_in(new, old), only_those_in(old, new));

    let mut moved = BTreeSet::new();
    for position in 0..old.len().max(new.len()) {
        if old.get(position) == new.get(position) {
            continue;
        }
        for entries in [&old, &new] {
            if let Some(&entry) = entries.get(position) {
                moved.insert(entry);
            }
        }
    }
    moved
}
