//! A config's items as people read them: decoded, and marked where they are private.

use std::collections::BTreeMap;

use crate::host::{EntryKind, Owner};
use crate::plan::{Plan, Policy};
use crate::{HostConfig, Item};

/// What a config says about one item.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Description {
    /// Short facts, such as `mode`. None is private.
    pub attributes: BTreeMap<&'static str, String>,
    /// A file's bytes, a unit's text, a password hash or a first-boot section.
    pub contents: Option<Vec<u8>>,
    /// Whether the contents should be shown only on request.
    pub private: bool,
}

impl HostConfig {
    /// Everything that the config sets.
    pub fn items(&self) -> Vec<Item> {
        Plan::new(&Self::default(), self, &Policy::default())
            .changes()
            .iter()
            .map(|change| change.item.clone())
            .collect()
    }

    /// What the config says about `item`; `None` if it does not have it.
    pub fn describe(&self, item: &Item) -> Option<Description> {
        let value = |value: &str| {
            Some(Description::default().with("value", Some(value))).filter(|_| !value.is_empty())
        };
        let present = |present: bool| present.then(Description::default);
        match item {
            Item::Path(path) => self.describe_entry(path),
            Item::Unit(name) => self.units.get(name).map(|unit| {
                let text = Some(&*unit.contents).filter(|text| !text.is_empty());
                Description::of(text, false)
                    .with("enabled", unit.enabled)
                    .with("mask", unit.mask)
            }),
            Item::Dropin(unit, name) => Some(Description::of(
                Some(self.units.get(unit)?.dropins.get(name)?),
                false,
            )),
            Item::User(name) => self.users.get(name).map(|user| {
                let other = Some(&user.other)
                    .filter(|other| !other.is_empty())
                    .map(|other| serde_json::json!(other));
                let hash = user
                    .password_hash
                    .as_ref()
                    .map(|hash| format!("passwordHash: {hash}\n"));
                Description::of(hash.as_deref(), true).with("fields", other)
            }),
            Item::SshKey(user, key) => present(self.users.get(user)?.ssh_keys.contains(key)),
            Item::KernelArgument(argument) => {
                let places = (1..)
                    .zip(&self.kernel_arguments)
                    .filter(|(_, own)| *own == argument);
                let places: Vec<_> = places
                    .map(|(place, _): (usize, _)| place.to_string())
                    .collect();
                present(!places.is_empty())
                    .map(|description| description.with("position", Some(places.join(","))))
            }
            Item::KernelType => value(self.kernel_type.as_deref().unwrap_or("default")),
            Item::Extension(name) => present(self.extensions.contains(name)),
            Item::Fips => value(&self.fips.to_string()),
            Item::OsImage => value(&self.os_image),
            Item::ExtensionsImage => value(&self.extensions_image),
            Item::FirstBoot(section) => {
                // These can hold a key file, a group's password hash, a proxy's password or a whole config.
                let private = [
                    "storage.luks",
                    "passwd.groups",
                    "ignition.proxy",
                    "ignition.config",
                ]
                .contains(&section.as_str());
                Some(Description::of(
                    Some(&format!("{:#}\n", self.first_boot.get(section)?)),
                    private,
                ))
            }
        }
    }

    fn describe_entry(&self, path: &str) -> Option<Description> {
        let entry = self.entries.get(path)?;
        let (description, kind, mode) = match &entry.kind {
            EntryKind::File { mode, contents } => {
                let private = mode & 0o004 == 0;
                (
                    Description {
                        contents: contents.bytes(),
                        private,
                        ..Description::default()
                    },
                    "file",
                    Some(mode),
                )
            }
            EntryKind::Directory { mode } => (Description::default(), "directory", Some(mode)),
            EntryKind::Link { target, hard } => (
                Description::default().with("target", Some(target)),
                if *hard { "hard link" } else { "link" },
                None,
            ),
        };
        let [user, group] = [&entry.user, &entry.group].map(|owner| match owner {
            Owner::Id(0) => "root".into(),
            Owner::Id(id) => id.to_string(),
            Owner::Name(name) => name.clone(),
        });
        let mode = mode.map(|mode| format!("{mode:04o}"));
        Some(
            description
                .with("type", Some(kind))
                .with("mode", mode)
                .with("owner", Some(format!("{user}:{group}"))),
        )
    }
}

impl Description {
    fn of(text: Option<&str>, private: bool) -> Self {
        Self {
            contents: text.map(Into::into),
            private,
            ..Self::default()
        }
    }

    fn with(mut self, name: &'static str, value: Option<impl ToString>) -> Self {
        self.attributes
            .extend(value.map(|value| (name, value.to_string())));
        self
    }
}
