//! Decides what the daemon does next, from its Node and its host.

use std::time::Duration;

use jiff::Timestamp;
use mco_crds::parsed::Handshake;

use super::annotations::{Node, State};
use super::progress::Phase;
use crate::host::Status;

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// Say that the node is where the host is, and is going nowhere.
    Adopt,
    /// Forget the last failure, and then use up the grant, so that one grant is one try.
    Retry,
    /// Nothing is due.
    Rest,
    /// The host is where it should be, and the node is still drained.
    Uncordon,
    /// Give back any turn that the node has, and say why.
    Drifted(String),
    /// This update was undone, and is not tried again.
    Failed(String),
    /// `patience` is the time until the drain counts as failed.
    AwaitDrain {
        patience: Option<Duration>,
    },
    DrainOverdue,
    Update {
        forced: bool,
    },
}

impl Step {
    /// What the Node is to say, on a host that has the config `current`. An update reports as it goes.
    pub(super) fn report(self, node: &Node, current: &str) -> (Node, Phase) {
        let saying = |state, reason| node.saying(current, state, reason);
        match self {
            Self::Adopt => (
                Node {
                    desired: current.into(),
                    ..saying(State::Done, "")
                },
                Phase::AsAnnotated,
            ),
            Self::Retry => (
                Node {
                    retry_granted: false,
                    ..node.clone()
                },
                Phase::AsAnnotated,
            ),
            Self::Rest if node.current == current => (saying(State::Done, ""), Phase::AsAnnotated),
            // As upstream's daemon does, also after an update that drained nothing.
            Self::Rest => (
                saying(State::Done, "").asking_to_uncordon(),
                Phase::AsAnnotated,
            ),
            Self::Uncordon => (node.clone().asking_to_uncordon(), Phase::Uncordoning),
            Self::Drifted(drift) => (
                Node {
                    desired: current.into(),
                    drifted: true,
                    ..node.saying(current, State::Degraded, &drift)
                },
                Phase::AsAnnotated,
            ),
            Self::Failed(reason) => (
                node.saying(current, State::Degraded, &reason),
                Phase::AsAnnotated,
            ),
            Self::AwaitDrain { .. } => (node.clone(), Phase::Draining),
            Self::DrainOverdue => {
                let name = node.identity.name.as_deref().unwrap_or_default();
                let reason = format!(
                    "failed to drain node: {name} after 1 hour. The pool's DrainBlocked condition says why"
                );
                (
                    node.saying(current, State::Degraded, &reason),
                    Phase::Draining,
                )
            }
            Self::Update { .. } => (node.clone(), Phase::AsAnnotated),
        }
    }
}

/// For when the host has no update under way.
pub(super) fn decide(node: &Node, host: &Status, drift: Option<&str>, now: Timestamp) -> Step {
    let handshake = &node.handshake;
    let under_way = node.state == Some(State::Working) || handshake.wants_drain();
    // Only the controller hands out turns. A host that was released or reinstalled must not take one by itself.
    let has_turn = under_way || node.desired != node.current;
    if node.desired.is_empty() || !has_turn && node.current != host.current {
        return Step::Adopt;
    }
    if node.retry_granted {
        return Step::Retry;
    }
    // On a healthy node the force file waits for the next update, or one loop over SSH would reboot a fleet at once.
    let forced = host.forced && (has_turn || drift.is_some() || node.state != Some(State::Done));
    if node.desired == host.current && !forced {
        let is_held = handshake.cordon.is_some()
            || handshake.is_open() && handshake.applied.starts_with("drain-");
        return match drift {
            _ if handshake.wants_drain() || is_held && node.state != Some(State::Done) => {
                Step::Uncordon
            }
            Some(drift) => Step::Drifted(drift.into()),
            None => Step::Rest,
        };
    }
    let failure = host
        .failure
        .as_ref()
        .filter(|failure| failure.config == node.desired && !failure.retry);
    match (failure, drift) {
        (Some(failure), _) if !forced => Step::Failed(failure.reason.clone()),
        (_, Some(drift)) if !forced && !under_way => Step::Drifted(drift.into()),
        _ if handshake.wanted == node.drain_request() && handshake.is_open() => {
            let left = handshake.started.map(|started| {
                Duration::try_from(Handshake::PATIENCE - now.duration_since(started))
            });
            left.transpose()
                .map_or(Step::DrainOverdue, |patience| Step::AwaitDrain { patience })
        }
        _ => Step::Update { forced },
    }
}

