//! The conditions that say how far the target is applied: `Progressing`, `Failing` and
//! `Available`.

use jiff::{SignedDuration, Timestamp};
use mco_crds::names::CLUSTER_OPERATOR;
use mco_crds::names::condition::{AVAILABLE, PROGRESSING};
use mco_crds::{Condition, Conditions};

use super::conditions::{FAILING, INVALID, INVALID_REASON};
use super::history::{Mode, newest_completed};
use super::record::Record;
use super::report::{ApplyProgress, ApplyReport, Cause, UnfinishedObject};
use super::wording::UnfinishedList;

/// How long an update waits for a degraded ClusterOperator before it counts as failing.
const DEGRADED_MINUTES: i64 = 40;
/// After how long a wait for an object is pointed out as slow.
const SLOW_MINUTES: i64 = 30;
/// The same for ClusterOperator `machine-config`, which has to reboot nodes.
const SLOW_MACHINE_CONFIG_MINUTES: i64 = 90;

pub(super) struct ProgressConditions {
    pub(super) progressing: Condition,
    pub(super) failing: Condition,
}

impl ProgressConditions {
    fn not_failing(progressing: Condition) -> Self {
        Self {
            progressing,
            failing: Condition::new(FAILING, false),
        }
    }
}

/// `Available` is True once any release has been completed, and names the newest such release.
pub(super) fn available(record: &Record) -> Condition {
    let Some(completed) = newest_completed(record.history()) else {
        return Condition::new(AVAILABLE, false);
    };
    Condition::new(AVAILABLE, true).message(format!("Done applying {}", completed.version))
}

/// Decides `Progressing` and `Failing`. Returns `None` if the conditions in `existing` should stay,
/// which they do after a restart until the apply task has reported.
pub(super) fn conditions(
    record: &Record,
    apply_progress: ApplyProgress,
    existing: &Conditions,
    now: Timestamp,
) -> Option<ProgressConditions> {
    let Some(newest) = record.history().first() else {
        let progressing = Condition::new(PROGRESSING, false)
            .reason("NoRelease")
            .message("No release has been accepted yet");
        return Some(ProgressConditions::not_failing(progressing));
    };
    let target = TargetProgress {
        version: &newest.version,
        is_completed: record.mode() == Mode::Reconcile,
        accepted_at: newest.started_time.as_ref().map_or(now, |time| time.0),
        now,
    };

    match apply_progress {
        ApplyProgress::Unknown if existing.get(PROGRESSING).is_some() => None,
        ApplyProgress::Unknown | ApplyProgress::JustAccepted => Some(target.starting()),
        ApplyProgress::Reported(report) => Some(target.reported(report, existing)),
    }
}

/// What the conditions need to know about the target.
struct TargetProgress<'a> {
    version: &'a str,
    is_completed: bool,
    accepted_at: Timestamp,
    now: Timestamp,
}

impl TargetProgress<'_> {
    fn progressing(&self, message: String) -> Condition {
        Condition::new(PROGRESSING, !self.is_completed).message(message)
    }

    fn starting(&self) -> ProgressConditions {
        let message = format!("Working towards {}", self.version);
        ProgressConditions::not_failing(self.progressing(message))
    }

    fn reported(&self, report: &ApplyReport, existing: &Conditions) -> ProgressConditions {
        let unfinished = report.unfinished.iter();
        let failures = UnfinishedList::new(unfinished.filter(|object| self.is_failure(object)));
        if !failures.is_empty() {
            return self.failing(&failures);
        }
        if !self.is_completed {
            return self.waiting(report);
        }

        let version = self.version;
        let progressing = if existing.is_true(INVALID) {
            let message = format!("Stopped at {version}: the cluster version is invalid");
            self.progressing(message).reason(INVALID_REASON)
        } else {
            self.progressing(format!("Cluster version is {version}"))
        };
        ProgressConditions::not_failing(progressing)
    }

    /// Whether an unfinished object is an error, and not just something to wait for.
    fn is_failure(&self, object: &UnfinishedObject) -> bool {
        match object.problem.cause {
            Cause::Pending => false,
            Cause::Updating => self.is_completed,
            Cause::Degraded { since } => {
                let since = since.unwrap_or(object.since);
                self.is_completed || self.has_lasted(since, DEGRADED_MINUTES)
            }
            Cause::NoVersions | Cause::NotAvailable | Cause::Failed(_) => true,
        }
    }

    /// Only the time since the target was accepted counts.
    fn has_lasted(&self, since: Timestamp, minutes: i64) -> bool {
        let start = since.max(self.accepted_at);
        self.now.duration_since(start) >= SignedDuration::from_mins(minutes)
    }

    fn failing(&self, failures: &UnfinishedList) -> ProgressConditions {
        let version = self.version;
        let message = if self.is_completed {
            format!("Error while reconciling {version}: {}", failures.summary())
        } else if failures.are_all_degraded() {
            format!(
                "Unable to apply {version}: wait has exceeded {DEGRADED_MINUTES} minutes for \
                 these operators: {}",
                failures.sorted_names()
            )
        } else {
            format!("Unable to apply {version}: {}", failures.summary())
        };

        let reason = failures.reason();
        ProgressConditions {
            progressing: self.progressing(message).reason(&reason),
            failing: Condition::new(FAILING, true)
                .reason(reason)
                .message(failures.full_message()),
        }
    }

    fn waiting(&self, report: &ApplyReport) -> ProgressConditions {
        let awaited = UnfinishedList::new(&report.unfinished);
        let names = awaited.names_with_details();

        let mut failing = Condition::new(FAILING, false);
        let waiting = if awaited.are_all_degraded() {
            format!("waiting up to {DEGRADED_MINUTES} minutes on {names}")
        } else if let Some(minutes) = self.shortest_exceeded_limit(report) {
            let waiting =
                format!("waiting on {names} over {minutes} minutes which is longer than expected");
            failing = Condition::unknown(FAILING)
                .reason("SlowClusterOperator")
                .message(&waiting);
            waiting
        } else {
            format!("waiting on {names}")
        };

        let count = count_of_done(report);
        let message = format!("Working towards {}: {count}{waiting}", self.version);
        ProgressConditions {
            progressing: self.progressing(message).reason(awaited.reason()),
            failing,
        }
    }

    /// The shortest limit, in minutes, that the wait for some object has exceeded.
    fn shortest_exceeded_limit(&self, report: &ApplyReport) -> Option<i64> {
        let mut exceeded = Vec::new();
        for object in &report.unfinished {
            let limit = if object.name == CLUSTER_OPERATOR {
                SLOW_MACHINE_CONFIG_MINUTES
            } else {
                SLOW_MINUTES
            };
            if self.has_lasted(object.since, limit) {
                exceeded.push(limit);
            }
        }
        exceeded.into_iter().min()
    }
}

/// `2 of 3 done (66% complete), `, or nothing while no manifest is done.
fn count_of_done(report: &ApplyReport) -> String {
    let ApplyReport { done, total, .. } = *report;
    if done == 0 {
        return String::new();
    }
    let percent = done * 100 / total.max(done);
    format!("{done} of {total} done ({percent}% complete), ")
}
