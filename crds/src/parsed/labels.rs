//! A compact form of a node's labels.

use std::collections::BTreeMap;

/// A node's labels, packed into one string as `key=value,key=value,`.
///
/// A map for each of 5,000 nodes would take most of the controller's memory. The packing is safe
/// because Kubernetes allows neither `=` nor `,` in a label.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeLabels(Box<str>);

impl NodeLabels {
    pub(super) fn pack(labels: &BTreeMap<String, String>) -> Self {
        let mut packed = String::new();
        for (key, value) in labels {
            packed.push_str(key);
            packed.push('=');
            packed.push_str(value);
            packed.push(',');
        }
        Self(packed.into())
    }

    /// The value of one label.
    pub fn get(&self, key: &str) -> Option<&str> {
        for (label, value) in self.iter() {
            if label == key {
                return Some(value);
            }
        }
        None
    }

    /// The key and the value of each label.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split(',').filter_map(|pair| pair.split_once('='))
    }
}
