//! The parts of `storage` that apply only on first boot: disks, filesystems, RAID and LUKS.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::list::{List, ListItem, identified_by, non_empty, text};
use super::resource::Resource;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Disk {
    pub(crate) device: Option<String>,
    pub(crate) wipe_table: Option<bool>,
    pub(crate) partitions: List<Partition>,
}

identified_by!(Disk, device);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Partition {
    pub(crate) label: Option<String>,
    /// The number 0 stands for the next free number.
    pub(crate) number: Option<i64>,
    /// The size 0 stands for all the room that there is.
    #[serde(rename = "sizeMiB")]
    pub(crate) size_mib: Option<i64>,
    /// The start 0 stands for wherever there is room.
    #[serde(rename = "startMiB")]
    pub(crate) start_mib: Option<i64>,
    pub(crate) guid: Option<String>,
    pub(crate) type_guid: Option<String>,
    pub(crate) wipe_partition_entry: Option<bool>,
    pub(crate) should_exist: Option<bool>,
    pub(crate) resize: Option<bool>,
}

impl ListItem for Partition {
    fn key(&self) -> Cow<'_, str> {
        match self.number {
            None | Some(0) => format!("label {}", text(&self.label)).into(),
            Some(number) => format!("number {number}").into(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Filesystem {
    pub(crate) device: Option<String>,
    pub(crate) format: Option<String>,
    pub(crate) path: Option<String>,
    pub(crate) label: Option<String>,
    pub(crate) uuid: Option<String>,
    pub(crate) wipe_filesystem: Option<bool>,
    pub(crate) options: List<String>,
    pub(crate) mount_options: List<String>,
}

impl ListItem for Filesystem {
    fn key(&self) -> Cow<'_, str> {
        text(&self.device).into()
    }

    fn display_name(&self) -> Option<&str> {
        match self.path {
            Some(_) => non_empty(&self.path),
            None => non_empty(&self.device),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Raid {
    pub(crate) name: Option<String>,
    pub(crate) level: Option<String>,
    pub(crate) devices: List<String>,
    pub(crate) spares: Option<i64>,
    pub(crate) options: List<String>,
}

identified_by!(Raid, name);

/// An encrypted volume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Luks {
    pub(crate) name: Option<String>,
    pub(crate) device: Option<String>,
    pub(crate) key_file: Resource,
    pub(crate) label: Option<String>,
    pub(crate) uuid: Option<String>,
    pub(crate) options: List<String>,
    pub(crate) wipe_volume: Option<bool>,
    pub(crate) clevis: Clevis,
    pub(crate) discard: Option<bool>,
    pub(crate) open_options: List<String>,
    pub(crate) cex: Cex,
}

impl ListItem for Luks {
    fn key(&self) -> Cow<'_, str> {
        text(&self.name).into()
    }

    fn display_name(&self) -> Option<&str> {
        match self.name {
            Some(_) => non_empty(&self.name),
            None => non_empty(&self.device),
        }
    }
}

/// How Clevis unlocks an encrypted volume at boot.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Clevis {
    pub(crate) tang: List<Tang>,
    pub(crate) tpm2: Option<bool>,
    pub(crate) threshold: Option<i64>,
    pub(crate) custom: CustomClevis,
}

impl Clevis {
    /// Whether the volume is bound through `tang`, `tpm2` or `threshold`.
    pub(crate) fn has_standard_binding(&self) -> bool {
        !self.tang.is_empty() || self.tpm2 == Some(true) || self.threshold.unwrap_or(0) != 0
    }

    /// Whether the volume is bound through `custom`.
    pub(crate) fn has_custom_binding(&self) -> bool {
        self.custom.needs_network == Some(true)
            || !text(&self.custom.pin).is_empty()
            || !text(&self.custom.config).is_empty()
    }
}

/// A Tang server, which helps to unlock a volume over the network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Tang {
    pub(crate) url: Option<String>,
    pub(crate) thumbprint: Option<String>,
    pub(crate) advertisement: Option<String>,
}

impl ListItem for Tang {
    fn key(&self) -> Cow<'_, str> {
        text(&self.url).into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CustomClevis {
    pub(crate) pin: Option<String>,
    pub(crate) config: Option<String>,
    pub(crate) needs_network: Option<bool>,
}

/// Unlocking with an IBM Crypto Express card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Cex {
    pub(crate) enabled: Option<bool>,
}
