//! The items of a config. Plans, provenance and descriptions all go through a config item by item.

use std::fmt;

use mco_crds::diagnostic::printable;

/// One thing that a MachineConfig or a NodeConfig can set.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Item {
    /// A file, directory or link.
    Path(String),
    /// A systemd unit, without its drop-ins.
    Unit(String),
    /// A drop-in, by the unit's name and the drop-in's name.
    Dropin(String, String),
    /// A user, without the SSH keys.
    User(String),
    /// An SSH key, by the user's name and the key itself.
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
    /// Whatever another operator generates from the object that is named here as `Kind/name`. No
    /// config has this item. Only a preview of a change to OpenShift does.
    Generated(String),
    /// The blocks of lines that NodeConfigs have in the file at this path.
    Block(String),
    /// A sysctl of a NodeConfig.
    Sysctl(String),
    /// A kernel module of a NodeConfig.
    KernelModule(String),
    /// One entry of a NodeConfig's `trustedCAs`.
    TrustedCa(String),
    /// The mirrors that a NodeConfig gives this registry.
    RegistryMirror(String),
    /// A user of a NodeConfig, with the groups and the SSH keys.
    Account(String),
    /// A check of a NodeConfig.
    Check(String),
    /// A package of a NodeConfig.
    Package(String),
    /// A hook of a NodeConfig, by the name of its list, such as `beforeDrain`, and its own name.
    Hook(String, String),
}

impl Item {
    /// The kind of item, as the word that machine-readable output uses.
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
            Self::Generated(_) => "generated",
            Self::Block(_) => "block",
            Self::Sysctl(_) => "sysctl",
            Self::KernelModule(_) => "kernelModule",
            Self::TrustedCa(_) => "trustedCA",
            Self::RegistryMirror(_) => "registryMirror",
            Self::Account(_) => "account",
            Self::Check(_) => "check",
            Self::Package(_) => "package",
            Self::Hook(..) => "hook",
        }
    }

    /// The name that tells the item from others of its kind. It is empty if there are no others.
    pub fn name(&self) -> String {
        match self {
            Self::Path(name)
            | Self::Unit(name)
            | Self::User(name)
            | Self::KernelArgument(name)
            | Self::Extension(name)
            | Self::FirstBoot(name)
            | Self::Generated(name)
            | Self::Block(name)
            | Self::Sysctl(name)
            | Self::KernelModule(name)
            | Self::TrustedCa(name)
            | Self::RegistryMirror(name)
            | Self::Account(name)
            | Self::Check(name)
            | Self::Package(name) => name.clone(),
            Self::Hook(list, name) => format!("{list}/{name}"),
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
            Self::User(_) | Self::Account(_) => "user ",
            Self::Block(_) => "block in ",
            Self::Sysctl(_) => "sysctl ",
            Self::KernelModule(_) => "kernel module ",
            Self::TrustedCa(_) => "trusted CA ",
            Self::RegistryMirror(_) => "mirrors of ",
            Self::Check(_) => "check ",
            Self::Package(_) => "package ",
            Self::Hook(..) => "hook ",
            Self::SshKey(..) => "SSH key of ",
            Self::KernelArgument(_) => "kernel argument ",
            Self::Extension(_) => "extension ",
            Self::FirstBoot(_) => "first-boot section ",
            Self::Generated(_) => "settings from ",
            Self::KernelType | Self::Fips | Self::OsImage | Self::ExtensionsImage => self.kind(),
        };
        write!(f, "{prefix}{}", printable(&self.name()))
    }
}

/// An error about one item of a merged config. It names no MachineConfig, because several may have
/// contributed to the item.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{item}: {problem}; {remedy}")]
#[non_exhaustive]
pub struct ItemError {
    /// The item that is at fault.
    pub item: Item,
    /// What is wrong with the item.
    pub problem: String,
    /// What the user can do about it.
    pub remedy: String,
}

impl ItemError {
    pub(crate) fn new(item: Item, problem: impl Into<String>, remedy: &str) -> Self {
        Self {
            item,
            problem: problem.into(),
            remedy: remedy.into(),
        }
    }
}
