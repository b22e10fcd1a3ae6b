//! The drain handshake on a Node: the daemon asks, and the controller answers.

use std::collections::BTreeMap;

use crate::names::annotation;
use jiff::{SignedDuration, Timestamp};

/// Who marked a node unschedulable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cordon {
    /// The controller, which lifts it again.
    Ours,
    /// An administrator. It stays.
    Theirs,
}

impl Cordon {
    /// The value of its annotation.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ours => "ours",
            Self::Theirs => "theirs",
        }
    }
}

/// The handshake's annotations.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Handshake {
    /// The request: `drain-<config>`, `uncordon-<config>`, or empty.
    pub wanted: String,
    /// The last request that was carried out.
    pub applied: String,
    /// Set from a drain's start until the uncordon.
    pub cordon: Option<Cordon>,
    /// Set from a drain's start until its last pod has gone.
    pub started: Option<Timestamp>,
}

impl Handshake {
    /// A drain that takes longer counts as failed, although it goes on.
    pub const PATIENCE: SignedDuration = SignedDuration::from_hours(1);

    /// Reads a node's annotations.
    pub fn read(annotations: &BTreeMap<String, String>) -> Self {
        let read = |key| annotations.get(key).map_or("", String::as_str);
        Self {
            wanted: read(annotation::DESIRED_DRAIN).into(),
            applied: read(annotation::LAST_APPLIED_DRAIN).into(),
            cordon: [Cordon::Ours, Cordon::Theirs]
                .into_iter()
                .find(|by| by.as_str() == read(annotation::CORDON)),
            started: read(annotation::DRAIN_STARTED).parse().ok(),
        }
    }

    /// Whether the request is for a drain, answered or not.
    pub fn wants_drain(&self) -> bool {
        self.wanted.starts_with("drain-")
    }

    /// Whether the request still lacks its answer.
    pub fn is_open(&self) -> bool {
        !self.wanted.is_empty() && self.wanted != self.applied
    }
}