#[cfg(test)]
mod tests {
    use mco_crds::names::annotation::*;

    use super::*;
    use crate::host::Failure;

    fn node(current: &str, desired: &str, state: &str, more: &[(&str, &str)]) -> Node {
        let all = [
            (CURRENT_CONFIG, current),
            (DESIRED_CONFIG, desired),
            (STATE, state),
        ];
        Node::read(
            &all.iter()
                .chain(more)
                .map(|(key, value)| (key.to_string(), value.to_string()))
                .collect(),
            false,
        )
    }

    fn at(current: &str) -> Status {
        Status {
            current: current.into(),
            ..Status::default()
        }
    }

    fn step(node: &Node, host: &Status, drift: Option<&str>) -> Step {
        decide(node, host, drift, "2026-01-01T12:00:00Z".parse().unwrap())
    }

    #[test]
    fn a_host_that_lost_its_config_waits_for_a_turn() {
        assert_eq!(
            step(&node("a", "a", "Done", &[]), &at("none"), None),
            Step::Adopt
        );
        assert_eq!(
            step(&node("a", "a", "Degraded", &[]), &at("none"), None),
            Step::Adopt
        );
        assert_eq!(
            step(&node("a", "b", "Done", &[]), &at("none"), None),
            Step::Update { forced: false }
        );
    }

    #[test]
    fn a_node_that_was_turned_round_after_its_host_had_arrived_goes_back() {
        assert_eq!(
            step(&node("a", "a", "Working", &[]), &at("b"), None),
            Step::Update { forced: false }
        );
    }

    #[test]
    fn drift_stops_an_update_only_before_it_has_begun() {
        assert_eq!(
            step(&node("a", "b", "Done", &[]), &at("a"), Some("x")),
            Step::Drifted("x".into())
        );
        let drained = node(
            "a",
            "b",
            "Degraded",
            &[(DESIRED_DRAIN, "drain-c"), (LAST_APPLIED_DRAIN, "drain-c")],
        );
        assert_eq!(
            step(&drained, &at("a"), Some("x")),
            Step::Update { forced: false }
        );
    }

    #[test]
    fn the_force_file_overrides_drift_and_failure_and_leaves_a_healthy_node_alone() {
        let failure = Some(Failure {
            config: "b".into(),
            reason: "r".into(),
            retry: false,
        });
        let (failed, stuck) = (
            Status { failure, ..at("a") },
            node("a", "b", "Degraded", &[]),
        );
        assert_eq!(step(&stuck, &failed, None), Step::Failed("r".into()));

        let forced = Status {
            forced: true,
            ..failed
        };
        assert_eq!(step(&stuck, &forced, None), Step::Update { forced: true });
        assert_eq!(
            step(&node("a", "a", "Degraded", &[]), &forced, Some("x")),
            Step::Update { forced: true }
        );
        assert_eq!(
            step(&node("a", "a", "Done", &[]), &forced, None),
            Step::Rest
        );
    }

    #[test]
    fn a_drain_is_overdue_an_hour_after_the_start_that_the_controller_recorded() {
        let since = |time| {
            step(
                &node(
                    "a",
                    "b",
                    "Working",
                    &[(DESIRED_DRAIN, "drain-b"), (DRAIN_STARTED, time)],
                ),
                &at("a"),
                None,
            )
        };
        assert_eq!(
            since("2026-01-01T11:01:00Z"),
            Step::AwaitDrain {
                patience: Some(Duration::from_secs(60))
            }
        );
        assert_eq!(since("2026-01-01T10:59:00Z"), Step::DrainOverdue);
    }

    #[test]
    fn a_node_is_not_done_while_our_cordon_is_on_it() {
        let asked = [
            (DESIRED_DRAIN, "uncordon-a"),
            (LAST_APPLIED_DRAIN, "uncordon-a"),
            (CORDON, "ours"),
        ];
        assert_eq!(
            step(&node("a", "a", "Working", &asked), &at("a"), None),
            Step::Uncordon
        );
        assert_eq!(
            step(&node("a", "a", "Working", &asked[..2]), &at("a"), None),
            Step::Rest
        );
    }
}
