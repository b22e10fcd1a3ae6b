//! The sections that Ignition applies on a machine's first boot, and that nothing applies later.

use mco_crds::diagnostic::FieldPath;
use serde::Serialize;
use serde_json::Value;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::config::Config;
use super::json::canonical_json;

/// A first-boot section. Its name is its dotted path within the Ignition config.
///
/// The variants must stay in the byte order of their names: they are written in this order into
/// the JSON whose hash names a rendered config.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
    Serialize,
)]
#[serde(into = "&'static str")]
pub(crate) enum FirstBootSection {
    #[strum(serialize = "ignition.config")]
    ConfigReferences,
    #[strum(serialize = "ignition.proxy")]
    Proxy,
    #[strum(serialize = "ignition.security")]
    Security,
    #[strum(serialize = "ignition.timeouts")]
    Timeouts,
    #[strum(serialize = "kernelArguments.shouldExist")]
    PresentKernelArguments,
    #[strum(serialize = "kernelArguments.shouldNotExist")]
    AbsentKernelArguments,
    #[strum(serialize = "passwd.groups")]
    Groups,
    #[strum(serialize = "storage.disks")]
    Disks,
    #[strum(serialize = "storage.filesystems")]
    Filesystems,
    #[strum(serialize = "storage.luks")]
    Luks,
    #[strum(serialize = "storage.raid")]
    Raid,
}

impl FirstBootSection {
    pub(crate) const ALL: &[Self] = Self::VARIANTS;

    /// What `config` has in this section, or `None` if it has nothing.
    ///
    /// The result is JSON because running nodes never act on these sections. They are only
    /// compared, hashed and shown.
    pub(crate) fn json_in(self, config: &Config) -> Option<Value> {
        match self {
            Self::ConfigReferences => canonical_json(&config.ignition.config),
            Self::Proxy => canonical_json(&config.ignition.proxy),
            Self::Security => canonical_json(&config.ignition.security),
            Self::Timeouts => canonical_json(&config.ignition.timeouts),
            Self::PresentKernelArguments => canonical_json(&config.kernel_arguments.should_exist),
            Self::AbsentKernelArguments => {
                canonical_json(&config.kernel_arguments.should_not_exist)
            }
            Self::Groups => canonical_json(&config.passwd.groups),
            Self::Disks => canonical_json(&config.storage.disks),
            Self::Filesystems => canonical_json(&config.storage.filesystems),
            Self::Luks => canonical_json(&config.storage.luks),
            Self::Raid => canonical_json(&config.storage.raid),
        }
    }

    /// Where the section is in a MachineConfig.
    pub(crate) fn location(self) -> FieldPath {
        let name: &'static str = self.into();
        let mut location = FieldPath::spec().key("config");
        for key in name.split('.') {
            location = location.key(key);
        }
        location
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sections_are_in_the_order_of_their_names() {
        assert!(FirstBootSection::ALL.is_sorted_by_key(ToString::to_string));
    }
}
