//! Puts an item's attributes and a node's actions into words.

use std::collections::BTreeSet;

use mco_render::plan::Action;
use mco_render::{Description, Setter};

/// Lists all attributes with the type first, as in `file, mode 0644, owner root:root`.
pub(crate) fn describe_attributes(description: &Description) -> String {
    let mut phrases = Vec::new();
    for (&name, value) in &description.attributes {
        let phrase = describe_attribute(name, value);
        if name == "type" {
            phrases.insert(0, phrase);
        } else {
            phrases.push(phrase);
        }
    }
    phrases.join(", ")
}

pub(super) fn describe_attribute(name: &str, value: &str) -> String {
    match name {
        // These values are clear without their names.
        "type" | "value" => value.to_owned(),
        _ => format!("{name} {value}"),
    }
}

/// Lists each action once, in the order in which they first occur.
pub(crate) fn describe_actions(actions: &[Action]) -> String {
    if actions.is_empty() {
        return "no action".to_owned();
    }

    let mut seen = BTreeSet::new();
    let mut phrases = Vec::new();
    for action in actions {
        let phrase = action.to_string();
        if seen.insert(phrase.clone()) {
            phrases.push(phrase);
        }
    }
    phrases.join(", ")
}

/// The name of a MachineConfig or, if that was generated, of the NodeConfig that someone wrote.
pub(crate) fn setter_name(setter: &Setter) -> String {
    match &setter.node_config {
        Some(name) => format!("NodeConfig/{name}"),
        None => setter.config.clone(),
    }
}
