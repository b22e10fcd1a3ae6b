//! The meaning of a systemd unit.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::ignition::{self, text};

/// A systemd unit.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Unit {
    /// The text of the unit file. If it is empty, the host's own unit file stays.
    pub contents: String,
    /// Whether the unit is enabled. `None` leaves that as the host has it.
    pub enabled: Option<bool>,
    /// Whether the unit is masked. `None` leaves that as the host has it.
    pub mask: Option<bool>,
    /// The text of each drop-in, by name. An empty one hides any other of its name.
    pub dropins: BTreeMap<String, String>,
}

impl Unit {
    pub(super) fn from_ignition(unit: &ignition::Unit) -> Self {
        let mut dropins = BTreeMap::new();
        for dropin in unit.dropins.iter() {
            dropins.insert(text(&dropin.name).into(), text(&dropin.contents).into());
        }
        Self {
            contents: text(&unit.contents).into(),
            enabled: unit.enabled,
            mask: unit.mask,
            dropins,
        }
    }

    pub(crate) fn equals_apart_from_dropins(&self, other: &Self) -> bool {
        self.contents == other.contents && self.enabled == other.enabled && self.mask == other.mask
    }

    /// Whether the config lists the unit only for the sake of its drop-ins.
    pub(crate) fn only_holds_dropins(&self) -> bool {
        !self.dropins.is_empty() && self.equals_apart_from_dropins(&Self::default())
    }
}
