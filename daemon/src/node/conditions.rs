//! The conditions of a MachineConfigNode.
//!
//! There is one condition for each [`UpdateStep`], and there are two that sum the node up:
//! `Updated` and `NodeDegraded`. The daemon reports which [`Phase`] it is in, and each phase sets
//! the conditions of several steps.

use jiff::Timestamp;
use mco_crds::{Condition, Conditions, DaemonState};
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::annotations::AnnotatedNode;

/// The reason of a condition that is False because nothing has happened.
const NOT_YET_OCCURRED: &str = "NotYetOccurred";

/// What the daemon is doing at the moment of a report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    /// No step has begun or ended. Only the Node's annotations may have changed.
    Unchanged,
    /// The update is prepared, and a failing hook keeps the node from asking for its drain.
    HeldByHook,
    /// The update is prepared, and waits for the controller to drain the node.
    Draining,
    /// The host is about to be written to.
    Applying,
    /// The host has been written to, and is about to reboot.
    Rebooting,
    /// The host has rebooted, and the update is confirmed.
    AppliedWithReboot,
    /// Any service actions have been taken, and the update is confirmed.
    AppliedWithoutReboot,
    /// The daemon waits for the controller to uncordon the node.
    Uncordoning,
}

/// A step of an update. Its string is the type of its condition.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
enum UpdateStep {
    /// The config is checked, and what it will replace is backed up.
    #[strum(serialize = "UpdatePrepared")]
    Prepare,
    /// The cordon, the drain and the writes, taken together.
    #[strum(serialize = "UpdateExecuted")]
    Execute,
    /// The controller cordons the node.
    #[strum(serialize = "Cordoned")]
    Cordon,
    /// The controller evicts the node's pods.
    #[strum(serialize = "Drained")]
    Drain,
    /// Paths and passwords are written, and the OS backend runs.
    #[strum(serialize = "AppliedFilesAndOS")]
    ApplyFilesAndOs,
    /// Services are reloaded and restarted. An update has either this step or the reboot.
    #[strum(serialize = "UpdatePostActionComplete")]
    ServiceActions,
    /// The host reboots.
    #[strum(serialize = "RebootedNode")]
    Reboot,
    /// The daemon checks the host, and confirms the update.
    #[strum(serialize = "Resumed")]
    Resume,
    /// The node returns to service, which includes the uncordon.
    #[strum(serialize = "UpdateComplete")]
    Complete,
    /// The controller uncordons the node.
    #[strum(serialize = "Uncordoned")]
    Uncordon,
}

impl UpdateStep {
    fn condition_type(self) -> &'static str {
        self.into()
    }

    /// The condition's reason while the step is under way or done.
    fn reason(self) -> &'static str {
        match self {
            Self::Prepare => "UpdatePrepared",
            Self::Execute => "UpdateExecuted",
            Self::Cordon => "UpdateExecutedCordoned",
            Self::Drain => "UpdateExecutedDrained",
            Self::ApplyFilesAndOs => "UpdateExecutedAppliedFilesAndOS",
            Self::ServiceActions => "UpdatePostActionComplete",
            Self::Reboot => "RebootedNode",
            Self::Resume => "Resumed",
            Self::Complete => "UpdateComplete",
            Self::Uncordon => "UpdateCompleteUncordoned",
        }
    }

    /// The start of the condition's message.
    fn description(self) -> &'static str {
        match self {
            Self::Prepare => "Checking the config and backing up",
            Self::Execute => "Draining and writing",
            Self::Cordon => "Cordoning the node",
            Self::Drain => "Draining the node",
            Self::ApplyFilesAndOs => "Writing files and the OS",
            Self::ServiceActions => "Reloading and restarting services",
            Self::Reboot => "Rebooting the host",
            Self::Resume => "Checking the host",
            Self::Complete => "Returning the node to service",
            Self::Uncordon => "Uncordoning the node",
        }
    }
}

/// How far one step has come. Its string is the status of the step's condition.
#[derive(PartialEq, Display, EnumString)]
enum StepStatus {
    /// The step has not begun or has failed, or the whole update is over.
    #[strum(serialize = "False")]
    NotUnderWay,
    /// The step has begun.
    #[strum(serialize = "Unknown")]
    UnderWay,
    /// The step is done, and the update goes on.
    #[strum(serialize = "True")]
    Done,
    /// Someone else wrote this status. It stays until a phase sets the step.
    #[strum(default)]
    Other(String),
}

