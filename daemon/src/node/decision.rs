//! Decides what the daemon does next, from its Node and its host. Nothing here does any I/O.
//!
//! The controller gives a node its *turn* to update by changing the Node's desired config or by
//! giving it tasks, and it gives out only as many turns as the pool can afford. The daemon must
//! therefore never start an update just because its host differs from what the Node says.

use std::time::Duration;

use jiff::Timestamp;
use mco_crds::parsed::DrainAnnotations;
use mco_crds::{DaemonState, DrainRequest, RefreshStage};

use super::annotations::AnnotatedNode;
use super::conditions::Phase;
use crate::host::{HostStatus, OutdatedOutput, UpdateMode};

#[derive(Debug, PartialEq)]
pub(super) enum Decision {
    /// The Node has no desired config, or it has no turn and names a current config that the host
    /// does not have. Report the host's config as both current and desired, and wait for a turn.
    Adopt,
    /// The controller has granted a retry. Forget the last failure and then remove the grant, so
    /// that one grant allows one try.
    AcceptRetry,
    /// The host has the desired config and the node is in service. Report `Done`.
    Idle,
    /// Like `Idle`, but the config's templates give another output. Ask for a turn to write it.
    RequestRefresh,
    /// The host has the desired config, but the node is still cordoned. Ask for the uncordon.
    Uncordon,
    /// The host has drifted as described. Report that, and give back any turn that the node has by
    /// setting the desired config to the host's.
    ReportDrift(String),
    /// The update to the desired config was undone for this reason, and must not be tried again.
    ReportFailure(String),
    /// The drain has been requested and is not complete.
    AwaitDrain {
        /// The time until the drain counts as failed. `None` if the controller has not started it.
        time_left: Option<Duration>,
    },
    /// The drain has taken too long. Report the node as degraded, and go on waiting.
    ReportDrainTimeout,
    /// Update the host to the desired config, after a drain if the change needs one.
    Update(UpdateMode),
}

/// Decides for a host that has no update under way. `drift` describes the host's drift, if any.
pub(super) fn decide(
    node: &AnnotatedNode,
    host: &HostStatus,
    drift: Option<&str>,
    now: Timestamp,
) -> Decision {
    // A host that was released or reinstalled no longer has the config that its Node names. It
    // must wait for a turn like any other.
    let has_lost_config = !has_turn(node) && node.current != host.current_config;
    if node.desired.is_empty() || has_lost_config {
        return Decision::Adopt;
    }
    if node.is_retry_granted {
        return Decision::AcceptRetry;
    }

    // The force file overrides both a failure and drift.
    if is_forced(node, host, drift) {
        return await_drain_or_update(node, UpdateMode::Forced, now);
    }
    if node.desired == host.current_config {
        if node.open_tasks(host).is_some() {
            return decide_tasks(node, host, now);
        }
        if let Some(output) = &host.outdated_output
            && may_refresh_now(node, output)
        {
            return decide_refresh(node, host, output, now);
        }
        return decide_at_desired_config(node, host, drift);
    }

    if let Some(failure) = &host.failure
        && failure.config == node.desired
        && !failure.is_retryable
    {
        return Decision::ReportFailure(failure.reason.clone());
    }
    await_drain_or_update(node, UpdateMode::Normal, now)
}

fn has_turn(node: &AnnotatedNode) -> bool {
    let has_begun_update = node.state == Some(DaemonState::Working) || node.drain.wants_drain();
    let keeps_its_config = node.refresh == Some(RefreshStage::Granted) || node.has_tasks();
    has_begun_update || node.desired != node.current || keeps_its_config
}

/// A failure holds only for the tasks that caused it. Any others are a new turn from the controller.
fn decide_tasks(node: &AnnotatedNode, host: &HostStatus, now: Timestamp) -> Decision {
    if let Some(failure) = &host.failure
        && failure.turn_id() == node.turn_id()
        && !failure.is_retryable
    {
        return Decision::ReportFailure(failure.reason.clone());
    }
    await_drain_or_update(node, UpdateMode::Normal, now)
}

