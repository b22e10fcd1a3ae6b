//! The packages that a config has on a host. The JSON of these types is part of the stored state.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::inventory::Inventory;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ManagedPackages {
    /// The packages that the config lists.
    pub(super) listed: BTreeMap<String, Listed>,
    /// The packages that the daemon has installed for configs, with their dependencies. It never
    /// removes any other.
    pub(super) added: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listed {
    pub(super) version: Option<String>,
    /// Whether the host had a hold of its own on the package when a config first gave a version.
    pub(super) was_held: bool,
}

impl ManagedPackages {
    pub(crate) fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// Whether the config gives a version for the package.
    pub(super) fn pins(&self, name: &str) -> bool {
        let listed = self.listed.get(name);
        listed.is_some_and(|listed| listed.version.is_some())
    }

    /// Maps the name of each package that is not as the config wants it to a description.
    pub(super) fn find_drift(&self, inventory: &Inventory) -> BTreeMap<String, String> {
        let mut drift = BTreeMap::new();
        for (name, listed) in &self.listed {
            let flaw = match (inventory.get(name), &listed.version) {
                (None, _) => "is not installed".to_owned(),
                (Some(installed), Some(version)) if !installed.satisfies(version) => {
                    format!("has version {} instead of {version}", installed.version)
                }
                (Some(installed), Some(_)) if !installed.is_held => "is not held".to_owned(),
                (Some(_), _) => continue,
            };
            drift.insert(format!("package {name}"), format!("package {name} {flaw}"));
        }
        drift
    }
}
