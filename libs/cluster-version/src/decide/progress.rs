//! From the last pass over the release to `Progressing` and `Failing`.

use jiff::{SignedDuration, Timestamp};
use mco_common::listing;
use mco_crds::names::CLUSTER_OPERATOR;
use mco_crds::names::condition::PROGRESSING;
use mco_crds::{Condition, Conditions};

use super::INVALID_REASON;
use super::record::Record;

const FAILING: &str = "Failing";
const DEGRADED_MINUTES: i64 = 40;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    /// No release has ever been completed.
    Install,
    Update,
    /// The target has been completed, and is being kept applied.
    Reconcile,
}

/// One pass over the release.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Report {
    pub(crate) mode: Mode,
    pub(crate) total: usize,
    pub(crate) done: usize,
    /// Each with the time when it was first seen.
    pub(crate) holdups: Vec<(Holdup, Timestamp)>,
    /// Deletions that have not finished.
    pub(crate) deleting: Vec<String>,
}

/// Why one object is not done.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Holdup {
    /// A ClusterOperator's name, or another object's kind and name.
    pub(crate) name: String,
    pub(crate) cause: Cause,
    pub(crate) detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cause {
    NoVersions,
    NotAvailable,
    /// Since when.
    Degraded(Option<Timestamp>),
    Updating,
    /// A workload is rolling, a Job is running, or a CRD is not served yet.
    Pending,
    /// With the reason. The detail is the whole message.
    Failed(&'static str),
}

impl Cause {
    /// For a ClusterOperator: the end of the reason, and the phrase for one and for several.
    fn words(self) -> Option<[&'static str; 3]> {
        match self {
            Self::NoVersions => Some([
                "NoVersions",
                "does not declare expected versions",
                "do not declare expected versions",
            ]),
            Self::NotAvailable => Some(["NotAvailable", "is not available", "are not available"]),
            Self::Degraded(_) => Some(["Degraded", "is degraded", "are degraded"]),
            Self::Updating => Some(["Updating", "is updating versions", "are updating versions"]),
            Self::Pending | Self::Failed(_) => None,
        }
    }
}

/// Those of the two conditions that are known now. Until the first pass after a restart, the stored ones stand.
pub(super) fn conditions(
    record: &Record,
    report: Option<&Report>,
    is_invalid: bool,
    was_accepted: bool,
    stored: &Conditions,
    now: Timestamp,
) -> Vec<Condition> {
    let Some(head) = record.history().first() else {
        let waiting = Condition::new(PROGRESSING, false)
            .reason("NoRelease")
            .message("No release has been accepted yet");
        return vec![waiting, Condition::new(FAILING, false)];
    };
    let (version, is_done) = (&head.version, record.mode() == Mode::Reconcile);
    let (progressing, healthy) = (
        Condition::new(PROGRESSING, !is_done),
        Condition::new(FAILING, false),
    );
    let Some(report) = report else {
        let is_new = was_accepted || stored.get(PROGRESSING).is_none();
        return if is_new {
            vec![
                progressing.message(format!("Working towards {version}")),
                healthy,
            ]
        } else {
            Vec::new()
        };
    };

    let started = head.started_time.as_ref().map_or(now, |time| time.0);
    let has_lasted = |since: Timestamp, minutes| {
        now.duration_since(since.max(started)) >= SignedDuration::from_mins(minutes)
    };
    let is_failure = |(holdup, seen): &&(Holdup, Timestamp)| match holdup.cause {
        Cause::Pending => false,
        Cause::Updating => is_done,
        Cause::Degraded(since) => is_done || has_lasted(since.unwrap_or(*seen), DEGRADED_MINUTES),
        Cause::NoVersions | Cause::NotAvailable | Cause::Failed(_) => true,
    };
    let failures: Vec<_> = report
        .holdups
        .iter()
        .filter(is_failure)
        .map(|(holdup, _)| holdup)
        .collect();
    if !failures.is_empty() {
        let (reason, verb) = (
            reason(&failures),
            if is_done {
                "Error while reconciling"
            } else {
                "Unable to apply"
            },
        );
        let failing = Condition::new(FAILING, true)
            .reason(&reason)
            .message(failure_message(&failures));
        return vec![
            progressing
                .reason(reason)
                .message(format!("{verb} {version}: {}", summary(&failures, is_done))),
            failing,
        ];
    } else if is_done && is_invalid {
        let message = format!("Stopped at {version}: the cluster version is invalid");
        return vec![progressing.reason(INVALID_REASON).message(message), healthy];
    } else if is_done {
        return vec![
            progressing.message(format!("Cluster version is {version}")),
            healthy,
        ];
    }

    let slow_after = |holdup: &Holdup| {
        if holdup.name == CLUSTER_OPERATOR {
            90
        } else {
            30
        }
    };
    let slow = report
        .holdups
        .iter()
        .filter(|(holdup, seen)| has_lasted(*seen, slow_after(holdup)));
    let slow = slow.map(|(holdup, _)| slow_after(holdup)).min();
    let waits: Vec<_> = report.holdups.iter().map(|(holdup, _)| holdup).collect();
    let names = listing(
        waits
            .iter()
            .map(|wait| format!("{} ({})", wait.name, wait.detail)),
        waits.len(),
        ", ",
    );
    let (waiting, failing) = match slow {
        _ if waits
            .iter()
            .all(|wait| matches!(wait.cause, Cause::Degraded(_))) =>
        {
            (
                format!("waiting up to {DEGRADED_MINUTES} minutes on {names}"),
                healthy,
            )
        }
        Some(minutes) => {
            let waiting =
                format!("waiting on {names} over {minutes} minutes which is longer than expected");
            (
                waiting.clone(),
                Condition::unknown(FAILING)
                    .reason("SlowClusterOperator")
                    .message(waiting),
            )
        }
        None => (format!("waiting on {names}"), healthy),
    };
    let Report { done, total, .. } = report;
    let count = (*done > 0).then(|| {
        format!(
            "{done} of {total} done ({}% complete), ",
            done * 100 / total.max(done)
        )
    });
    let message = format!(
        "Working towards {version}: {}{waiting}",
        count.unwrap_or_default()
    );
    vec![progressing.reason(reason(&waits)).message(message), failing]
}

/// The words that all of them share, if they are ClusterOperators with one kind of trouble.
fn shared_words(holdups: &[&Holdup]) -> Option<[&'static str; 3]> {
    holdups.first()?.cause.words().filter(|words| {
        holdups
            .iter()
            .all(|holdup| holdup.cause.words() == Some(*words))
    })
}

fn reason(holdups: &[&Holdup]) -> String {
    match (shared_words(holdups), holdups) {
        (Some([ending, ..]), _) => format!(
            "ClusterOperator{}{ending}",
            if holdups.len() > 1 { "s" } else { "" }
        ),
        (
            None,
            [
                Holdup {
                    cause: Cause::Failed(reason),
                    ..
                },
            ],
        ) => (*reason).into(),
        (None, _) if holdups.iter().all(|holdup| holdup.cause == Cause::Pending) => {
            "WorkloadUpdating".into()
        }
        (None, _) => "MultipleErrors".into(),
    }
}

fn sorted_names(holdups: &[&Holdup]) -> String {
    let mut names: Vec<_> = holdups.iter().map(|holdup| &holdup.name).collect();
    names.sort();
    listing(&names, names.len(), ", ")
}

fn summary(failures: &[&Holdup], is_done: bool) -> String {
    let names = sorted_names(failures);
    match (shared_words(failures), failures) {
        (Some(["Degraded", ..]), _) if !is_done => {
            format!("wait has exceeded {DEGRADED_MINUTES} minutes for these operators: {names}")
        }
        (Some([_, one, _]), [_]) => format!("the cluster operator {names} {one}"),
        (Some([_, _, several]), _) => format!("the cluster operators {names} {several}"),
        (None, [only]) => only.detail.clone(),
        (None, _) => format!("there are errors in {names}"),
    }
}

fn failure_message(failures: &[&Holdup]) -> String {
    let line = |Holdup {
                    name,
                    cause,
                    detail,
                }: &&Holdup| match cause.words() {
        Some([_, one, _]) => format!("Cluster operator {name} {one}: {detail}"),
        None => detail.clone(),
    };
    let lines = listing(failures.iter().map(line), failures.len(), "\n* ");
    match (shared_words(failures), failures) {
        (_, [_]) => lines,
        (Some([_, _, several]), _) => format!(
            "Cluster operators {} {several}:\n* {lines}",
            sorted_names(failures)
        ),
        (None, _) => format!("Multiple errors are preventing progress:\n* {lines}"),
    }
}
