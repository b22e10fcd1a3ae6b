//! The annotations that keep autoscalers from removing a node, and our note of having set them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::names::DO_NOT_REMOVE_KEYS;
use crate::names::annotation::PROTECTION;

/// Both autoscalers ignore any other value.
const DO_NOT_REMOVE: &str = "true";

/// Values of annotations, by key. `None` stands for an annotation that is absent.
type AnnotationValues = BTreeMap<String, Option<String>>;

/// Why we protect a node from autoscalers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ProtectionReason {
    /// We have drained the node, so it looks unneeded. The protection ends with the cordon.
    Drain,
    /// The node is a canary. The protection ends with the soak.
    Canary,
}

/// Our note on a node that we protect. Its JSON is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Protection {
    /// Why the node is protected.
    pub reason: ProtectionReason,
    /// The annotations that we have set, each with the value that it had before, if any. One that
    /// somebody else had set already is not listed, and so is never removed.
    replaced: AnnotationValues,
}

/// What a node's annotations say about its removal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RemovalAnnotations {
    protection: Option<Protection>,
    /// The values of those of the autoscalers' annotations that the node has.
    values: BTreeMap<&'static str, String>,
}

impl RemovalAnnotations {
    /// Returns `None` if the node has none of these annotations, as most nodes do.
    pub(super) fn read(annotations: &BTreeMap<String, String>) -> Option<Self> {
        let mut found = Self::default();
        if let Some(note) = annotations.get(PROTECTION) {
            found.protection = serde_json::from_str(note).ok();
        }
        for key in DO_NOT_REMOVE_KEYS {
            if let Some(value) = annotations.get(key) {
                found.values.insert(key, value.clone());
            }
        }
        (found != Self::default()).then_some(found)
    }

    /// Why we protect the node, if we do.
    pub fn reason(&self) -> Option<ProtectionReason> {
        Some(self.protection.as_ref()?.reason)
    }

    /// The changes that protect the node for `reason`. With `None`, they take back what we have set.
    pub fn changes_for(&self, reason: Option<ProtectionReason>) -> AnnotationValues {
        match reason {
            Some(reason) => self.changes_to_protect(reason),
            None => self.changes_to_release(),
        }
    }

    fn changes_to_protect(&self, reason: ProtectionReason) -> AnnotationValues {
        let mut changes = AnnotationValues::new();
        let mut replaced = self.replaced();
        for key in DO_NOT_REMOVE_KEYS {
            if !self.forbids_removal(key) {
                replaced.insert(key.into(), self.values.get(key).cloned());
                changes.insert(key.into(), Some(DO_NOT_REMOVE.into()));
            }
        }
        let note = json!(Protection { reason, replaced }).to_string();
        changes.insert(PROTECTION.into(), Some(note));
        changes
    }

    fn changes_to_release(&self) -> AnnotationValues {
        let mut changes = self.replaced();
        // Any other value is not ours any more.
        changes.retain(|key, _| self.forbids_removal(key));
        changes.insert(PROTECTION.into(), None);
        changes
    }

    fn replaced(&self) -> AnnotationValues {
        match &self.protection {
            Some(protection) => protection.replaced.clone(),
            None => BTreeMap::new(),
        }
    }

    fn forbids_removal(&self, key: &str) -> bool {
        self.values.get(key).map(String::as_str) == Some(DO_NOT_REMOVE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KARPENTER: &str = DO_NOT_REMOVE_KEYS[0];
    const AUTOSCALER: &str = DO_NOT_REMOVE_KEYS[1];

    fn apply(annotations: &mut BTreeMap<String, String>, reason: Option<ProtectionReason>) {
        let found = RemovalAnnotations::read(annotations).unwrap_or_default();
        for (key, value) in found.changes_for(reason) {
            match value {
                Some(value) => annotations.insert(key, value),
                None => annotations.remove(&key),
            };
        }
    }

    #[test]
    fn a_protection_sets_both_annotations_and_leaves_the_node_as_it_was() {
        for earlier in [None, Some("true"), Some("false")] {
            let mut before = BTreeMap::new();
            before.extend(earlier.map(|value| (KARPENTER.to_owned(), value.to_owned())));
            let mut annotations = before.clone();

            apply(&mut annotations, Some(ProtectionReason::Drain));
            apply(&mut annotations, Some(ProtectionReason::Canary));
            assert_eq!(annotations[KARPENTER], "true");
            assert_eq!(annotations[AUTOSCALER], "true");

            apply(&mut annotations, None);
            assert_eq!(annotations, before);
        }
    }

    #[test]
    fn a_value_that_somebody_has_changed_since_stays() {
        let mut annotations = BTreeMap::new();
        apply(&mut annotations, Some(ProtectionReason::Drain));
        annotations.insert(KARPENTER.into(), "false".into());

        apply(&mut annotations, None);

        let expected = BTreeMap::from([(KARPENTER.to_owned(), "false".to_owned())]);
        assert_eq!(annotations, expected);
    }
}
