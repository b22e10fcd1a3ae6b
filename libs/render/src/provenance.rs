//! Records which MachineConfigs set each item, and which of them override which.

use std::collections::BTreeMap;

use mco_crds::diagnostic::{Diagnostic, FieldPath, Severity, abridged};

use crate::ignition::{
    Entry, EntryType, FirstBootSection, Located, Resource, Unit, User, ssh_keys_in, text,
};
use crate::item::{Item, ItemError};
use crate::kernel_arguments::split_arguments;
use crate::node_config::CARRIER_PATH;
use crate::node_config::locate::located_items;
use crate::source::Source;

/// The most earlier MachineConfigs that an error names beside the one that it blames.
const EARLIER_SETTERS_NAMED: usize = 3;

/// One MachineConfig that sets an item.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Setter {
    /// The name of the MachineConfig.
    pub config: String,
    /// The name of the NodeConfig that the MachineConfig was generated from, if it was.
    pub node_config: Option<String>,
    /// Where the item is set: in that NodeConfig, or else in the MachineConfig.
    pub field: FieldPath,
    /// The attributes that the MachineConfig sets, such as `contents` or `mode`. Each maps to the
    /// name of the later MachineConfig that overrides it, if there is one.
    pub attributes: BTreeMap<String, Option<String>>,
    /// The type of the entry, if the item is a path.
    entry_type: Option<EntryType>,
}

/// The setters of every item, in merge order.
#[derive(Clone, Debug, Default)]
pub struct Provenance(BTreeMap<Item, Vec<Setter>>);

impl Provenance {
    /// The MachineConfigs that set `item`, in merge order. Later ones win.
    pub fn setters(&self, item: &Item) -> &[Setter] {
        match self.0.get(item) {
            Some(setters) => setters,
            None => &[],
        }
    }

    /// Every item that some MachineConfig sets.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.keys()
    }

    /// `sources` must be in merge order.
    pub(crate) fn new(sources: &[&Source]) -> Self {
        let mut provenance = Self::default();
        for source in sources {
            let mut recorder = Recorder {
                source,
                setters: &mut provenance.0,
            };
            recorder.record_source();
        }

        for setters in provenance.0.values_mut() {
            mark_overridden_attributes(setters);
        }
        provenance
    }

    /// Turns an error about an item into a diagnostic of the last MachineConfig that sets the item.
    pub(crate) fn blame(&self, error: ItemError) -> Diagnostic {
        let ItemError {
            item,
            mut problem,
            remedy,
        } = error;
        let Some((last, earlier)) = self.setters(&item).split_last() else {
            let problem = format!("no MachineConfig sets {item} any more: {problem}");
            return Diagnostic::of_pool(Severity::Error, problem, remedy);
        };

        if !earlier.is_empty() {
            let mut names = Vec::new();
            for setter in earlier.iter().rev().take(EARLIER_SETTERS_NAMED) {
                names.push(abridged(&setter.config));
            }
            problem = format!("{problem} (also set by {})", names.join(", "));
        }

        let mut diagnostic = Diagnostic::of_pool(Severity::Error, problem, remedy);
        diagnostic.config = Some(last.config.clone());
        diagnostic.node_config = last.node_config.clone();
        diagnostic.field = last.field.clone();
        diagnostic
    }
}

/// Adds a setter for each item that one source sets.
struct Recorder<'a> {
    source: &'a Source,
    setters: &'a mut BTreeMap<Item, Vec<Setter>>,
}

