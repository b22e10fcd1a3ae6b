//! Which MachineConfig sets each thing, and which ones it overrides.

use std::collections::BTreeMap;
use std::fmt;

use crate::check::split_arguments;
use crate::host::FIRST_BOOT_SECTIONS;
use crate::tree::{At, is_blank};
use crate::{Diagnostic, FieldPath, Severity, Source, printable};
use mco_crds::diagnostic::abridged;

/// One thing that a MachineConfig can set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Item {
    /// A file, directory or link.
    Path(String),
    /// A systemd unit, without its drop-ins.
    Unit(String),
    /// A drop-in: the unit's name and its own.
    Dropin(String, String),
    /// A user, without the SSH keys.
    User(String),
    /// An SSH key: the user's name and the key.
    SshKey(String, String),
    /// One kernel argument.
    KernelArgument(String),
    /// The kind of kernel.
    KernelType,
    /// One OS extension.
    Extension(String),
    /// FIPS mode.
    Fips,
    /// The OS image.
    OsImage,
    /// The image of the extensions.
    ExtensionsImage,
    /// A section that only applies on first boot, such as `storage.disks`.
    FirstBoot(String),
}

impl Item {
    /// What sort of thing it is, as a word for programs.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Path(_) => "path",
            Self::Unit(_) => "unit",
            Self::Dropin(..) => "dropin",
            Self::User(_) => "user",
            Self::SshKey(..) => "sshKey",
            Self::KernelArgument(_) => "kernelArgument",
            Self::KernelType => "kernelType",
            Self::Extension(_) => "extension",
            Self::Fips => "fips",
            Self::OsImage => "osImageURL",
            Self::ExtensionsImage => "baseOSExtensionsContainerImage",
            Self::FirstBoot(_) => "firstBoot",
        }
    }

    /// Which one of its kind; empty where there is only one.
    pub fn name(&self) -> String {
        match self {
            Self::Path(name)
            | Self::Unit(name)
            | Self::User(name)
            | Self::KernelArgument(name)
            | Self::Extension(name)
            | Self::FirstBoot(name) => name.clone(),
            Self::Dropin(unit, name) => format!("{unit}.d/{name}"),
            Self::SshKey(user, key) => format!("{user}: {key}"),
            Self::KernelType | Self::Fips | Self::OsImage | Self::ExtensionsImage => String::new(),
        }
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self {
            Self::Path(_) => "",
            Self::Unit(_) => "unit ",
            Self::Dropin(..) => "drop-in ",
            Self::User(_) => "user ",
            Self::SshKey(..) => "SSH key of ",
            Self::KernelArgument(_) => "kernel argument ",
            Self::Extension(_) => "extension ",
            Self::FirstBoot(_) => "first-boot section ",
            Self::KernelType | Self::Fips | Self::OsImage | Self::ExtensionsImage => self.kind(),
        };
        write!(f, "{prefix}{}", printable(&self.name()))
    }
}

/// One MachineConfig's say on an item.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Setter {
    /// The MachineConfig.
    pub config: String,
    /// Where it says so.
    pub field: FieldPath,
    /// What it sets, such as `contents` or `mode`, each with the later MachineConfig that overrides it, if one does.
    pub attributes: BTreeMap<String, Option<String>>,
    /// `files`, `directories` or `links`, for a path.
    list: &'static str,
}

/// The setters of every item, in merge order.
#[derive(Clone, Debug, Default)]
pub struct Provenance(BTreeMap<Item, Vec<Setter>>);

/// An error about the merged config, not yet traced to a source.
pub(crate) struct Finding {
    item: Item,
    problem: String,
    remedy: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.item, self.problem, self.remedy)
    }
}

impl Finding {
    pub(crate) fn new(item: Item, problem: String, remedy: &str) -> Self {
        Self {
            item,
            problem,
            remedy: remedy.into(),
        }
    }
}

impl Provenance {
    /// Who sets `item`; the last has the last word.
    pub fn setters(&self, item: &Item) -> &[Setter] {
        self.0.get(item).map_or(&[], Vec::as_slice)
    }

