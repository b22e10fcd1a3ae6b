//! Translates Ignition 2.x to 3.x in place. Dropped list items become nulls, so the others keep their indexes.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use crate::FieldPath;
use crate::report::Report;
use crate::tree::{ENTRY_LISTS, list, subject, text};
use mco_crds::diagnostic::quoted;

type Object = Map<String, Value>;

const USE_V3: &str = "rewrite this config in Ignition 3.5.0";

pub(super) fn translate(config: &mut Object, minor: u8, path: &FieldPath, report: &mut Report) {
    if let Some(Value::Object(references)) = config
        .get_mut("ignition")
        .and_then(|ignition| ignition.get_mut("config"))
        && let Some(appended) = references.remove("append")
    {
        references.insert("merge".into(), appended);
    }
    for list in ENTRY_LISTS {
        each(config, "storage", list, path, |entry, path| {
            entry_to_v3(entry, path, report);
            if minor < 2 && list != "links" && !entry.contains_key("mode") {
                report.warn(
                    path,
                    "with no mode, Ignition 2.0 and 2.1 give it mode 0000",
                    "write mode: 0644 or another",
                );
                entry.insert("mode".into(), 0.into());
            }
        });
    }
    each(config, "storage", "files", path, |file, _| file_to_v3(file));
    each(config, "storage", "disks", path, |disk, path| {
        disk_to_v3(disk, path, report)
    });
    each(config, "storage", "raid", path, |raid, _| {
        drop_defaults(raid, &[])
    });
    each(
        config,
        "storage",
        "filesystems",
        path,
        |filesystem, path| {
            if filesystem.get("name").is_none_or(|name| name != "root") {
                report.error(
                    path,
                    "only the filesystem named root carries over from Ignition 2.x",
                    USE_V3,
                );
            }
        },
    );
    each(config, "systemd", "units", path, |unit, _| unit_to_v3(unit));
    each(config, "passwd", "groups", path, |group, _| {
        drop_defaults(group, &[])
    });
    each(config, "passwd", "users", path, |user, path| {
        user_to_v3(user, path, report)
    });

    if let Some(Value::Object(storage)) = config.get_mut("storage") {
        storage.remove("filesystems");
    }
    keep_last(items(config, "storage", "files"), "path", None);
    keep_last(items(config, "systemd", "units"), "name", Some("dropins"));
    keep_last(
        items(config, "passwd", "users"),
        "name",
        Some("sshAuthorizedKeys"),
    );
}

fn items<'a>(config: &'a mut Object, section: &str, list: &str) -> &'a mut [Value] {
    let items = config
        .get_mut(section)
        .and_then(|section| section.get_mut(list)?.as_array_mut());
    items.map_or(&mut [], Vec::as_mut_slice)
}

fn each(
    config: &mut Object,
    section: &'static str,
    list: &'static str,
    path: &FieldPath,
    mut change: impl FnMut(&mut Object, &FieldPath),
) {
    let path = path.key(section).key(list);
    for (index, item) in items(config, section, list).iter_mut().enumerate() {
        let path = path.index(index, subject(item));
        if let Value::Object(object) = item {
            change(object, &path);
        }
    }
}

/// In 2.x `false` and `""` mean "not set", so they must not override an earlier config.
fn drop_defaults(object: &mut Object, except: &[&str]) {
    object.retain(|key, value| except.contains(&key.as_str()) || *value != false && *value != "");
    for value in object.values_mut() {
        match value {
            Value::Object(inner) => drop_defaults(inner, &[]),
            Value::Array(items) => items
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(|o| drop_defaults(o, &[])),
            _ => {}
        }
    }
}

fn entry_to_v3(entry: &mut Object, path: &FieldPath, report: &mut Report) {
    drop_defaults(entry, &["overwrite"]);
    match entry.remove("filesystem") {
        Some(name) if name == "root" => {}
        Some(name) => {
            let problem = format!("filesystem {} is not known on a node", quoted(text(&name)));
            report.error(
                &path.key("filesystem"),
                problem,
                "write root, and give the full path",
            );
        }
        None => report.error(
            path,
            "Ignition 2.x needs a filesystem for each entry",
            "add filesystem: root",
        ),
    }
    // 2.x accepts paths that are not in their shortest form.
    if let Some(Value::String(path)) = entry.get_mut("path")
        && path.starts_with('/')
    {
        *path = crate::check::shortest_path(path);
    }
}

fn file_to_v3(file: &mut Object) {
    let mut contents = file.remove("contents").unwrap_or_else(|| json!({}));
    // A 2.x file is always written whole: no source means an empty file, not an inherited one.
    if contents.get("source").is_none() {
        contents["source"] = "".into();
    }
    if file.remove("append").is_some() {
        file.insert("append".into(), json!([contents]));
    } else {
        file.insert("contents".into(), contents);
        file.entry("overwrite").or_insert(true.into());
    }
}

fn disk_to_v3(disk: &mut Object, path: &FieldPath, report: &mut Report) {
    drop_defaults(disk, &[]);
    let partitions = disk
        .get_mut("partitions")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten();
    for (index, partition) in partitions.enumerate() {
        for key in ["size", "start"] {
            if partition
                .as_object_mut()
                .and_then(|fields| fields.remove(key))
                .is_some_and(|sectors| sectors != 0)
            {
                let path = path.key("partitions").index(index, None).key(key);
                report.error(
                    &path,
                    "sectors do not translate to Ignition 3.x",
                    format!("{USE_V3}, with {key}MiB"),
                );
            }
        }
    }
}

fn unit_to_v3(unit: &mut Object) {
    drop_defaults(unit, &["enabled"]);
    if let Some(enable) = unit.remove("enable") {
        unit.entry("enabled").or_insert(enable);
    }
}

fn user_to_v3(user: &mut Object, path: &FieldPath, report: &mut Report) {
    drop_defaults(user, &["passwordHash"]);
    if user.remove("create").is_some() {
        report.error(
            &path.key("create"),
            "create has no meaning in Ignition 3.x",
            "move its keys up to the user",
        );
    }
    if user.get("name").is_none_or(|name| name != "core") {
        report.error(
            &path.key("name"),
            "Ignition 2.x configs may only set the user core",
            USE_V3,
        );
    }
}

/// Of items with one `key` the last stays, and gains what only the others have in their list `pooled`.
fn keep_last(items: &mut [Value], key: &str, pooled: Option<&str>) {
    let mut survivors = HashMap::new();
    for index in (0..items.len()).rev() {
        let Some(name) = items[index][key].as_str().map(str::to_owned) else {
            continue;
        };
        let survivor = *survivors.entry(name).or_insert(index);
        if survivor != index {
            let mut dropped = items[index].take();
            if let Some(pooled) = pooled
                && let Some(Value::Array(more)) = dropped.get_mut(pooled)
            {
                match &mut items[survivor][pooled] {
                    Value::Array(own) => own.append(more),
                    absent => *absent = std::mem::take(more).into(),
                }
            }
        }
    }
    for gathered in items.iter_mut().filter_map(|item| item.get_mut(pooled?)) {
        let mut seen = HashSet::new();
        let first =
            |item: &&Value| seen.insert(item.as_str().unwrap_or(text(&item["name"])).to_owned());
        *gathered = list(gathered).filter(first).cloned().collect();
    }
}
