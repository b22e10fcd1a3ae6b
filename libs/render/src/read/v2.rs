//! Translates Ignition 2.x to 3.x in place. The config already conforms to the 2.x schema.
//!
//! A list item that is dropped becomes a null, so that the other items keep their indexes.

use std::collections::{HashMap, HashSet};

use mco_crds::diagnostic::{FieldPath, quoted};
use serde_json::{Value, json};

use super::raw::{Object, display_name};
use crate::ignition::section_location;
use crate::paths::shortest_path;
use crate::report::Report;

const REWRITE_IN_V3: &str = "rewrite this config in Ignition 3.5.0";

/// `minor` is the minor version that the config is written in.
pub(super) fn translate(config: &mut Object, minor: u8, report: &mut Report) {
    translate_config_references(config);
    translate_entries(config, minor, report);
    translate_devices(config, report);

    for unit in list_items(config, "systemd", "units") {
        translate_unit(unit.fields);
    }
    for group in list_items(config, "passwd", "groups") {
        drop_false_and_empty(group.fields, &[]);
    }
    for user in list_items(config, "passwd", "users") {
        translate_user(user, report);
    }

    // Ignition 2.x allows duplicates, and 3.x does not.
    keep_last_duplicate(list(config, "storage", "files"), "path", None);
    keep_last_duplicate(list(config, "systemd", "units"), "name", Some("dropins"));
    let users = list(config, "passwd", "users");
    keep_last_duplicate(users, "name", Some("sshAuthorizedKeys"));
}

/// A mapping in one of the config's lists.
struct Item<'a> {
    fields: &'a mut Object,
    location: FieldPath,
}

impl Item<'_> {
    fn is_named(&self, expected: &str) -> bool {
        self.fields.get("name").and_then(Value::as_str) == Some(expected)
    }
}

/// The list `section.name`, which is empty if the config does not have it.
fn list<'a>(config: &'a mut Object, section: &str, name: &str) -> &'a mut [Value] {
    if let Some(section) = config.get_mut(section)
        && let Some(Value::Array(items)) = section.get_mut(name)
    {
        return items;
    }
    &mut []
}

fn list_items<'a>(
    config: &'a mut Object,
    section: &'static str,
    name: &'static str,
) -> Vec<Item<'a>> {
    let list_location = section_location(section).key(name);
    let mut items = Vec::new();
    for (index, value) in list(config, section, name).iter_mut().enumerate() {
        let location = list_location.index(index, display_name(value));
        if let Value::Object(fields) = value {
            items.push(Item { fields, location });
        }
    }
    items
}

/// Removes `false` and `""` at any depth, except from the fields of `object` named in `except`.
///
/// In 2.x those values mean "not set", so they must not override an earlier config. The exceptions
/// are the few fields for which 2.x does tell them from an absent value. The number 0 always stays.
fn drop_false_and_empty(object: &mut Object, except: &[&str]) {
    object.retain(|key, value| except.contains(&key.as_str()) || !is_false_or_empty(value));

    for value in object.values_mut() {
        match value {
            Value::Object(inner) => drop_false_and_empty(inner, &[]),
            Value::Array(items) => {
                for inner in items.iter_mut().filter_map(Value::as_object_mut) {
                    drop_false_and_empty(inner, &[]);
                }
            }
            _ => {}
        }
    }
}

fn is_false_or_empty(value: &Value) -> bool {
    *value == false || *value == ""
}

fn translate_config_references(config: &mut Object) {
    if let Some(metadata) = config.get_mut("ignition")
        && let Some(Value::Object(references)) = metadata.get_mut("config")
        && let Some(appended) = references.remove("append")
    {
        references.insert("merge".into(), appended);
    }
}

fn translate_entries(config: &mut Object, minor: u8, report: &mut Report) {
    for mut file in list_items(config, "storage", "files") {
        translate_entry(&mut file, report);
        translate_absent_mode(&mut file, minor, report);
        translate_file_contents(file.fields);
    }
    for mut directory in list_items(config, "storage", "directories") {
        translate_entry(&mut directory, report);
        translate_absent_mode(&mut directory, minor, report);
    }
    for mut link in list_items(config, "storage", "links") {
        translate_entry(&mut link, report);
    }
}

/// Translates the fields that files, directories and links have in common.
fn translate_entry(entry: &mut Item, report: &mut Report) {
    drop_false_and_empty(entry.fields, &["overwrite"]);

    let filesystem = entry.fields.remove("filesystem");
    match filesystem.as_ref().and_then(Value::as_str) {
        Some("root") => {}
        Some(name) => report.error(
            &entry.location.key("filesystem"),
            format!("filesystem {} is not known on a node", quoted(name)),
            "write root, and give the full path",
        ),
        None => report.error(
            &entry.location,
            "Ignition 2.x needs a filesystem for each entry",
            "add filesystem: root",
        ),
    }

    // Ignition 2.x accepts paths that are not in their shortest form, and 3.x does not.
    if let Some(Value::String(path)) = entry.fields.get_mut("path")
        && path.starts_with('/')
    {
        *path = shortest_path(path);
    }
}

