//! The annotations through which a daemon asks for a drain and the controller answers.
//!
//! 1. The daemon writes `drain-<config>` to `desiredDrain`.
//! 2. The controller cordons the node and evicts its pods. It then answers by copying the request
//!    to `lastAppliedDrain`.
//! 3. The daemon updates the host and writes `uncordon-<config>`.
//! 4. The controller uncordons the node, if the cordon was its own, and answers in the same way.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use strum::{Display, EnumString, IntoStaticStr};

use super::node_wire::annotation_or_empty;
use crate::annotations::drain_request::DrainRequest;
use crate::names::annotation::{CORDON, DESIRED_DRAIN, DRAIN_STARTED, LAST_APPLIED_DRAIN};

/// Who marked a node unschedulable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, IntoStaticStr)]
pub enum CordonOwner {
    /// The controller cordoned the node, and will uncordon it after the update.
    #[strum(serialize = "ours")]
    Ours,
    /// An administrator cordoned the node, so it stays cordoned after the update.
    #[strum(serialize = "theirs")]
    Theirs,
}

impl CordonOwner {
    /// The value of the annotation.
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A node's drain request, the answer to it, and the controller's notes on the drain.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct DrainAnnotations {
    /// The text of `desiredDrain`, or empty. [`Self::desired_drain`] parses it.
    pub wanted: String,
    /// The text of `lastAppliedDrain`, or empty. [`Self::last_applied_drain`] parses it.
    pub applied: String,
    /// Who cordoned the node. This is set from the start of a drain until the uncordon.
    pub cordon: Option<CordonOwner>,
    /// When the drain started. This is set until the last pod has left the node.
    pub started: Option<Timestamp>,
}

impl DrainAnnotations {
    /// A drain that takes longer than this counts as failed, although evictions continue.
    pub const DRAIN_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);

    /// Picks the drain's annotations out of all the annotations of a node.
    pub fn read(annotations: &BTreeMap<String, String>) -> Self {
        Self {
            wanted: annotation_or_empty(annotations, DESIRED_DRAIN).into(),
            applied: annotation_or_empty(annotations, LAST_APPLIED_DRAIN).into(),
            cordon: annotation_or_empty(annotations, CORDON).parse().ok(),
            started: annotation_or_empty(annotations, DRAIN_STARTED).parse().ok(),
        }
    }

    /// The daemon's latest request, or `None` if there is none or its verb is unknown.
    pub fn desired_drain(&self) -> Option<DrainRequest<'_>> {
        DrainRequest::parse(&self.wanted).ok()
    }

    /// The last request that the controller carried out.
    pub fn last_applied_drain(&self) -> Option<DrainRequest<'_>> {
        DrainRequest::parse(&self.applied).ok()
    }

    /// Replaces the daemon's request.
    pub fn set_desired_drain(&mut self, request: DrainRequest<'_>) {
        self.wanted = request.to_string();
    }

    /// Whether `desiredDrain` holds text that is not a [`DrainRequest`].
    pub fn has_unknown_request(&self) -> bool {
        !self.wanted.is_empty() && self.desired_drain().is_none()
    }

    /// Whether the latest request is for a drain, answered or not.
    pub fn wants_drain(&self) -> bool {
        matches!(self.desired_drain(), Some(DrainRequest::Drain(_)))
    }

    /// Whether there is a request, of any kind, that the controller has not answered yet.
    pub fn is_pending(&self) -> bool {
        !self.wanted.is_empty() && self.wanted != self.applied
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> DrainAnnotations {
        let mut annotations = BTreeMap::new();
        for (key, value) in pairs {
            annotations.insert(key.to_string(), value.to_string());
        }
        DrainAnnotations::read(&annotations)
    }

    #[test]
    fn a_node_without_annotations_asks_for_nothing() {
        let drain = read(&[]);

        assert_eq!(drain.desired_drain(), None);
        assert!(!drain.is_pending());
        assert!(!drain.has_unknown_request());
    }

    #[test]
    fn a_new_request_is_pending_while_the_answer_is_to_the_last_one() {
        let mut drain = read(&[
            (DESIRED_DRAIN, "drain-a"),
            (LAST_APPLIED_DRAIN, "drain-a"),
            (CORDON, "ours"),
        ]);
        assert!(drain.wants_drain());
        assert!(!drain.is_pending());
        assert_eq!(drain.cordon, Some(CordonOwner::Ours));

        drain.set_desired_drain(DrainRequest::Uncordon("a"));

        assert!(!drain.wants_drain());
        assert!(drain.is_pending());
        assert_eq!(drain.last_applied_drain(), Some(DrainRequest::Drain("a")));
    }

    #[test]
    fn an_unknown_request_is_pending_but_is_not_a_drain() {
        let drain = read(&[(DESIRED_DRAIN, "reboot-a")]);

        assert!(drain.has_unknown_request());
        assert!(drain.is_pending());
        assert!(!drain.wants_drain());
    }
}