fn may_refresh_now(node: &AnnotatedNode, output: &OutdatedOutput) -> bool {
    // In the turn for a config, the failure for a loop would be blamed on that config. So the node
    // ends that turn, and fails in the one that it then asks for.
    if output.endless_loop.is_some() && !node.turn.in_round {
        return false;
    }
    has_turn(node)
}

/// A failure holds only for the output that caused it, so correcting a label is enough to recover.
fn decide_refresh(
    node: &AnnotatedNode,
    host: &HostStatus,
    output: &OutdatedOutput,
    now: Timestamp,
) -> Decision {
    if let Some(reason) = &output.endless_loop {
        return Decision::ReportFailure(reason.clone());
    }
    if let Some(failure) = &host.failure
        && failure.config == node.desired
        && failure.output.as_ref() == Some(&output.fingerprint)
        && !failure.is_retryable
    {
        return Decision::ReportFailure(failure.reason.clone());
    }
    await_drain_or_update(node, UpdateMode::Normal, now)
}

/// On a healthy node the force file waits for the next turn. Otherwise an administrator who
/// created the file on every host would reboot the whole fleet at once.
fn is_forced(node: &AnnotatedNode, host: &HostStatus, drift: Option<&str>) -> bool {
    let is_healthy = node.is_done() && drift.is_none();
    host.has_force_file && (has_turn(node) || !is_healthy)
}

fn decide_at_desired_config(
    node: &AnnotatedNode,
    host: &HostStatus,
    drift: Option<&str>,
) -> Decision {
    if needs_uncordon(node) {
        return Decision::Uncordon;
    }
    match drift {
        Some(drift) => Decision::ReportDrift(drift.to_owned()),
        None if host.outdated_output.is_some() => Decision::RequestRefresh,
        None => Decision::Idle,
    }
}

/// A node must not report `Done` until the controller has ended its drain.
fn needs_uncordon(node: &AnnotatedNode) -> bool {
    let drain = &node.drain;
    if drain.wants_drain() {
        return true;
    }
    if node.is_done() {
        return false;
    }

    // The daemon has stopped asking for the drain, but the controller may not have ended it yet.
    let has_cordon_on_record = drain.cordon.is_some();
    let last_answer_was_drain = matches!(drain.last_applied_drain(), Some(DrainRequest::Drain(_)));
    let awaits_uncordon = drain.is_pending() && last_answer_was_drain;
    has_cordon_on_record || awaits_uncordon
}

fn await_drain_or_update(node: &AnnotatedNode, mode: UpdateMode, now: Timestamp) -> Decision {
    if !node.is_awaiting_drain() {
        return Decision::Update(mode);
    }
    let Some(started) = node.drain.started else {
        return Decision::AwaitDrain { time_left: None };
    };

    let time_left = DrainAnnotations::DRAIN_TIMEOUT - now.duration_since(started);
    if time_left.is_negative() {
        return Decision::ReportDrainTimeout;
    }
    Decision::AwaitDrain {
        time_left: Some(time_left.unsigned_abs()),
    }
}

impl Decision {
    /// The annotations that the Node should have, on a host that has the config `host_config`.
    ///
    /// An update reports its own progress, so `Update` changes nothing here.
    pub(super) fn annotate(&self, node: &AnnotatedNode, host_config: &str) -> AnnotatedNode {
        match self {
            Self::Adopt => AnnotatedNode {
                desired: host_config.to_owned(),
                ..node
                    .with_state(host_config, DaemonState::Done, "")
                    .between_turns()
            },
            Self::AcceptRetry => AnnotatedNode {
                is_retry_granted: false,
                ..node.clone()
            },
            Self::Idle => {
                let done = node
                    .with_state(host_config, DaemonState::Done, "")
                    .between_turns();
                if node.current == host_config {
                    return done;
                }
                // An update has just ended. Like OpenShift's daemon, this one then asks for an
                // uncordon even if the update drained nothing.
                done.requesting_uncordon()
            }
            Self::RequestRefresh => AnnotatedNode {
                refresh: Some(RefreshStage::Requested),
                ..Self::Idle.annotate(node, host_config)
            },
            Self::Uncordon => node.clone().requesting_uncordon(),
            Self::ReportDrift(drift) => AnnotatedNode {
                desired: host_config.to_owned(),
                has_drifted: true,
                ..node.degraded(host_config, drift).between_turns()
            },
            Self::ReportFailure(reason) => node.degraded(host_config, reason),
            Self::ReportDrainTimeout => {
                let reason = format!(
                    "failed to drain node: {} after 1 hour. The pool's DrainBlocked condition \
                     says why",
                    node.name()
                );
                node.degraded(host_config, &reason)
            }
            Self::AwaitDrain { .. } | Self::Update(_) => node.clone(),
        }
    }