fn translate_absent_mode(entry: &mut Item, minor: u8, report: &mut Report) {
    if minor < 2 && !entry.fields.contains_key("mode") {
        report.warn(
            &entry.location,
            "with no mode, Ignition 2.0 and 2.1 give it mode 0000",
            "write mode: 0644 or another",
        );
        entry.fields.insert("mode".into(), 0.into());
    }
}

fn translate_file_contents(file: &mut Object) {
    let mut contents = file.remove("contents").unwrap_or(json!({}));
    // A 2.x file is always written whole, so no source means an empty file, not an inherited one.
    if contents.get("source").is_none() {
        contents["source"] = "".into();
    }

    // `append: false` has been dropped already, so an `append` that is left is true.
    if file.remove("append").is_some() {
        file.insert("append".into(), json!([contents]));
    } else {
        file.insert("contents".into(), contents);
        file.entry("overwrite").or_insert(true.into());
    }
}

/// Translates disks and RAID arrays, and removes the filesystems.
fn translate_devices(config: &mut Object, report: &mut Report) {
    for disk in list_items(config, "storage", "disks") {
        translate_disk(disk, report);
    }
    for raid in list_items(config, "storage", "raid") {
        drop_false_and_empty(raid.fields, &[]);
    }

    for filesystem in list_items(config, "storage", "filesystems") {
        if !filesystem.is_named("root") {
            report.error(
                &filesystem.location,
                "only the filesystem named root carries over from Ignition 2.x",
                REWRITE_IN_V3,
            );
        }
    }
    if let Some(Value::Object(storage)) = config.get_mut("storage") {
        storage.remove("filesystems");
    }
}

fn translate_disk(disk: Item, report: &mut Report) {
    drop_false_and_empty(disk.fields, &[]);
    let Some(Value::Array(partitions)) = disk.fields.get_mut("partitions") else {
        return;
    };

    for (index, partition) in partitions.iter_mut().enumerate() {
        let Value::Object(partition) = partition else {
            continue;
        };
        for key in ["size", "start"] {
            if let Some(sectors) = partition.remove(key)
                && sectors != 0
            {
                report.error(
                    &disk.location.key("partitions").index(index, None).key(key),
                    "sectors do not translate to Ignition 3.x",
                    format!("{REWRITE_IN_V3}, with {key}MiB"),
                );
            }
        }
    }
}

fn translate_unit(unit: &mut Object) {
    drop_false_and_empty(unit, &["enabled"]);
    if let Some(enable) = unit.remove("enable") {
        unit.entry("enabled").or_insert(enable);
    }
}

fn translate_user(user: Item, report: &mut Report) {
    drop_false_and_empty(user.fields, &["passwordHash"]);

    if user.fields.remove("create").is_some() {
        report.error(
            &user.location.key("create"),
            "create has no meaning in Ignition 3.x",
            "move its keys up to the user",
        );
    }
    if !user.is_named("core") {
        report.error(
            &user.location.key("name"),
            "Ignition 2.x configs may only set the user core",
            REWRITE_IN_V3,
        );
    }
}

/// Of the items that have the same value at `key`, keeps only the last.
///
/// `combined_list` names a list within the items, such as a unit's `dropins`, that is not lost with
/// the earlier items. Their lists are added to that of the last item, without repeats.
fn keep_last_duplicate(items: &mut [Value], key: &str, combined_list: Option<&str>) {
    let mut last_indexes = HashMap::new();
    for index in (0..items.len()).rev() {
        let Some(name) = items[index][key].as_str() else {
            continue;
        };
        let last_index = *last_indexes.entry(name.to_owned()).or_insert(index);
        if last_index == index {
            continue;
        }

        let duplicate = items[index].take();
        if let Some(list_name) = combined_list {
            append_list(&mut items[last_index], duplicate, list_name);
        }
    }

    if let Some(list_name) = combined_list {
        for item in items {
            if let Some(Value::Array(combined)) = item.get_mut(list_name) {
                remove_repeats(combined);
            }
        }
    }
}

/// Moves the list `list_name` of `duplicate` to the end of the same list of `kept`.
fn append_list(kept: &mut Value, mut duplicate: Value, list_name: &str) {
    let Some(Value::Array(additions)) = duplicate.get_mut(list_name) else {
        return;
    };
    match &mut kept[list_name] {
        Value::Array(existing) => existing.append(additions),
        absent => *absent = Value::Array(std::mem::take(additions)),
    }
}

/// Keeps the first of equal SSH keys, or of drop-ins with the same name.
fn remove_repeats(items: &mut Vec<Value>) {
    let mut seen = HashSet::new();
    items.retain(|item| match item {
        Value::Null => false,
        Value::String(ssh_key) => seen.insert(ssh_key.clone()),
        dropin => seen.insert(dropin["name"].as_str().unwrap_or_default().to_owned()),
    });
}
