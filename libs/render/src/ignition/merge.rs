//! Ignition's merge rules, applied to all configs in one pass.

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::schema::{CONFIG, Field, Shape};
use crate::tree::list;

/// Merges 3.x configs; later ones win. Empty mappings and lists are left out.
pub(crate) fn merge(configs: &[&Value]) -> Value {
    object(CONFIG, configs)
}

fn value(shape: &Shape, layers: &[&Value]) -> Value {
    match shape {
        Shape::Object(fields) => object(fields, layers),
        _ => layers.last().copied().cloned().unwrap_or_default(),
    }
}

fn object(fields: &[Field], layers: &[&Value]) -> Value {
    let mut out = Map::new();
    for field in fields {
        let merged = match &field.shape {
            Shape::List(item, _) => {
                let items: Vec<_> = groups(field, fields, layers)
                    .iter()
                    .map(|group| value(item, group))
                    .collect();
                if items.is_empty() {
                    Value::Null
                } else {
                    items.into()
                }
            }
            shape => {
                // Compression describes one source, so it does not outlive it.
                let last_source = || {
                    layers
                        .iter()
                        .rposition(|layer| layer.get("source").is_some())
                };
                let from = (field.name == "compression")
                    .then(last_source)
                    .flatten()
                    .unwrap_or(0);
                let set = layers[from..]
                    .iter()
                    .filter_map(|layer| layer.get(field.name));
                value(
                    shape,
                    &set.filter(|value| field.name != "compression" || *value != "")
                        .collect::<Vec<_>>(),
                )
            }
        };
        if !merged.is_null() {
            out.insert(field.name.into(), merged);
        }
    }
    if out.is_empty() {
        Value::Null
    } else {
        Value::Object(out)
    }
}

/// The items of list `field`, with those that are the same item grouped at the place of the first.
fn groups<'a>(field: &Field, siblings: &[Field], layers: &[&'a Value]) -> Vec<Vec<&'a Value>> {
    let Shape::List(_, identity) = &field.shape else {
        return Vec::new();
    };
    let rivals: Vec<_> = siblings
        .iter()
        .filter(|other| field.shares_keys && other.shares_keys && other.name != field.name)
        .collect();
    let mut unkeyed = Vec::new();
    let mut keyed = IndexMap::<_, Vec<_>>::new();
    for layer in layers {
        // An item of another kind replaces ours outright.
        for key in rivals
            .iter()
            .flat_map(|rival| list(&layer[rival.name]))
            .filter_map(|item| identity.of(item))
        {
            if let Some(group) = keyed.get_mut(&key) {
                group.clear();
            }
        }
        for item in list(&layer[field.name]) {
            match identity.of(item) {
                Some(key) => keyed.entry(key).or_default().push(item),
                None => unkeyed.push(vec![item]),
            }
        }
    }
    keyed
        .into_values()
        .filter(|group| !group.is_empty())
        .chain(unkeyed)
        .collect()
}
