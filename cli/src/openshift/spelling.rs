//! Finds the changes that only OpenShift sees.
//!
//! We compare what two configs mean. OpenShift compares how they are written, so it also acts on a
//! file whose contents are merely encoded another way.

use std::collections::BTreeMap;

use mco_render::{Item, Rendered, split_arguments};
use serde_json::{Value, json};

use super::release::Behavior;
use super::version::Version;

/// How a rendered config is written.
#[derive(Clone)]
pub(crate) struct Spelling {
    /// The JSON of each file, unit and user.
    entries: BTreeMap<Item, Value>,
    /// The names of the units in their order, if the release minds that.
    unit_order: Vec<String>,
    kernel_arguments: Vec<String>,
    extensions: Vec<String>,
    directories: Value,
    links: Value,
}

impl Spelling {
    /// `source_specs` are the specs that `rendered` was merged from, in merge order.
    pub(crate) fn new(rendered: &Rendered, source_specs: &[&Value], version: Version) -> Self {
        let config = rendered.spec.config.as_ref().unwrap_or(&Value::Null);
        let mut spelling = Self {
            entries: BTreeMap::new(),
            unit_order: Vec::new(),
            kernel_arguments: rendered.spec.kernel_arguments.clone(),
            extensions: rendered.spec.extensions.clone(),
            directories: config["storage"]["directories"].clone(),
            links: config["storage"]["links"].clone(),
        };

        for file in items(&config["storage"]["files"]) {
            spelling
                .entries
                .insert(Item::Path(text(&file["path"])), file.clone());
        }
        for user in items(&config["passwd"]["users"]) {
            spelling
                .entries
                .insert(Item::User(text(&user["name"])), user.clone());
        }
        for unit in items(&config["systemd"]["units"]) {
            let name = text(&unit["name"]);
            if version.has(Behavior::RebootsForOrderOfUnits) {
                spelling.unit_order.push(name.clone());
            }
            spelling.entries.insert(Item::Unit(name), unit.clone());
        }

        for spec in source_specs {
            for file in items(&spec["config"]["storage"]["files"]) {
                spelling.keep_written_defaults(file, version);
            }
        }
        spelling
    }

    /// Our renderer, like the newest OpenShift, makes no difference between these defaults and an
    /// absent field. Older releases do.
    fn keep_written_defaults(&mut self, file: &Value, version: Version) {
        let Some(entry) = self.entries.get_mut(&Item::Path(text(&file["path"]))) else {
            return;
        };
        if !version.has(Behavior::DropsEmptyCompression) && file["contents"]["compression"] == "" {
            entry["hasEmptyCompression"] = json!(true);
        }
        if !version.has(Behavior::DefaultsOverwriteToTrue) && file["overwrite"] == true {
            entry["hasOverwrite"] = json!(true);
        }
    }

    /// The items that both configs have, and that are written differently. `changed` are the items
    /// whose meaning differs, which need not be found again.
    pub(crate) fn respelled_since(&self, old: &Self, changed: &[&Item]) -> Vec<Item> {
        let mut respelled = Vec::new();
        for (item, entry) in &self.entries {
            let is_written_differently = old.entries.get(item).is_some_and(|old| old != entry);
            if is_written_differently && !changed.iter().any(|changed| is_part_of(changed, item)) {
                respelled.push(item.clone());
            }
        }

        if let Some(unit) = first_moved_unit(&old.unit_order, &self.unit_order) {
            respelled.push(Item::Unit(unit.clone()));
        }
        if !changed
            .iter()
            .any(|item| matches!(item, Item::KernelArgument(_)))
            && let Some(arguments) = first_difference(&old.kernel_arguments, &self.kernel_arguments)
        {
            let first = split_arguments(arguments).next().unwrap_or_default();
            respelled.push(Item::KernelArgument(first.to_owned()));
        }
        if !changed
            .iter()
            .any(|item| matches!(item, Item::Extension(_)))
            && let Some(extension) = first_difference(&old.extensions, &self.extensions)
        {
            respelled.push(Item::Extension(extension.clone()));
        }
        respelled
    }

    /// The path of a directory or a link that differs. OpenShift refuses any such change, except
    /// that all links may go at once.
    pub(crate) fn changed_directory_or_link(&self, old: &Self) -> Option<String> {
        let mut entry = first_difference(items(&old.directories), items(&self.directories));
        if entry.is_none() && !self.links.is_null() {
            entry = first_difference(items(&old.links), items(&self.links));
        }
        Some(text(&entry?["path"]))
    }

    /// A text that differs between any two configs that OpenShift tells apart.
    pub(crate) fn fingerprint(&self) -> String {
        let entries: Vec<_> = self.entries.values().collect();
        json!([
            entries,
            self.unit_order,
            self.kernel_arguments,
            self.extensions
        ])
        .to_string()
    }
}

/// Whether a change to `part` shows in the JSON of `whole`.
fn is_part_of(part: &Item, whole: &Item) -> bool {
    match (part, whole) {
        (Item::Dropin(owner, _), Item::Unit(name)) | (Item::SshKey(owner, _), Item::User(name)) => {
            owner == name
        }
        _ => part == whole,
    }
}

/// A unit that comes or goes does not move the others.
fn first_moved_unit<'a>(old: &'a [String], new: &'a [String]) -> Option<&'a String> {
    let old_order = old.iter().filter(|unit| new.contains(unit));
    let new_order = new.iter().filter(|unit| old.contains(unit));
    let (_, moved) = old_order.zip(new_order).find(|(old, new)| old != new)?;
    Some(moved)
}

/// An item that only one of two lists has, or else the first that stands at another place.
fn first_difference<'a, T: PartialEq>(old: &'a [T], new: &'a [T]) -> Option<&'a T> {
    let added = new.iter().find(|item| !old.contains(item));
    let removed = old.iter().find(|item| !new.contains(item));
    if let Some(item) = added.or(removed) {
        return Some(item);
    }
    let index = (0..old.len().max(new.len())).find(|&index| old.get(index) != new.get(index))?;
    new.get(index).or(old.get(index))
}

fn items(list: &Value) -> &[Value] {
    match list {
        Value::Array(items) => items,
        _ => &[],
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