pub(super) fn set_conditions(
    conditions: &mut Conditions,
    node: &AnnotatedNode,
    phase: Phase,
    now: Timestamp,
) {
    for &step in UpdateStep::VARIANTS {
        let previous = match conditions.get(step.condition_type()) {
            Some(condition) => StepStatus::from(condition.status.as_str()),
            None => StepStatus::NotUnderWay,
        };
        let status = next_status(step, previous, node, phase);
        conditions.set(step_condition(step, &status), now);
    }
    conditions.set(updated_condition(node), now);
    conditions.set(degraded_condition(node), now);
}

/// A step's status in a phase.
///
/// An update starts with `HeldByHook`, `Draining` or `Applying`, so those phases clear what an earlier
/// update left. The later phases keep the status of the steps that they do not concern.
fn next_status(
    step: UpdateStep,
    previous: StepStatus,
    node: &AnnotatedNode,
    phase: Phase,
) -> StepStatus {
    use StepStatus::{Done, NotUnderWay, UnderWay};
    use UpdateStep::{
        ApplyFilesAndOs, Complete, Cordon, Drain, Execute, Prepare, Reboot, Resume, ServiceActions,
        Uncordon,
    };

    if node.is_done() {
        return NotUnderWay;
    }

    let is_cordoned = node.drain.cordon.is_some();
    match phase {
        // A failure ends the step that was under way.
        Phase::Unchanged if has_failed(node) && previous == UnderWay => NotUnderWay,
        Phase::Unchanged => previous,
        Phase::HeldByHook => match step {
            Prepare => Done,
            _ => NotUnderWay,
        },
        Phase::Draining => match step {
            Prepare => Done,
            Cordon if is_cordoned => Done,
            Execute | Cordon | Drain => UnderWay,
            _ => NotUnderWay,
        },
        Phase::Applying => match step {
            Prepare => Done,
            Cordon | Drain if is_cordoned => Done,
            Execute | ApplyFilesAndOs => UnderWay,
            _ => NotUnderWay,
        },
        Phase::Rebooting => match step {
            Execute | ApplyFilesAndOs => Done,
            Reboot => UnderWay,
            _ => previous,
        },
        Phase::AppliedWithReboot => match step {
            Execute | ApplyFilesAndOs | Reboot | Resume => Done,
            _ => previous,
        },
        Phase::AppliedWithoutReboot => match step {
            Execute | ApplyFilesAndOs | ServiceActions | Resume => Done,
            _ => previous,
        },
        Phase::Uncordoning => match step {
            Complete | Uncordon => UnderWay,
            _ => previous,
        },
    }
}

fn step_condition(step: UpdateStep, status: &StepStatus) -> Condition {
    let reason = match status {
        StepStatus::Done | StepStatus::UnderWay => step.reason(),
        StepStatus::NotUnderWay | StepStatus::Other(_) => NOT_YET_OCCURRED,
    };
    let progress = match status {
        StepStatus::Done => "done",
        StepStatus::UnderWay => "under way",
        StepStatus::NotUnderWay | StepStatus::Other(_) => "not under way",
    };
    Condition {
        type_: step.condition_type().to_owned(),
        status: status.to_string(),
        reason: reason.to_owned(),
        message: format!("{}: {progress}", step.description()),
        last_transition_time: None,
    }
}

fn updated_condition(node: &AnnotatedNode) -> Condition {
    let message = if node.is_done() {
        format!("Node {} Updated", node.name())
    } else {
        format!("Node {} is not at {}", node.name(), node.desired)
    };
    Condition::new("Updated", node.is_done())
        .reason("Updated")
        .message(message)
}

fn degraded_condition(node: &AnnotatedNode) -> Condition {
    if has_failed(node) {
        let message = format!("Node {} upgrade failure. {}", node.name(), node.reason);
        Condition::new("NodeDegraded", true)
            .reason("NodeDegraded")
            .message(message)
    } else {
        Condition::new("NodeDegraded", false)
            .reason(NOT_YET_OCCURRED)
            .message("The node reports no failure")
    }
}

fn has_failed(node: &AnnotatedNode) -> bool {
    matches!(
        node.state,
        Some(DaemonState::Degraded | DaemonState::Unreconcilable)
    )
}
