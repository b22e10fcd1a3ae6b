//! Which objects set the items of a rendered config. The controller stores this on the config, so
//! that a pool's history can name an object even after it has been deleted.
//!
//! **The JSON of [`Attribution`] is a stored format,** and so is the code of an item.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::item::Item;
use crate::provenance::Provenance;

/// The limit on a rendered config's size leaves 16 KiB for all of its metadata.
const MAX_STORED_BYTES: usize = 8 << 10;
const CODE_BYTES: usize = 4;

/// For each object, named as `Kind/name`, the codes of the items that it sets. A code is short
/// whatever the item's name, which may be a whole SSH key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attribution(BTreeMap<String, BTreeSet<String>>);

impl Attribution {
    /// Leaves out what later MachineConfigs override. `object_of` gives, for the name of a
    /// MachineConfig, the object that it stands for.
    pub fn new(provenance: &Provenance, object_of: impl Fn(&str) -> String) -> Self {
        let mut attribution = Self::default();
        for item in provenance.items() {
            for setter in provenance.setters(item) {
                if !setter.is_overridden() {
                    let codes = attribution.0.entry(object_of(&setter.config)).or_default();
                    codes.insert(code_of(item));
                }
            }
        }
        attribution
    }

    /// Returns `None` if the annotation is damaged.
    pub fn from_annotation(json: &str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    /// Returns `None` if the config has too many items for an annotation.
    pub fn to_annotation(&self) -> Option<String> {
        let json = json!(self).to_string();
        (json.len() <= MAX_STORED_BYTES).then_some(json)
    }

    /// The objects that set `item`.
    pub fn objects_setting(&self, item: &Item) -> BTreeSet<&str> {
        let code = code_of(item);
        let mut objects = BTreeSet::new();
        for (object, codes) in &self.0 {
            if codes.contains(&code) {
                objects.insert(object.as_str());
            }
        }
        objects
    }
}

fn code_of(item: &Item) -> String {
    let digest = Sha256::digest(format!("{} {}", item.kind(), item.name()));
    hex::encode(&digest[..CODE_BYTES])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_attribution_keeps_its_meaning() {
        let stored = r#"{"MachineConfig/50-motd":["b554b1e4"]}"#;

        let attribution = Attribution::from_annotation(stored).unwrap();

        let motd = Item::Path("/etc/motd".into());
        assert_eq!(
            attribution.objects_setting(&motd),
            ["MachineConfig/50-motd"].into()
        );
        assert_eq!(attribution.objects_setting(&Item::Fips), [].into());
        assert_eq!(attribution.to_annotation().unwrap(), stored);
    }
}
