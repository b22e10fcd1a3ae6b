//! What the daemon reads on its Node, and what it writes there.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mco_common::Raw;
use mco_crds::RetryStage;
use mco_crds::names::annotation::{
    CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, DRIFT, LAST_APPLIED_DRAIN, REASON, RETRY, STATE,
};
use mco_crds::parsed::Handshake;
use serde_json::{Value, json};

/// In bytes. A pool's status quotes the reasons of ten nodes.
const LONGEST_REASON: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    Done,
    Working,
    Degraded,
    Unreconcilable,
}

impl State {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Done => "Done",
            Self::Working => "Working",
            Self::Degraded => "Degraded",
            Self::Unreconcilable => "Unreconcilable",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    /// Only its name and its UID.
    pub(super) identity: ObjectMeta,
    pub(super) current: String,
    pub(super) desired: String,
    pub(super) state: Option<State>,
    pub(super) reason: String,
    pub(super) drifted: bool,
    /// Whether the controller has given it a turn to try a failed update again.
    pub(super) retry_granted: bool,
    pub(super) handshake: Handshake,
    pub(super) cordoned: bool,
}

impl Node {
    pub(super) fn new(raw: Raw<v1::Node>) -> Self {
        let cordoned = raw
            .spec::<Value>()
            .is_ok_and(|spec| spec["unschedulable"] == true);
        let ObjectMeta {
            name,
            uid,
            annotations,
            ..
        } = raw.metadata;
        Self {
            identity: ObjectMeta {
                name,
                uid,
                ..ObjectMeta::default()
            },
            ..Self::read(&annotations.unwrap_or_default(), cordoned)
        }
    }

    pub(super) fn read(annotations: &BTreeMap<String, String>, cordoned: bool) -> Self {
        let read = |key| annotations.get(key).cloned().unwrap_or_default();
        let states = [
            State::Done,
            State::Working,
            State::Degraded,
            State::Unreconcilable,
        ];
        Self {
            identity: ObjectMeta::default(),
            current: read(CURRENT_CONFIG),
            desired: read(DESIRED_CONFIG),
            state: states
                .into_iter()
                .find(|state| state.as_str() == read(STATE)),
            reason: read(REASON),
            drifted: read(DRIFT) == "true",
            retry_granted: read(RETRY) == RetryStage::Granted.as_str(),
            handshake: Handshake::read(annotations),
            cordoned,
        }
    }

    pub(super) fn drain_request(&self) -> String {
        format!("drain-{}", self.desired)
    }

    /// An answer is void once someone has lifted the cordon, since pods may have come back.
    pub(super) fn is_drained(&self) -> bool {
        let handshake = &self.handshake;
        handshake.wanted == self.drain_request()
            && !handshake.is_open()
            && (self.cordoned || handshake.cordon.is_none())
    }

    /// A copy in this state, on a host that has `current`.
    pub(super) fn saying(&self, current: &str, state: State, reason: &str) -> Self {
        let reason = reason[..reason.floor_char_boundary(LONGEST_REASON)].into();
        Self {
            current: current.into(),
            state: Some(state),
            reason,
            drifted: false,
            ..self.clone()
        }
    }

    /// A copy that asks for a drain.
    pub(super) fn asking_to_drain(mut self) -> Self {
        self.handshake.wanted = self.drain_request();
        if !self.handshake.is_open() && !self.is_drained() {
            self.handshake.applied.clear();
        }
        self
    }

    /// A copy that asks for the uncordon.
    pub(super) fn asking_to_uncordon(mut self) -> Self {
        self.handshake.wanted = format!("uncordon-{}", self.desired);
        self
    }

    /// The write that makes `old` into this, if they differ.
    pub(super) fn patch_from(&self, old: &Self) -> Option<Value> {
        let changed = self
            .annotations()
            .into_iter()
            .zip(old.annotations())
            .filter(|(new, old)| new != old);
        let changed: BTreeMap<_, _> = changed.map(|(new, _)| new).collect();
        (!changed.is_empty()).then(|| json!({"metadata": {"annotations": changed}}))
    }

    fn annotations(&self) -> [(&'static str, Option<&str>); 8] {
        [
            (CURRENT_CONFIG, Some(&self.current)),
            (DESIRED_CONFIG, Some(&self.desired)),
            (STATE, self.state.map(State::as_str)),
            (REASON, Some(&self.reason)),
            (DRIFT, self.drifted.then_some("true")),
            (
                RETRY,
                self.retry_granted.then_some(RetryStage::Granted.as_str()),
            ),
            (DESIRED_DRAIN, Some(&self.handshake.wanted)),
            (LAST_APPLIED_DRAIN, Some(&self.handshake.applied)),
        ]
    }
}
