//! The `Upgradeable` condition, which gathers whatever speaks against a minor or major update.

use mco_common::listing;
use mco_crds::names::condition::UPGRADEABLE;
use mco_crds::{ClusterVersionSpec, Condition};

use super::history::Mode;
use super::inputs::Operators;
use super::record::Record;
use super::report::ApplyReport;
use super::spec::has_unmanaged_objects;

/// One thing that speaks against an update.
struct Objection<'a> {
    /// The ClusterOperator that objects, or `None` if the objection is the ClusterVersion's own.
    operator: Option<&'a str>,
    reason: &'a str,
    message: String,
}

/// Returns `Upgradeable=False` if anything objects. Otherwise the condition is absent, never True.
pub(super) fn condition(
    spec: &ClusterVersionSpec,
    record: &Record,
    report: Option<&ApplyReport>,
    operators: &Operators,
) -> Option<Condition> {
    let mut objections = cluster_version_objections(spec, record, report);
    objections.extend(operator_objections(operators));

    let condition = Condition::new(UPGRADEABLE, false);
    match &objections[..] {
        [] => None,
        [only] => Some(condition.reason(only.reason).message(only.whole_message())),
        several => Some(
            condition
                .reason(combined_reason(several))
                .message(combined_message(several)),
        ),
    }
}

fn cluster_version_objections(
    spec: &ClusterVersionSpec,
    record: &Record,
    report: Option<&ApplyReport>,
) -> Vec<Objection<'static>> {
    let mut objections = Vec::new();
    if record.mode() != Mode::Reconcile {
        let version = &record.desired().version;
        objections.push(Objection {
            operator: None,
            reason: "ClusterVersionUpdating",
            message: format!("The update to {version} must finish first"),
        });
    }
    if has_unmanaged_objects(spec) {
        let message =
            "Some objects of the release are unmanaged; remove them from spec.overrides first";
        objections.push(Objection {
            operator: None,
            reason: "ClusterVersionOverrides",
            message: message.into(),
        });
    }
    if let Some(report) = report
        && !report.deleting.is_empty()
    {
        let names = listing(&report.deleting, report.deleting.len(), ", ");
        objections.push(Objection {
            operator: None,
            reason: "ResourceDeletionInProgress",
            message: format!("These are still being deleted; check their finalizers: {names}"),
        });
    }
    objections
}

fn operator_objections(operators: &Operators) -> Vec<Objection<'_>> {
    let mut objections = Vec::new();
    for (name, status) in operators {
        let Some(condition) = status.conditions.get_if_false(UPGRADEABLE) else {
            continue;
        };
        let reason = match condition.reason.as_str() {
            "" => "ClusterOperatorNotUpgradeable",
            reason => reason,
        };
        objections.push(Objection {
            operator: Some(name),
            reason,
            message: condition.message.clone(),
        });
    }
    objections
}

fn combined_reason(objections: &[Objection]) -> &'static str {
    if objections.iter().all(|each| each.operator.is_some()) {
        "ClusterOperatorsNotUpgradeable"
    } else {
        "MultipleReasons"
    }
}

fn combined_message(objections: &[Objection]) -> String {
    let lines = objections.iter().map(Objection::list_item);
    let lines = listing(lines, objections.len(), "\n* ");
    format!(
        "Cluster should not be upgraded between minor or major versions for multiple \
         reasons:\n* {lines}"
    )
}

impl Objection<'_> {
    /// The condition's message when this is the only objection.
    fn whole_message(&self) -> String {
        match self.operator {
            Some(name) => about_operator(name, &self.message),
            None => self.message.clone(),
        }
    }

    /// The line for this objection among several. The line quotes an operator's reason, because
    /// the condition cannot pass several reasons through.
    fn list_item(&self) -> String {
        match self.operator {
            Some(name) => about_operator(name, &format!("{}: {}", self.reason, self.message)),
            None => self.message.clone(),
        }
    }
}

fn about_operator(name: &str, text: &str) -> String {
    format!(
        "Cluster operator {name} should not be upgraded between minor or major versions: {text}"
    )
}