    /// Whether the node is on its way to an update.
    pub(super) fn leads_to_update(&self) -> bool {
        matches!(
            self,
            Self::Update(_)
                | Self::AwaitDrain { .. }
                | Self::ReportDrainTimeout
                | Self::AcceptRetry
        )
    }

    /// Whether the node is going back into service, or is in service.
    pub(super) fn ends_turn(&self) -> bool {
        matches!(
            self,
            Self::Uncordon | Self::Idle | Self::RequestRefresh | Self::ReportDrift(_) | Self::Adopt
        )
    }

    /// The phase that the MachineConfigNode should show.
    pub(super) fn phase(&self) -> Phase {
        match self {
            Self::AwaitDrain { .. } | Self::ReportDrainTimeout => Phase::Draining,
            Self::Uncordon => Phase::Uncordoning,
            Self::Adopt
            | Self::AcceptRetry
            | Self::Idle
            | Self::RequestRefresh
            | Self::ReportDrift(_)
            | Self::ReportFailure(_)
            | Self::Update(_) => Phase::Unchanged,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use mco_crds::names::annotation::{
        CORDON, CURRENT_CONFIG, DESIRED_CONFIG, DESIRED_DRAIN, DRAIN_STARTED, LAST_APPLIED_DRAIN,
        PATCHING, REBOOT, REFRESH, STATE, TASKS, TURN,
    };

    use super::*;
    use crate::host::{Failure, TaskReceipt};

    const NORMAL_UPDATE: Decision = Decision::Update(UpdateMode::Normal);
    const FORCED_UPDATE: Decision = Decision::Update(UpdateMode::Forced);

    /// A Node's annotations.
    struct TestNode(BTreeMap<String, String>);

    impl TestNode {
        fn new(current: &str, desired: &str, state: &str) -> Self {
            Self(BTreeMap::new())
                .with(CURRENT_CONFIG, current)
                .with(DESIRED_CONFIG, desired)
                .with(STATE, state)
        }

        fn with(mut self, key: &str, value: &str) -> Self {
            self.0.insert(key.to_owned(), value.to_owned());
            self
        }

        /// The decision at noon.
        fn decide(&self, host: &HostStatus, drift: Option<&str>) -> Decision {
            let node = AnnotatedNode::from_annotations(&self.0);
            decide(&node, host, drift, "2026-01-01T12:00:00Z".parse().unwrap())
        }
    }

    fn host_with(config: &str) -> HostStatus {
        HostStatus {
            current_config: config.to_owned(),
            ..HostStatus::default()
        }
    }

    #[test]
    fn a_host_that_lost_its_config_waits_for_a_turn() {
        let host = host_with("none");

        let done = TestNode::new("a", "a", "Done");
        assert_eq!(done.decide(&host, None), Decision::Adopt);

        let degraded = TestNode::new("a", "a", "Degraded");
        assert_eq!(degraded.decide(&host, None), Decision::Adopt);

        let with_turn = TestNode::new("a", "b", "Done");
        assert_eq!(with_turn.decide(&host, None), NORMAL_UPDATE);
    }

    #[test]
    fn a_node_that_is_sent_back_after_its_host_was_updated_goes_back() {
        let node = TestNode::new("a", "a", "Working");

        assert_eq!(node.decide(&host_with("b"), None), NORMAL_UPDATE);
    }

    #[test]
    fn drift_is_reported_on_an_idle_node_and_does_not_keep_a_node_from_its_turn() {
        let host = host_with("a");

        let idle = TestNode::new("a", "a", "Done");
        let expected = Decision::ReportDrift("drift".into());
        assert_eq!(idle.decide(&host, Some("drift")), expected);

        let with_turn = TestNode::new("a", "b", "Done");
        assert_eq!(with_turn.decide(&host, Some("drift")), NORMAL_UPDATE);
    }

    #[test]
    fn the_force_file_overrides_drift_and_failure_and_leaves_a_healthy_node_alone() {
        let mut host = host_with("a");
        host.failure = Some(Failure {
            output: None,
            tasks_granted: None,
            config: "b".into(),
            reason: "undone".into(),
            is_retryable: false,
        });
        let failed = TestNode::new("a", "b", "Degraded");
        let expected = Decision::ReportFailure("undone".into());
        assert_eq!(failed.decide(&host, None), expected);

        host.has_force_file = true;
        assert_eq!(failed.decide(&host, None), FORCED_UPDATE);

        let drifted = TestNode::new("a", "a", "Degraded");
        assert_eq!(drifted.decide(&host, Some("drift")), FORCED_UPDATE);

        let healthy = TestNode::new("a", "a", "Done");
        assert_eq!(healthy.decide(&host, None), Decision::Idle);
    }

    fn draining_since(time: &str) -> TestNode {
        TestNode::new("a", "b", "Working")
            .with(DESIRED_DRAIN, "drain-b")
            .with(DRAIN_STARTED, time)
    }

    #[test]
    fn a_drain_times_out_an_hour_after_the_start_that_the_controller_recorded() {
        let host = host_with("a");

        let in_time = draining_since("2026-01-01T11:01:00Z");
        let expected = Decision::AwaitDrain {
            time_left: Some(Duration::from_secs(60)),
        };
        assert_eq!(in_time.decide(&host, None), expected);

        let overdue = draining_since("2026-01-01T10:59:00Z");
        assert_eq!(overdue.decide(&host, None), Decision::ReportDrainTimeout);
    }

    #[test]
    fn a_node_is_not_done_while_our_cordon_is_on_it() {
        let host = host_with("a");

        let uncordoned = TestNode::new("a", "a", "Working")
            .with(DESIRED_DRAIN, "uncordon-a")
            .with(LAST_APPLIED_DRAIN, "uncordon-a");
        assert_eq!(uncordoned.decide(&host, None), Decision::Idle);

        let still_cordoned = uncordoned.with(CORDON, "ours");
        assert_eq!(still_cordoned.decide(&host, None), Decision::Uncordon);
    }

    const GRANTED: &str = "2026-01-01T11:00:00Z";

    /// A node at the config `a` that has been given `task`, which is one field of JSON.
    fn with_task(state: &str, task: &str) -> TestNode {
        let tasks = format!(r#"{{"granted": "{GRANTED}", {task}}}"#);
        TestNode::new("a", "a", state)
            .with(TASKS, &tasks)
            .with(PATCHING, "{}")
    }

    #[test]
    fn a_patch_is_dropped_if_the_policy_changes_before_the_install() {
        let node = || with_task("Working", r#""patch": {}"#);
        let host = host_with("a");
        assert_eq!(node().decide(&host, None), NORMAL_UPDATE);

        for scope in ["", r#"{"exclude": ["a"]}"#] {
            let changed = node().with(PATCHING, scope);
            assert_eq!(changed.decide(&host, None), Decision::Idle);
        }
    }

    #[test]
    fn a_signal_or_a_request_starts_nothing_without_tasks() {
        let mut host = host_with("a");
        host.wants_reboot = true;

        let asked = TestNode::new("a", "a", "Done").with(REBOOT, "1");
        assert_eq!(asked.decide(&host, None), Decision::Idle);
    }

    #[test]
    fn a_task_whose_reason_has_gone_ends_its_turn_and_its_drain() {
        let mut host = host_with("a");
        let requested = || with_task("Done", r#""requestedReboot": "1""#);
        let required = || with_task("Working", r#""requiredReboot": true"#);

        assert_eq!(
            requested().with(REBOOT, "1").decide(&host, None),
            NORMAL_UPDATE
        );
        assert_eq!(requested().decide(&host, None), Decision::Idle);
        let draining = required().with(DESIRED_DRAIN, "drain-a");
        assert_eq!(draining.decide(&host, None), Decision::Uncordon);
        host.wants_reboot = true;
        assert_eq!(required().decide(&host, None), NORMAL_UPDATE);
    }

    #[test]
    fn tasks_are_carried_out_once() {
        let node = with_task("Working", r#""patch": {}"#);
        let finished_at = |granted: &str| HostStatus {
            finished_tasks: Some(TaskReceipt {
                granted: granted.parse().unwrap(),
                reboot_request: None,
            }),
            ..host_with("a")
        };

        assert_eq!(node.decide(&finished_at(GRANTED), None), Decision::Idle);
        assert_eq!(
            node.decide(&finished_at("2025-12-25T11:00:00Z"), None),
            NORMAL_UPDATE
        );
    }

    #[test]
    fn failed_tasks_hold_a_node_until_they_are_replaced_or_removed() {
        let failed_at = |granted: &str| HostStatus {
            failure: Some(Failure {
                config: "a".into(),
                reason: "why".into(),
                is_retryable: false,
                output: None,
                tasks_granted: granted.parse().ok(),
            }),
            ..host_with("a")
        };
        let node = with_task("Degraded", r#""patch": {}"#);

        let expected = Decision::ReportFailure("why".into());
        assert_eq!(node.decide(&failed_at(GRANTED), None), expected);
        assert_eq!(
            node.decide(&failed_at("2025-12-25T11:00:00Z"), None),
            NORMAL_UPDATE
        );
        let without_tasks = TestNode::new("a", "a", "Degraded");
        assert_eq!(
            without_tasks.decide(&failed_at(GRANTED), None),
            Decision::Idle
        );
    }

    fn host_with_outdated_output(fingerprint: &str) -> HostStatus {
        let output = OutdatedOutput {
            fingerprint: fingerprint.to_owned(),
            endless_loop: None,
        };
        HostStatus {
            outdated_output: Some(output),
            ..host_with("a")
        }
    }

    #[test]
    fn a_changed_output_is_written_only_in_a_turn() {
        let host = host_with_outdated_output("new");
        let done = || TestNode::new("a", "a", "Done");

        assert_eq!(done().decide(&host, None), Decision::RequestRefresh);
        assert_eq!(
            done().with(REFRESH, "requested").decide(&host, None),
            Decision::RequestRefresh
        );
        assert_eq!(
            done().decide(&host, Some("drift")),
            Decision::ReportDrift("drift".into())
        );
        // An error on a host that waits for its turn gives it none.
        let degraded = TestNode::new("a", "a", "Degraded").with(REFRESH, "requested");
        assert_eq!(degraded.decide(&host, None), Decision::RequestRefresh);
        assert_eq!(
            done().with(REFRESH, "granted").decide(&host, None),
            NORMAL_UPDATE
        );
        assert_eq!(
            done()
                .with(REFRESH, "granted")
                .decide(&host_with("a"), None),
            Decision::Idle
        );
    }

    #[test]
    fn a_loop_fails_a_refresh_and_not_the_turn_for_a_config() {
        let mut host = host_with_outdated_output("new");
        host.outdated_output.as_mut().unwrap().endless_loop = Some("loop".into());
        let working = || TestNode::new("a", "a", "Working");

        assert_eq!(working().decide(&host, None), Decision::RequestRefresh);
        let refreshing = working().with(TURN, r#"{"inRound":true}"#);
        let expected = Decision::ReportFailure("loop".into());
        assert_eq!(refreshing.decide(&host, None), expected);
    }

    #[test]
    fn a_failed_refresh_is_tried_again_only_with_another_output() {
        let failed = TestNode::new("a", "a", "Degraded").with(REFRESH, "granted");
        let with_failure = |fingerprint| HostStatus {
            failure: Some(Failure {
                config: "a".into(),
                reason: "why".into(),
                is_retryable: false,
                output: Some("bad".into()),
                tasks_granted: None,
            }),
            ..host_with_outdated_output(fingerprint)
        };

        assert_eq!(
            failed.decide(&with_failure("bad"), None),
            Decision::ReportFailure("why".into())
        );
        assert_eq!(failed.decide(&with_failure("other"), None), NORMAL_UPDATE);
    }
}
