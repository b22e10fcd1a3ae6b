//! Translates the entries of a NodeConfig's `units`.

use mco_crds::diagnostic::FieldPath;
use mco_crds::{NodeUnit, UnitState};
use serde_json::json;

use super::Translation;
use crate::node_config::items::{UnitItem, UnitPart};

impl Translation<'_> {
    pub(super) fn add_unit(&mut self, unit: &NodeUnit, field: &FieldPath) {
        let mut entry = json!({"name": unit.name});
        let mut parts = Vec::new();
        if let Some(text) = &unit.text {
            entry["contents"] = json!(text);
            parts.push(UnitPart::Text);
        }
        if let Some(enabled) = unit.enabled {
            entry["enabled"] = json!(enabled);
            parts.push(UnitPart::Enabled);
        }
        if let Some(masked) = unit.masked {
            entry["mask"] = json!(masked);
            parts.push(UnitPart::Masked);
        }
        let mut dropins = Vec::new();
        for dropin in &unit.dropins {
            dropins.push(json!({"name": dropin.name, "contents": dropin.text}));
            parts.push(UnitPart::Dropin(dropin.name.clone()));
        }
        if !dropins.is_empty() {
            entry["dropins"] = json!(dropins);
        }
        self.push("systemd", "units", entry);

        if parts.is_empty() && unit.state.is_none() {
            let remedy = "add text, dropins, enabled, masked or state";
            self.report
                .error(field, "it says nothing about the unit", remedy);
        }
        if unit.masked == Some(true) && unit.state == Some(UnitState::Started) {
            let remedy = "remove masked or state";
            self.report
                .error(field, "a masked unit cannot be started", remedy);
        }

        let with_actions = |part| (part, unit.on_change.clone());
        let item = UnitItem {
            state: unit.state,
            parts: parts.into_iter().map(with_actions).collect(),
        };
        self.items.units.insert(unit.name.clone(), item);
    }
}
