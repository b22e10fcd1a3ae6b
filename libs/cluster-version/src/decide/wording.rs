//! Reasons and messages about unfinished objects, in upstream's words.
//!
//! ClusterOperators that have the same problem share one reason and one sentence.

use mco_common::listing;

use super::report::{Cause, Problem, UnfinishedObject};

/// Some unfinished objects that one condition speaks of.
pub(super) struct UnfinishedList<'a>(Vec<&'a UnfinishedObject>);

impl<'a> UnfinishedList<'a> {
    pub(super) fn new(objects: impl IntoIterator<Item = &'a UnfinishedObject>) -> Self {
        Self(objects.into_iter().collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn are_all_degraded(&self) -> bool {
        self.causes()
            .all(|cause| matches!(cause, Cause::Degraded { .. }))
    }

    /// The reason for `Progressing`, and for `Failing` if the objects are failures.
    pub(super) fn reason(&self) -> String {
        if let Some(phrases) = self.shared_phrases() {
            let plural = if self.0.len() > 1 { "s" } else { "" };
            return format!("ClusterOperator{plural}{}", phrases.reason_suffix);
        }
        if let [object] = self.0[..]
            && let Cause::Failed(reason) = object.problem.cause
        {
            return reason.to_string();
        }
        if self.causes().all(|cause| cause == Cause::Pending) {
            "WorkloadUpdating".into()
        } else {
            "MultipleErrors".into()
        }
    }

    /// One line about the failures, for `Progressing`.
    pub(super) fn summary(&self) -> String {
        let names = self.sorted_names();
        match (self.shared_phrases(), &self.0[..]) {
            (Some(phrases), [_]) => format!("the cluster operator {names} {}", phrases.singular),
            (Some(phrases), _) => format!("the cluster operators {names} {}", phrases.plural),
            (None, [object]) => object.problem.detail.clone(),
            (None, _) => format!("there are errors in {names}"),
        }
    }

    /// A line for each failure, for `Failing`.
    pub(super) fn full_message(&self) -> String {
        let lines = self.0.iter().copied().map(failure_line);
        let lines = listing(lines, self.0.len(), "\n* ");
        if self.0.len() == 1 {
            return lines;
        }
        let heading = match self.shared_phrases() {
            Some(phrases) => format!(
                "Cluster operators {} {}",
                self.sorted_names(),
                phrases.plural
            ),
            None => "Multiple errors are preventing progress".into(),
        };
        format!("{heading}:\n* {lines}")
    }

    pub(super) fn sorted_names(&self) -> String {
        let mut names: Vec<_> = self.0.iter().map(|object| &object.name).collect();
        names.sort();
        listing(&names, names.len(), ", ")
    }

    /// `name (detail), name (detail)`, in the order of the release.
    pub(super) fn names_with_details(&self) -> String {
        let entries = self.0.iter().copied().map(name_with_detail);
        listing(entries, self.0.len(), ", ")
    }

    fn causes(&self) -> impl Iterator<Item = Cause> {
        self.0.iter().map(|object| object.problem.cause)
    }

    /// The phrases for all the objects, if they are ClusterOperators with the same problem.
    fn shared_phrases(&self) -> Option<OperatorPhrases> {
        let mut all_phrases = self.causes().map(OperatorPhrases::of);
        let first = all_phrases.next()?;
        if all_phrases.all(|phrases| phrases == first) {
            first
        } else {
            None
        }
    }
}

fn name_with_detail(object: &UnfinishedObject) -> String {
    format!("{} ({})", object.name, object.problem.detail)
}

fn failure_line(object: &UnfinishedObject) -> String {
    let name = &object.name;
    let Problem { cause, detail } = &object.problem;
    match OperatorPhrases::of(*cause) {
        Some(phrases) => format!("Cluster operator {name} {}: {detail}", phrases.singular),
        None => detail.clone(),
    }
}

/// How upstream words one problem of a ClusterOperator.
#[derive(PartialEq)]
struct OperatorPhrases {
    /// Follows `ClusterOperator` or `ClusterOperators` in a reason.
    reason_suffix: &'static str,
    /// Follows the name of one operator.
    singular: &'static str,
    /// Follows the names of several operators.
    plural: &'static str,
}

impl OperatorPhrases {
    /// Returns `None` for the causes that are not about a ClusterOperator's status.
    fn of(cause: Cause) -> Option<Self> {
        match cause {
            Cause::NoVersions => Some(Self {
                reason_suffix: "NoVersions",
                singular: "does not declare expected versions",
                plural: "do not declare expected versions",
            }),
            Cause::NotAvailable => Some(Self {
                reason_suffix: "NotAvailable",
                singular: "is not available",
                plural: "are not available",
            }),
            Cause::Degraded { .. } => Some(Self {
                reason_suffix: "Degraded",
                singular: "is degraded",
                plural: "are degraded",
            }),
            Cause::Updating => Some(Self {
                reason_suffix: "Updating",
                singular: "is updating versions",
                plural: "are updating versions",
            }),
            Cause::Pending | Cause::Failed(_) => None,
        }
    }
}
