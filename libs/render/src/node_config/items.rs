//! The parts of NodeConfigs that Ignition cannot hold.
//!
//! **The JSON of these types is a stored format,** and a part of what names a rendered config. A new
//! field must be left out while it has its default value. Unknown fields are refused, so a daemon
//! that is too old for one fails its update instead of ignoring it.
//!
//! In a generated MachineConfig each map has the order of the NodeConfig's list, which lets a
//! diagnostic give an index. In a rendered config the maps are sorted.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use mco_crds::{DataKeyReference, OnChange, UnitState};
use serde::{Deserialize, Serialize};

/// What one or several NodeConfigs set, beyond the contents of files and units.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct NodeItems {
    /// The entries of `files`, by path.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub files: IndexMap<String, FileItem>,
    /// The units, by name.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub units: IndexMap<String, UnitItem>,
    /// The values of sysctls, by name.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub sysctls: IndexMap<String, String>,
    /// The names of kernel modules.
    #[serde(skip_serializing_if = "IndexSet::is_empty")]
    pub kernel_modules: IndexSet<String>,
    /// The certificate authorities, by the name that their NodeConfig gives them.
    #[serde(rename = "trustedCAs", skip_serializing_if = "IndexMap::is_empty")]
    pub trusted_cas: IndexMap<String, TrustedCertificates>,
    /// The URLs of mirrors, by registry.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub registry_mirrors: IndexMap<String, Vec<String>>,
    /// The users, by name.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub users: IndexMap<String, Account>,
    /// The checks, by name.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub checks: IndexMap<String, Check>,
    /// The packages, by name.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub packages: IndexMap<String, Package>,
    /// The hooks.
    #[serde(skip_serializing_if = "Hooks::is_empty")]
    pub hooks: Hooks,
}

/// One path in a NodeConfig's `files`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct FileItem {
    /// Where the contents come from.
    pub contents: FileContents,
    /// The entry's own actions. Blocks have theirs each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_change: Option<OnChange>,
}

/// Where the contents of a path come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum FileContents {
    /// The Ignition config has them, or the path is a directory or a link.
    Ignition,
    /// Each node works them out from this template. Ignition has an empty file, with its mode and
    /// its owner.
    Template(String),
    /// Each node decrypts them. Ignition has an empty file, with its mode and its owner.
    Secret(SecretFile),
    /// Others own the file, and Ignition has nothing of it. The keys are the names of NodeConfigs.
    Blocks(BTreeMap<String, Block>),
}

/// The contents of a file from a Secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SecretFile {
    /// The Secret and its key.
    pub from: DataKeyReference,
    /// The value at the time of the render.
    pub value: EncryptedValue,
}

/// One value of a Secret, in a form that anyone may see.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EncryptedValue {
    /// A random name for the value.
    pub version: String,
    /// The value, encrypted with a key that the controller keeps.
    pub ciphertext: String,
}

/// One NodeConfig's lines in a file that others own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Block {
    /// The lines, each with its line break.
    pub text: String,
    /// What begins a comment in the file.
    pub comment_prefix: String,
    /// The block's own actions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_change: Option<OnChange>,
}

impl Block {
    /// The words before a block's name in the comment line above it.
    pub const BEGIN: &str = "BEGIN mco-rs ";
    /// The words before a block's name in the comment line below it.
    pub const END: &str = "END mco-rs ";
    /// What begins a comment, unless the NodeConfig says otherwise.
    pub const DEFAULT_COMMENT_PREFIX: &str = "#";

    /// A block that no NodeConfig lists as one, such as a user's SSH keys.
    pub fn of_text(text: String) -> Self {
        Self {
            text,
            comment_prefix: Self::DEFAULT_COMMENT_PREFIX.to_owned(),
            on_change: None,
        }
    }

    /// The block as it stands in its file, between its two comment lines.
    pub fn with_markers(&self, name: &str) -> String {
        let prefix = &self.comment_prefix;
        let first_line = format!("{prefix} {}{name}\n", Self::BEGIN);
        let last_line = format!("{prefix} {}{name}\n", Self::END);
        format!("{first_line}{}{last_line}", self.text)
    }
}

/// What NodeConfigs say of a unit, beyond what Ignition holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct UnitItem {
    /// The state that the unit must be in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<UnitState>,
    /// The parts that NodeConfigs set, each with its own actions. A MachineConfig may set the others.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<UnitPart, Option<OnChange>>,
}

/// A part of a unit that can be set by itself.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum UnitPart {
    /// The unit's file.
    Text,
    /// Whether the unit is enabled.
    Enabled,
    /// Whether the unit is masked.
    Masked,
    /// The drop-in of this name, which ends in `.conf`.
    #[serde(untagged)]
    Dropin(String),
}

/// One entry of `trustedCAs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TrustedCertificates {
    /// Each certificate in PEM format, written the same way whichever way it was given.
    pub certificates: Vec<String>,
    /// The actions besides those that every change of authorities has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_change: Option<OnChange>,
}

/// One entry of `users`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Account {
    /// The user's further groups.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<String>,
    /// The user's keys, each as one line.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub ssh_keys: BTreeSet<String>,
    /// The number for a user that has to be created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// The shell of a user that has to be created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shell: Option<String>,
}

