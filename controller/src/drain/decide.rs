//! Decides the next move in one node's drain handshake.

use jiff::Timestamp;
use mco_crds::names::annotation::{CORDON, DRAIN_STARTED, LAST_APPLIED_DRAIN};
use mco_render::pool::{Cordon, Handshake};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Move {
    /// Mark the node unschedulable, and start the clock.
    Cordon(Cordon),
    /// Empty the node, then [`Move::Answer`].
    Evict { since: Timestamp },
    /// Tell the daemon that the node is drained.
    Answer,
    /// Someone has lifted our cordon from a drained node. If it comes back, it is theirs.
    Disown,
    /// Lift the cordon if it is ours, and tell the daemon.
    Release { uncordon: bool },
    /// The request has a verb that we do not know.
    Refuse,
}

pub(crate) fn decide(handshake: &Handshake, cordoned: bool, single_node: bool) -> Option<Move> {
    let ours = handshake.cordon == Some(Cordon::Ours);
    if !handshake.wants_drain() {
        let is_known = handshake.wanted.is_empty() || handshake.wanted.starts_with("uncordon-");
        return Some(if is_known {
            Move::Release { uncordon: ours }
        } else {
            Move::Refuse
        });
    }
    if !handshake.is_open() {
        return (ours && !cordoned).then_some(Move::Disown);
    }
    Some(match (handshake.cordon, handshake.started) {
        (None, _) if single_node => Move::Answer,
        _ if !cordoned => Move::Cordon(Cordon::Ours),
        (Some(_), Some(since)) => Move::Evict { since },
        (cordon, _) => Move::Cordon(cordon.unwrap_or(Cordon::Theirs)),
    })
}

impl Move {
    /// The write to the Node. The cordon and the note of whose it is always travel together.
    pub(crate) fn patch(self, handshake: &Handshake, now: Timestamp) -> Option<Value> {
        let (annotations, unschedulable) = match self {
            Self::Evict { .. } | Self::Refuse => return None,
            Self::Cordon(by) => (
                json!({CORDON: by.as_str(), DRAIN_STARTED: format!("{now:.0}")}),
                Some(true),
            ),
            Self::Answer => (
                json!({LAST_APPLIED_DRAIN: handshake.wanted, DRAIN_STARTED: null}),
                None,
            ),
            Self::Disown => (json!({CORDON: Cordon::Theirs.as_str()}), None),
            Self::Release { uncordon } => (
                json!({LAST_APPLIED_DRAIN: handshake.wanted, DRAIN_STARTED: null, CORDON: null}),
                uncordon.then_some(false),
            ),
        };
        let mut patch = json!({"metadata": {"annotations": annotations}});
        if let Some(unschedulable) = unschedulable {
            patch["spec"] = json!({"unschedulable": unschedulable});
        }
        Some(patch)
    }
}

impl std::fmt::Display for Move {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Cordon(Cordon::Ours) => "cordoned",
            Self::Cordon(Cordon::Theirs) => "found cordoned",
            Self::Evict { .. } => "evicting",
            Self::Answer => "drained",
            Self::Disown => "found uncordoned",
            Self::Release { uncordon: true } => "uncordoned",
            Self::Release { uncordon: false } => "released",
            Self::Refuse => "desiredDrain must start with drain- or uncordon-",
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use mco_crds::names::annotation::DESIRED_DRAIN;

    use super::*;

    #[derive(Default)]
    struct Node {
        annotations: BTreeMap<String, String>,
        cordoned: bool,
        single: bool,
    }

    impl Node {
        /// Makes a request, and carries out moves until one evicts, or none is left. Returns whether one evicts.
        fn ask(&mut self, request: &str) -> bool {
            self.annotations
                .insert(DESIRED_DRAIN.into(), request.into());
            for _ in 0..3 {
                let handshake = Handshake::read(&self.annotations);
                match decide(&handshake, self.cordoned, self.single) {
                    Some(Move::Evict { .. }) => return true,
                    Some(next) if handshake.is_open() || handshake.cordon.is_some() => {
                        self.make(next)
                    }
                    _ => return false,
                }
            }
            panic!(
                "the handshake does not come to rest: {:?}",
                self.annotations
            )
        }

        fn make(&mut self, next: Move) {
            let patch = next
                .patch(&Handshake::read(&self.annotations), Timestamp::UNIX_EPOCH)
                .unwrap();
            self.cordoned = patch["spec"]["unschedulable"]
                .as_bool()
                .unwrap_or(self.cordoned);
            for (key, value) in patch["metadata"]["annotations"].as_object().unwrap() {
                self.annotations.remove(key);
                self.annotations
                    .extend(value.as_str().map(|value| (key.clone(), value.into())));
            }
        }

        fn drain(&mut self, request: &str) {
            assert!(self.ask(request) && self.cordoned);
            self.make(Move::Answer);
            assert!(!self.ask(request));
        }
    }

    #[test]
    fn only_our_own_cordon_is_lifted_however_many_drains_follow_it() {
        for cordoned in [false, true] {
            let mut node = Node {
                cordoned,
                ..Node::default()
            };
            node.drain("drain-a");
            node.drain("drain-b");
            node.ask("uncordon-b");
            assert_eq!(
                (node.cordoned, &*node.annotations[LAST_APPLIED_DRAIN]),
                (cordoned, "uncordon-b")
            );
        }
    }

    #[test]
    fn a_drain_that_is_called_off_is_undone_although_the_old_answer_already_fits() {
        let mut node = Node::default();
        node.ask("uncordon-a");
        assert!(node.ask("drain-b"));
        node.ask("uncordon-a");
        assert!(!node.cordoned);
    }

    #[test]
    fn a_cordon_lifted_during_a_drain_comes_back_and_one_lifted_afterwards_does_not() {
        let mut node = Node::default();
        node.ask("drain-a");
        node.cordoned = false;
        node.drain("drain-a");

        node.cordoned = false;
        assert!(!node.ask("drain-a") && !node.cordoned);
        node.cordoned = true;
        node.ask("uncordon-a");
        assert!(node.cordoned);
    }

    #[test]
    fn a_single_node_is_neither_cordoned_nor_drained() {
        let mut node = Node {
            single: true,
            ..Node::default()
        };
        assert!(!node.ask("drain-a") && !node.cordoned);
        assert_eq!(node.annotations[LAST_APPLIED_DRAIN], "drain-a");
    }

    #[test]
    fn an_unknown_verb_is_not_answered() {
        let handshake = Handshake::read(&[(DESIRED_DRAIN.into(), "flush-a".into())].into());
        assert_eq!(decide(&handshake, false, false), Some(Move::Refuse));
    }
}
