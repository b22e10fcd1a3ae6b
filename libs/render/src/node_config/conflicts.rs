//! Finds what a NodeConfig sets and another config of the pool sets too.
//!
//! Among MachineConfigs the later name wins. With a NodeConfig nothing does, and both configs get an
//! error that names the other.

use std::collections::BTreeMap;

use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity, abridged};
use serde::Serialize;
use serde_json::{Value, json};

use super::carrier::CARRIER_PATH;
use super::items::{NodeItems, UnitPart};
use super::locate::located_items;
use super::on_host::sysctl_path;
use crate::ignition::{Entry, text};
use crate::item::Item;
use crate::kernel_arguments::{key_of, may_repeat, split_arguments};
use crate::source::Source;

/// One thing that one source sets.
struct Setting<'a> {
    source: &'a Source,
    field: FieldPath,
    value: Setter,
}

/// How a source sets a thing.
#[derive(PartialEq)]
enum Setter {
    /// Any other source may set the thing to the same value.
    Value(Value),
    /// A NodeConfig writes a whole path. Only another NodeConfig may do so too, and only alike.
    NodeConfigPath(Value),
    MachineConfigPath,
    /// A NodeConfig has a block in the file, and others may have theirs.
    Block,
}

/// The settings of all sources, by what messages call the thing that is set.
#[derive(Default)]
struct Settings<'a>(BTreeMap<String, Vec<Setting<'a>>>);

pub(crate) fn find_conflicts(sources: &[&Source]) -> Vec<Diagnostic> {
    if sources.iter().all(|source| source.node_config().is_none()) {
        return Vec::new();
    }
    let mut settings = Settings::default();
    for source in sources {
        settings.add_paths(source);
        settings.add_units(source);
        if let Some(carrier) = source.carrier() {
            settings.add_kernel_arguments(source);
            settings.add_items(source, &carrier.items);
        }
    }

    let mut errors = Vec::new();
    for (thing, settings) in &settings.0 {
        for setting in settings {
            if let Some(other) = settings.iter().find(|other| is_conflict(setting, other)) {
                errors.push(describe(thing, setting, other));
            }
        }
    }
    errors
}

fn is_conflict(one: &Setting, other: &Setting) -> bool {
    let has_node_config = one.source.carrier().is_some() || other.source.carrier().is_some();
    has_node_config && one.source.name() != other.source.name() && one.value != other.value
}

fn describe(thing: &str, setting: &Setting, other: &Setting) -> Diagnostic {
    let other_name = other.source.describe();
    let (problem, remedy) = match (&setting.value, &other.value) {
        (Setter::Block, _) => (
            format!("{other_name} writes all of {thing}, which would replace this block"),
            "put the lines into that file, or make it a block too",
        ),
        (_, Setter::Block) => (
            format!("{other_name} has a block in {thing}, which this would replace"),
            "put its lines into this file, or make this a block too",
        ),
        (Setter::MachineConfigPath, _) | (_, Setter::MachineConfigPath) => (
            format!("{other_name} sets {thing} too"),
            "keep it in one of the two",
        ),
        _ => (
            format!("{other_name} sets {thing} differently"),
            "keep it in one of the two, or make them agree",
        ),
    };
    let mut error = Diagnostic::of_pool(Severity::Error, problem, remedy);
    error.config = Some(setting.source.name().to_owned());
    error.node_config = setting.source.node_config().map(str::to_owned);
    error.field = setting.source.locate(&setting.field);
    error
}

impl<'a> Settings<'a> {
    fn add(&mut self, thing: impl ToString, source: &'a Source, field: &FieldPath, value: Setter) {
        let settings = self.0.entry(thing.to_string()).or_default();
        settings.push(Setting {
            source,
            field: field.clone(),
            value,
        });
    }

    fn add_paths(&mut self, source: &'a Source) {
        for entry in source.spec().config.storage.located_entries() {
            let path = entry.path();
            if path == CARRIER_PATH {
                continue;
            }
            let value = match source.carrier() {
                Some(carrier) => {
                    let item = carrier.items.files.get(path);
                    Setter::NodeConfigPath(json!([entry_as_json(entry.item), item]))
                }
                None => Setter::MachineConfigPath,
            };
            self.add(Item::Path(path.into()), source, &entry.location, value);
        }
    }

