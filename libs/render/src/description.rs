//! Describes the items of a config for people to read: decoded, and marked where they are private.

use std::collections::BTreeMap;

use serde_json::json;

use crate::host::{Entry, EntryKind, HostConfig, Owner, Unit, User};
use crate::ignition::FirstBootSection;
use crate::item::Item;
use crate::plan::{DisruptionPolicy, Plan};
use crate::spec::DEFAULT_KERNEL;

/// The bit of a mode that lets every user read a file.
const WORLD_READABLE: u32 = 0o004;

/// What a config says about one item.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Description {
    /// Short values by name, such as `mode`. They are never private.
    pub attributes: BTreeMap<&'static str, String>,
    /// A file's bytes, a unit's text, a password hash or a first-boot section.
    pub contents: Option<Vec<u8>>,
    /// Whether the contents should be shown only on request.
    pub private: bool,
}

impl Description {
    fn with_attribute(name: &'static str, value: impl ToString) -> Self {
        let mut description = Self::default();
        description.set(name, value);
        description
    }

    fn with_contents(text: &str) -> Self {
        Self {
            contents: Some(text.into()),
            ..Self::default()
        }
    }

    pub(crate) fn set(&mut self, name: &'static str, value: impl ToString) {
        self.attributes.insert(name, value.to_string());
    }
}

impl HostConfig {
    /// Every item that the config sets, in the order of a [`Plan`].
    pub fn items(&self) -> Vec<Item> {
        let from_nothing = Plan::new(&Self::default(), self, &DisruptionPolicy::default());
        let changes = from_nothing.changes();
        changes.iter().map(|change| change.item.clone()).collect()
    }

    /// What the config says about `item`, or `None` if the config does not have it.
    pub fn describe(&self, item: &Item) -> Option<Description> {
        let mut description = self.describe_by_kind(item)?;
        self.add_node_details(item, &mut description);
        Some(description)
    }

    fn describe_by_kind(&self, item: &Item) -> Option<Description> {
        match item {
            Item::Path(path) => self.entries.get(path).map(describe_entry),
            Item::Unit(name) => self.units.get(name).map(describe_unit),
            Item::Dropin(unit, name) => {
                let text = self.units.get(unit)?.dropins.get(name)?;
                Some(Description::with_contents(text))
            }
            Item::User(name) => self.users.get(name).map(describe_user),
            Item::SshKey(user, key) => {
                let is_present = self.users.get(user)?.ssh_keys.contains(key);
                is_present.then(Description::default)
            }
            Item::KernelArgument(argument) => self.describe_kernel_argument(argument),
            Item::KernelType => describe_value(self.kernel_type().unwrap_or(DEFAULT_KERNEL)),
            Item::Extension(name) => self.extensions.contains(name).then(Description::default),
            Item::Fips => describe_value(&self.fips.to_string()),
            Item::OsImage => describe_value(&self.os_image),
            Item::ExtensionsImage => describe_value(&self.extensions_image),
            Item::FirstBoot(name) => self.describe_first_boot_section(name.parse().ok()?),
            Item::Generated(_) => None,
            Item::Block(_)
            | Item::Sysctl(_)
            | Item::KernelModule(_)
            | Item::TrustedCa(_)
            | Item::RegistryMirror(_)
            | Item::Account(_)
            | Item::Check(_)
            | Item::Package(_)
            | Item::Hook(..) => self.describe_node_item(item),
        }
    }

    /// Gives the argument's positions on the command line, counted from 1.
    fn describe_kernel_argument(&self, argument: &str) -> Option<Description> {
        let mut positions = Vec::new();
        for (index, candidate) in self.kernel_arguments.iter().enumerate() {
            if candidate == argument {
                positions.push((index + 1).to_string());
            }
        }

        if positions.is_empty() {
            return None;
        }
        Some(Description::with_attribute("position", positions.join(",")))
    }

    fn describe_first_boot_section(&self, section: FirstBootSection) -> Option<Description> {
        let json = self.first_boot.get(&section)?;
        let mut description = Description::with_contents(&format!("{json:#}\n"));
        // A LUKS volume can hold a key file, a group a password hash, a proxy's URL a password, and
        // a reference a whole config.
        description.private = matches!(
            section,
            FirstBootSection::Luks
                | FirstBootSection::Groups
                | FirstBootSection::Proxy
                | FirstBootSection::ConfigReferences
        );
        Some(description)
    }
}

/// Describes an item that is a single value. An empty value is not set.
fn describe_value(value: &str) -> Option<Description> {
    if value.is_empty() {
        return None;
    }
    Some(Description::with_attribute("value", value))
}

fn describe_entry(entry: &Entry) -> Description {
    let owner = format!("{}:{}", owner_name(&entry.user), owner_name(&entry.group));
    let mut description = Description::with_attribute("owner", owner);

    match &entry.kind {
        EntryKind::File { mode, contents } => {
            description.set("type", "file");
            description.set("mode", format!("{mode:04o}"));
            description.contents = contents.bytes();
            description.private = mode & WORLD_READABLE == 0;
        }
        EntryKind::Directory { mode } => {
            description.set("type", "directory");
            description.set("mode", format!("{mode:04o}"));
        }
        EntryKind::Link { target, hard } => {
            description.set("type", if *hard { "hard link" } else { "link" });
            description.set("target", target);
        }
    }
    description
}

fn owner_name(owner: &Owner) -> String {
    match owner {
        Owner::Id(0) => "root".into(),
        Owner::Id(id) => id.to_string(),
        Owner::Name(name) => name.clone(),
    }
}

fn describe_unit(unit: &Unit) -> Description {
    let mut description = Description::default();
    if !unit.contents.is_empty() {
        description.contents = Some(unit.contents.clone().into());
    }
    if let Some(enabled) = unit.enabled {
        description.set("enabled", enabled);
    }
    if let Some(mask) = unit.mask {
        description.set("mask", mask);
    }
    description
}

fn describe_user(user: &User) -> Description {
    let mut description = Description {
        private: true,
        ..Description::default()
    };
    if let Some(hash) = &user.password_hash {
        description.contents = Some(format!("passwordHash: {hash}\n").into());
    }
    if !user.first_boot_fields.is_empty() {
        description.set("fields", json!(user.first_boot_fields));
    }
    description
}