    /// Everything that is set.
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.0.keys()
    }

    pub(crate) fn of(sources: &[&Source]) -> Self {
        let mut provenance = Self::default();
        for source in sources {
            provenance.add_config(source.name(), &At::spec(source.spec()).get("config"));
            provenance.add_os(source);
        }
        provenance
            .0
            .values_mut()
            .for_each(|setters| mark_overridden(setters));
        provenance
    }

    /// Lays a finding at the door of the last source that sets its item.
    pub(crate) fn blame(
        &self,
        Finding {
            item,
            problem,
            remedy,
        }: Finding,
    ) -> Diagnostic {
        let Some((last, earlier)) = self.setters(&item).split_last() else {
            return Diagnostic::of_pool(
                Severity::Error,
                format!("no MachineConfig sets {item} any more: {problem}"),
                remedy,
            );
        };
        let others: Vec<_> = earlier
            .iter()
            .rev()
            .take(3)
            .map(|setter| abridged(&setter.config))
            .collect();
        let problem = if others.is_empty() {
            problem
        } else {
            format!("{problem} (also set by {})", others.join(", "))
        };
        let mut diagnostic = Diagnostic::of_pool(Severity::Error, problem, remedy);
        diagnostic.config = Some(last.config.clone());
        diagnostic.field = last.field.clone();
        diagnostic
    }

    fn add_config(&mut self, name: &str, config: &At) {
        for (list, entry) in config.get("storage").entries() {
            self.add(
                Item::Path(entry.get("path").text().into()),
                name,
                &entry,
                list,
                &attributes(&entry),
            );
        }
        for unit in config.get("systemd").items("units") {
            let unit_name = unit.get("name").text();
            // A unit that is named only to carry drop-ins says nothing about itself.
            if !attributes(&unit).is_empty() || unit.items("dropins").next().is_none() {
                self.add(
                    Item::Unit(unit_name.into()),
                    name,
                    &unit,
                    "",
                    &attributes(&unit),
                );
            }
            for dropin in unit.items("dropins") {
                self.add(
                    Item::Dropin(unit_name.into(), dropin.get("name").text().into()),
                    name,
                    &dropin,
                    "",
                    &attributes(&dropin),
                );
            }
        }
        for user in config.get("passwd").items("users") {
            let user_name = user.get("name").text();
            self.add(
                Item::User(user_name.into()),
                name,
                &user,
                "",
                &attributes(&user),
            );
            for keys in user.items("sshAuthorizedKeys") {
                for key in keys
                    .text()
                    .lines()
                    .map(str::trim)
                    .filter(|key| !key.is_empty())
                {
                    self.add(
                        Item::SshKey(user_name.into(), key.into()),
                        name,
                        &keys,
                        "",
                        &[],
                    );
                }
            }
        }
        for (section, key) in FIRST_BOOT_SECTIONS {
            let at = config.get(section).get(key);
            if !is_blank(at.value) {
                self.add(
                    Item::FirstBoot(format!("{section}.{key}")),
                    name,
                    &at,
                    "",
                    &[],
                );
            }
        }
    }

    fn add_os(&mut self, source: &Source) {
        let (name, spec) = (source.name(), At::spec(source.spec()));
        for arguments in spec.items("kernelArguments") {
            for argument in split_arguments(arguments.text()) {
                self.add(
                    Item::KernelArgument(argument.into()),
                    name,
                    &arguments,
                    "",
                    &[],
                );
            }
        }
        for extension in spec.items("extensions") {
            self.add(
                Item::Extension(extension.text().into()),
                name,
                &extension,
                "",
                &[],
            );
        }
        if spec.get("fips").is_true() {
            self.add(Item::Fips, name, &spec.get("fips"), "", &[]);
        }
        for item in [Item::KernelType, Item::OsImage, Item::ExtensionsImage] {
            let at = spec.get(item.kind());
            let counts = if item == Item::KernelType {
                at.text() != "default"
            } else {
                source.generated_by().is_none()
            };
            if counts && !at.text().is_empty() {
                self.add(item, name, &at, "", &["value"]);
            }
        }
    }

    fn add(&mut self, item: Item, config: &str, at: &At, list: &'static str, attributes: &[&str]) {
        let attributes = attributes
            .iter()
            .map(|attribute| ((*attribute).to_owned(), None))
            .collect();
        self.0.entry(item).or_default().push(Setter {
            config: config.into(),
            field: at.path.clone(),
            attributes,
            list,
        });
    }
}

/// The keys of an item that a later config can override.
fn attributes<'a>(item: &At<'a>) -> Vec<&'a str> {
    let set = item
        .value
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !is_blank(value))
        .map(|(key, _)| key.as_str());
    set.filter(|key| {
        !matches!(
            *key,
            "path" | "name" | "overwrite" | "dropins" | "sshAuthorizedKeys"
        )
    })
    .collect()
}

fn mark_overridden(setters: &mut [Setter]) {
    let mut winners = BTreeMap::<String, String>::new();
    let mut later: Option<(&str, String)> = None;
    let mut replaced_by = None;
    for setter in setters.iter_mut().rev() {
        // A later entry of another kind replaces all that came before it.
        if let Some((_, config)) = later.take().filter(|(list, _)| *list != setter.list) {
            replaced_by.get_or_insert(config);
        }
        for (attribute, overridden_by) in &mut setter.attributes {
            *overridden_by = replaced_by
                .clone()
                .or_else(|| winners.get(attribute).cloned());
            winners
                .entry(attribute.clone())
                .or_insert_with(|| setter.config.clone());
        }
        later = Some((setter.list, setter.config.clone()));
    }
}