    fn add_units(&mut self, source: &'a Source) {
        for unit in source.spec().config.systemd.located_units() {
            let name = text(&unit.name);
            let item = Item::Unit(name.into());
            let file_setter = |part: UnitPart, contents: &str| match source.carrier() {
                Some(carrier) => {
                    Setter::NodeConfigPath(json!([contents, carrier.items.unit_part(name, &part)]))
                }
                None => Setter::MachineConfigPath,
            };

            if let Some(contents) = &unit.contents {
                let value = file_setter(UnitPart::Text, contents);
                self.add(format!("the text of {item}"), source, &unit.location, value);
            }
            for (field, flag) in [("enabled", unit.enabled), ("masked", unit.mask)] {
                if let Some(flag) = flag {
                    let thing = format!("{field} of {item}");
                    self.add(thing, source, &unit.location, Setter::Value(json!(flag)));
                }
            }
            for dropin in unit.dropins.located(&unit.location, "dropins") {
                let dropin_name = text(&dropin.name).to_owned();
                let part = UnitPart::Dropin(dropin_name.clone());
                let value = file_setter(part, text(&dropin.contents));
                let thing = Item::Dropin(name.into(), dropin_name);
                self.add(thing, source, &dropin.location, value);
            }
        }
    }

    fn add_kernel_arguments(&mut self, source: &'a Source) {
        let mut by_key = BTreeMap::<&str, (FieldPath, Vec<&str>)>::new();
        let list = &source.spec().kernel_arguments;
        for item in list.located(&FieldPath::spec(), "kernelArguments") {
            for argument in split_arguments(item.item).filter(|argument| !may_repeat(argument)) {
                let first_mention = (item.location.clone(), Vec::new());
                let (_, arguments) = by_key.entry(key_of(argument)).or_insert(first_mention);
                arguments.push(argument);
            }
        }
        for (key, (field, arguments)) in by_key {
            let thing = format!("kernel argument {}", abridged(key));
            self.add(thing, source, &field, Setter::Value(json!(arguments)));
        }
    }

    fn add_items(&mut self, source: &'a Source, items: &NodeItems) {
        for (item, field) in located_items(items) {
            let value = match &item {
                Item::Block(path) => {
                    self.add(Item::Path(path.clone()), source, &field, Setter::Block);
                    continue;
                }
                Item::Unit(name) => {
                    let value = value_of(&items.state_of(name));
                    self.add(format!("the state of {item}"), source, &field, value);
                    continue;
                }
                Item::Sysctl(name) => {
                    // A name can be spelled with dots or with slashes.
                    let thing = format!("the sysctl {}", sysctl_path(name));
                    self.add(thing, source, &field, value_of(&items.sysctls.get(name)));
                    continue;
                }
                Item::TrustedCa(name) => value_of(&items.trusted_cas.get(name)),
                Item::RegistryMirror(name) => value_of(&items.registry_mirrors.get(name)),
                Item::Account(name) => value_of(&items.users.get(name)),
                Item::Check(name) => value_of(&items.checks.get(name)),
                Item::Package(name) => {
                    // An entry without a version agrees with every other.
                    if let Some(package) = items.packages.get(name)
                        && let Some(version) = &package.version
                    {
                        let thing = format!("the version of {item}");
                        self.add(thing, source, &field, value_of(version));
                    }
                    continue;
                }
                Item::Hook(list, name) => {
                    let hooks = items.hooks.list(list);
                    value_of(&hooks.iter().find(|hook| hook.name == *name))
                }
                // A module has no value that two configs could disagree on.
                _ => continue,
            };
            self.add(item, source, &field, value);
        }
    }
}

fn value_of(value: &impl Serialize) -> Setter {
    Setter::Value(json!(value))
}

fn entry_as_json(entry: Entry) -> Value {
    match entry {
        Entry::File(file) => json!({"file": file}),
        Entry::Directory(directory) => json!({"directory": directory}),
        Entry::Link(link) => json!({"link": link}),
    }
}