impl Recorder<'_> {
    fn record_source(&mut self) {
        let config = &self.source.spec().config;
        for entry in config.storage.located_entries() {
            if entry.path() != CARRIER_PATH {
                self.record_entry(&entry);
            }
        }
        for unit in config.systemd.located_units() {
            self.record_unit(&unit);
        }
        for user in config.passwd.located_users() {
            self.record_user(&user);
        }
        for section in FirstBootSection::ALL {
            if section.json_in(config).is_some() {
                self.record(Item::FirstBoot(section.to_string()), &section.location());
            }
        }
        self.record_os();
        self.record_node_items();
    }

    fn record_node_items(&mut self) {
        let source = self.source;
        for (item, field) in source.node_items().map(located_items).unwrap_or_default() {
            if !matches!(item, Item::Unit(_)) {
                self.record(item, &field);
                continue;
            }
            // Ignition lists the unit too, so it may have its setter already.
            let last = self
                .setters
                .get_mut(&item)
                .and_then(|setters| setters.last_mut());
            match last.filter(|setter| setter.config == source.name()) {
                Some(setter) => setter.add_attribute("state"),
                None => self.record(item, &field).add_attribute("state"),
            }
        }
    }

    fn record_entry(&mut self, entry: &Located<Entry>) {
        let setter = self.record(Item::Path(entry.path().into()), &entry.location);
        setter.entry_type = Some(entry.entry_type());
        for attribute in entry_attributes(entry.item) {
            setter.add_attribute(attribute);
        }
    }

    fn record_unit(&mut self, unit: &Located<&Unit>) {
        let unit_name = text(&unit.name);

        let attributes = unit_attributes(unit.item);
        let only_holds_dropins = attributes.is_empty() && !unit.dropins.is_empty();
        if !only_holds_dropins {
            let setter = self.record(Item::Unit(unit_name.into()), &unit.location);
            for attribute in attributes {
                setter.add_attribute(attribute);
            }
        }

        for dropin in unit.dropins.located(&unit.location, "dropins") {
            let item = Item::Dropin(unit_name.into(), text(&dropin.name).into());
            let setter = self.record(item, &dropin.location);
            if dropin.contents.is_some() {
                setter.add_attribute("contents");
            }
        }
    }

    fn record_user(&mut self, user: &Located<&User>) {
        let user_name = text(&user.name);

        let setter = self.record(Item::User(user_name.into()), &user.location);
        if user.password_hash.is_some() {
            setter.add_attribute("passwordHash");
        }
        for attribute in user.first_boot.by_name().keys() {
            setter.add_attribute(attribute);
        }

        let ssh_keys = &user.ssh_authorized_keys;
        for keys in ssh_keys.located(&user.location, "sshAuthorizedKeys") {
            for key in ssh_keys_in(keys.item) {
                self.record(Item::SshKey(user_name.into(), key.into()), &keys.location);
            }
        }
    }

    fn record_os(&mut self) {
        let spec = self.source.spec();
        let location = FieldPath::spec();

        for arguments in spec.kernel_arguments.located(&location, "kernelArguments") {
            for argument in split_arguments(arguments.item) {
                self.record(Item::KernelArgument(argument.into()), &arguments.location);
            }
        }
        for extension in spec.extensions.located(&location, "extensions") {
            self.record(Item::Extension(extension.item.clone()), &extension.location);
        }

        if spec.fips {
            self.record(Item::Fips, &location.key("fips"));
        }
        if spec.non_default_kernel().is_some() {
            self.record_single_value(Item::KernelType);
        }
        if self.source.os_image_override().is_some() {
            self.record_single_value(Item::OsImage);
        }
        if self.source.extensions_image_override().is_some() {
            self.record_single_value(Item::ExtensionsImage);
        }
    }

    /// Records an item that is one field of the spec. The item's kind is the name of that field.
    fn record_single_value(&mut self, item: Item) {
        let location = FieldPath::spec().key(item.kind());
        self.record(item, &location).add_attribute("value");
    }

    /// Adds a setter that has no attributes yet, and returns it.
    fn record(&mut self, item: Item, location: &FieldPath) -> &mut Setter {
        self.setters.entry(item).or_default().push_mut(Setter {
            config: self.source.name().into(),
            node_config: self.source.node_config().map(str::to_owned),
            field: self.source.locate(location),
            attributes: BTreeMap::new(),
            entry_type: None,
        })
    }
}

impl Setter {
    /// Whether later MachineConfigs override every attribute that this one sets.
    pub fn is_overridden(&self) -> bool {
        !self.attributes.is_empty() && self.attributes.values().all(Option::is_some)
    }

    fn add_attribute(&mut self, name: &str) {
        self.attributes.insert(name.into(), None);
    }
}

/// The fields that an entry sets, apart from `path` and `overwrite`.
fn entry_attributes(entry: Entry) -> Vec<&'static str> {
    let mut attributes = Vec::new();
    if entry.user().is_some_and(|user| !user.is_blank()) {
        attributes.push("user");
    }
    if entry.group().is_some_and(|group| !group.is_blank()) {
        attributes.push("group");
    }
    if entry.mode().is_some() {
        attributes.push("mode");
    }

    match entry {
        Entry::File(file) => {
            if !file.contents.is_blank() {
                attributes.push("contents");
            }
            if !file.append.iter().all(Resource::is_blank) {
                attributes.push("append");
            }
        }
        Entry::Link(link) => {
            if link.target.is_some() {
                attributes.push("target");
            }
            if link.hard.is_some() {
                attributes.push("hard");
            }
        }
        Entry::Directory(_) => {}
    }
    attributes
}

/// The fields that a unit sets, apart from `name` and `dropins`.
fn unit_attributes(unit: &Unit) -> Vec<&'static str> {
    let mut attributes = Vec::new();
    if unit.contents.is_some() {
        attributes.push("contents");
    }
    if unit.enabled.is_some() {
        attributes.push("enabled");
    }
    if unit.mask.is_some() {
        attributes.push("mask");
    }
    attributes
}

/// Fills in, for each attribute of each setter of one item, the MachineConfig that overrides it.
fn mark_overridden_attributes(setters: &mut [Setter]) {
    // An entry of another type replaces all that came before it, whatever attributes it sets.
    let first_surviving = last_change_of_type(setters);
    let (replaced, surviving) = setters.split_at_mut(first_surviving);
    if let Some(replacement) = surviving.first() {
        for setter in replaced {
            for overridden_by in setter.attributes.values_mut() {
                *overridden_by = Some(replacement.config.clone());
            }
        }
    }

    // Among the rest, the last setter of each attribute wins.
    let mut winners = BTreeMap::<String, String>::new();
    for setter in surviving.iter_mut().rev() {
        for (attribute, overridden_by) in &mut setter.attributes {
            *overridden_by = winners.get(attribute).cloned();
            if overridden_by.is_none() {
                winners.insert(attribute.clone(), setter.config.clone());
            }
        }
    }
}

/// The index of the last setter whose entry has another type than the one before it, or else 0.
fn last_change_of_type(setters: &[Setter]) -> usize {
    for index in (1..setters.len()).rev() {
        if setters[index].entry_type != setters[index - 1].entry_type {
            return index;
        }
    }
    0
}