impl Account {
    /// The user's keys as lines of `authorized_keys`.
    pub fn authorized_keys(&self) -> String {
        self.ssh_keys.iter().map(|key| format!("{key}\n")).collect()
    }
}

/// One entry of `checks`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Check {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub(crate) timeout_seconds: u64,
}

impl Check {
    /// How long the check has to pass.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds)
    }
}

/// One entry of `packages`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Package {
    /// The version to install and hold. Without one, any version will do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// The hooks for each point of a turn, in the order in which they run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hooks {
    /// The hooks that run before the drain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before_drain: Vec<Hook>,
    /// The hooks that run before the reboot.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before_reboot: Vec<Hook>,
    /// The hooks that run after the checks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after_update: Vec<Hook>,
}

impl Hooks {
    pub(crate) const BEFORE_DRAIN: &str = "beforeDrain";
    pub(crate) const BEFORE_REBOOT: &str = "beforeReboot";
    pub(crate) const AFTER_UPDATE: &str = "afterUpdate";

    /// Whether there is no hook for any point.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Each list, with the name that it has in a NodeConfig.
    pub(crate) fn lists(&self) -> [(&'static str, &[Hook]); 3] {
        // Every field is named here, so that the compiler points out a new one that is not listed.
        let Self {
            before_drain,
            before_reboot,
            after_update,
        } = self;
        [
            (Self::BEFORE_DRAIN, before_drain),
            (Self::BEFORE_REBOOT, before_reboot),
            (Self::AFTER_UPDATE, after_update),
        ]
    }

    /// The list that has this name in a NodeConfig.
    pub(crate) fn list(&self, name: &str) -> &[Hook] {
        let found = self.lists().into_iter().find(|(list, _)| *list == name);
        found.map(|(_, hooks)| hooks).unwrap_or_default()
    }
}

/// One entry of a list in `hooks`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Hook {
    /// The name that a failure quotes.
    pub name: String,
    /// The program and its arguments.
    pub command: Vec<String>,
    pub(crate) timeout_seconds: u64,
}

impl Hook {
    /// How long the command may take.
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds)
    }
}

impl NodeItems {
    /// Whether there are no items, as in every config that no NodeConfig has a part in.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The path and the template of each file that has one.
    pub fn templates(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files
            .iter()
            .filter_map(|(path, file)| match &file.contents {
                FileContents::Template(template) => Some((path.as_str(), template.as_str())),
                _ => None,
            })
    }

    /// The path and the contents of each file from a Secret.
    pub fn secrets(&self) -> impl Iterator<Item = (&str, &SecretFile)> {
        self.files
            .iter()
            .filter_map(|(path, file)| match &file.contents {
                FileContents::Secret(secret) => Some((path.as_str(), secret)),
                _ => None,
            })
    }

    /// The versions of the Secrets' values that the files need.
    pub fn secret_versions(&self) -> BTreeSet<String> {
        let secrets = self.secrets();
        secrets
            .map(|(_, file)| file.value.version.clone())
            .collect()
    }

    /// The path and the blocks of each file that has some.
    pub fn blocks(&self) -> impl Iterator<Item = (&str, &BTreeMap<String, Block>)> {
        let paths = self.files.keys();
        paths.filter_map(|path| Some((path.as_str(), self.blocks_in(path)?)))
    }

    pub(crate) fn blocks_in(&self, path: &str) -> Option<&BTreeMap<String, Block>> {
        match &self.files.get(path)?.contents {
            FileContents::Blocks(blocks) => Some(blocks),
            _ => None,
        }
    }

    /// The item for a path that a NodeConfig sets as a whole.
    pub(crate) fn whole_file(&self, path: &str) -> Option<&FileItem> {
        let file = self.files.get(path)?;
        self.blocks_in(path).is_none().then_some(file)
    }

    pub(crate) fn state_of(&self, unit: &str) -> Option<UnitState> {
        self.units.get(unit)?.state
    }

    /// The actions of a part of a unit, or `None` if no NodeConfig sets that part.
    pub(crate) fn unit_part(&self, unit: &str, part: &UnitPart) -> Option<&Option<OnChange>> {
        self.units.get(unit)?.parts.get(part)
    }

    /// What NodeConfigs say of a unit, apart from its drop-ins.
    pub(crate) fn unit_extras(&self, unit: &str) -> UnitItem {
        let mut extras = self.units.get(unit).cloned().unwrap_or_default();
        extras
            .parts
            .retain(|part, _| !matches!(part, UnitPart::Dropin(_)));
        extras
    }

    /// Puts the items in the order that a rendered config has.
    pub(crate) fn sort(&mut self) {
        // Every field is named here, so that the compiler points out a new one that is not sorted.
        let Self {
            files,
            units,
            sysctls,
            kernel_modules,
            trusted_cas,
            registry_mirrors,
            users,
            checks,
            packages,
            // Hooks run in the order of their lists.
            hooks: _,
        } = self;
        files.sort_keys();
        units.sort_keys();
        sysctls.sort_keys();
        kernel_modules.sort();
        trusted_cas.sort_keys();
        registry_mirrors.sort_keys();
        users.sort_keys();
        checks.sort_keys();
        packages.sort_keys();
    }
}
