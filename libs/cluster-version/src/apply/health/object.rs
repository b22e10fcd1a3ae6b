//! Reads from an applied object's status whether it is done.

use mco_common::counted;
use mco_release::Identity;
use serde_json::Value;

use crate::decide::{FailureReason, Health, Problem};

/// An object of a kind that is not checked here is done as soon as it is applied.
pub(crate) fn of_object(identity: &Identity, json: &Value) -> Health {
    let live = LiveObject { identity, json };
    let group_and_kind = (identity.group.as_str(), identity.kind.as_str());

    if !json["metadata"]["deletionTimestamp"].is_null() {
        return Err(match group_and_kind {
            ("apps", "Deployment" | "DaemonSet") => Problem::failed(
                FailureReason::WorkloadNotAvailable,
                format!("{identity} is being deleted"),
            ),
            _ => Problem::pending("it is being deleted, and will be made again"),
        });
    }

    match group_and_kind {
        ("apps", "Deployment") => deployment(&live),
        ("apps", "DaemonSet") => daemon_set(&live),
        ("apps", "StatefulSet") => stateful_set(&live),
        ("batch", "Job") => job(&live),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => crd(&live),
        _ => Ok(()),
    }
}

fn deployment(live: &LiveObject) -> Health {
    check_status_is_current(live)?;

    if live.has_condition("ReplicaFailure", "True") {
        let reason = FailureReason::WorkloadNotProgressing;
        return Err(live.failure(reason, "cannot create its pods", "ReplicaFailure"));
    }
    let is_stuck = live.has_condition("Progressing", "False");
    if is_stuck && live.has_condition("Available", "False") {
        let reason = FailureReason::WorkloadNotAvailable;
        return Err(live.failure(reason, "is not available", "Progressing"));
    }
    if is_stuck {
        let reason = FailureReason::WorkloadNotProgressing;
        return Err(live.failure(reason, "is not progressing", "Progressing"));
    }

    let pods = Pods::of_replicas(live);
    check_rolled_out(live, &pods)?;
    let old_pods = live.status_count("replicas") - pods.updated;
    if old_pods > 0 {
        let old_pods = counted(old_pods as usize, "old pod");
        return Err(Problem::pending(format!("{old_pods} left")));
    }
    Ok(())
}

fn daemon_set(live: &LiveObject) -> Health {
    check_status_is_current(live)?;
    check_rolled_out(live, &Pods::of_daemon_set(live))
}

fn stateful_set(live: &LiveObject) -> Health {
    check_status_is_current(live)?;
    check_rolled_out(live, &Pods::of_replicas(live))
}

fn job(live: &LiveObject) -> Health {
    if live.has_condition("Failed", "True") {
        return Err(live.failure(FailureReason::UpdatePayloadFailed, "has failed", "Failed"));
    }
    let has_succeeded = live.status_count("succeeded") > 0 && live.status_count("active") == 0;
    if live.has_condition("Complete", "True") || has_succeeded {
        return Ok(());
    }
    Err(Problem::pending("it has not finished"))
}

fn crd(live: &LiveObject) -> Health {
    if live.has_condition("Established", "True") {
        return Ok(());
    }
    if live.has_condition("NamesAccepted", "False") {
        let reason = FailureReason::UpdatePayloadResourceInvalid;
        return Err(live.failure(reason, "has names that are taken", "NamesAccepted"));
    }
    Err(Problem::pending("it is not established yet"))
}

/// Until a workload's controller has seen the latest spec, the workload's status describes an
/// earlier one, and that includes its conditions.
fn check_status_is_current(live: &LiveObject) -> Health {
    if let Some(generation) = live.json["metadata"]["generation"].as_i64()
        && live.status_count("observedGeneration") < generation
    {
        let detail = "its controller has not seen the change yet";
        return Err(Problem::pending(detail));
    }
    Ok(())
}

fn check_rolled_out(live: &LiveObject, pods: &Pods) -> Health {
    let Pods {
        wanted,
        updated,
        available,
    } = *pods;

    // With `OnDelete` or a partition, some pods are not meant to be replaced automatically.
    let strategy = &live.json["spec"]["updateStrategy"];
    let held_back = if strategy["type"] == "OnDelete" {
        wanted
    } else {
        strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
    };

    if updated < wanted - held_back {
        let detail = format!("{updated} of {wanted} pods are updated");
        return Err(Problem::pending(detail));
    }
    if available < wanted {
        let detail = format!("{available} of {wanted} pods are available");
        return Err(Problem::pending(detail));
    }
    Ok(())
}

/// The counts of a workload's pods.
struct Pods {
    wanted: i64,
    updated: i64,
    available: i64,
}

impl Pods {
    /// The pods of a Deployment or a StatefulSet.
    fn of_replicas(live: &LiveObject) -> Self {
        Self {
            wanted: live.json["spec"]["replicas"].as_i64().unwrap_or(1),
            updated: live.status_count("updatedReplicas"),
            available: live.status_count("availableReplicas"),
        }
    }

    fn of_daemon_set(live: &LiveObject) -> Self {
        Self {
            wanted: live.status_count("desiredNumberScheduled"),
            updated: live.status_count("updatedNumberScheduled"),
            available: live.status_count("numberAvailable"),
        }
    }
}

/// An object as the API server returned it.
struct LiveObject<'a> {
    identity: &'a Identity,
    json: &'a Value,
}

impl LiveObject<'_> {
    /// A number in the status. Kubernetes leaves out a count that is zero.
    fn status_count(&self, field: &str) -> i64 {
        self.json["status"][field].as_i64().unwrap_or_default()
    }

    /// One field of the condition of this type.
    fn condition_field(&self, condition_type: &str, field: &str) -> Option<&str> {
        let mut conditions = self.json["status"]["conditions"].as_array()?.iter();
        let condition = conditions.find(|condition| condition["type"] == condition_type)?;
        condition[field].as_str()
    }

    fn has_condition(&self, condition_type: &str, status: &str) -> bool {
        self.condition_field(condition_type, "status") == Some(status)
    }

    /// A failure that quotes the message of one condition. A long message is cut short.
    fn failure(&self, reason: FailureReason, phrase: &str, condition_type: &str) -> Problem {
        let quoted = self.condition_field(condition_type, "message");
        let quoted = quoted.unwrap_or(condition_type);
        Problem::failed(reason, format!("{} {phrase}: {quoted:.500}", self.identity))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::decide::Cause;

    /// The health of the object `n/a`, whose spec has generation 2 and asks for two replicas.
    fn health(group: &str, kind: &str, status: Value) -> Health {
        let identity = Identity {
            group: group.into(),
            kind: kind.into(),
            namespace: "n".into(),
            name: "a".into(),
        };
        let live = json!({
            "metadata": {"generation": 2},
            "spec": {"replicas": 2},
            "status": status,
        });
        of_object(&identity, &live)
    }

    /// The health of a Deployment whose status has these fields, and is otherwise rolled out.
    fn deployment_with(fields: Value) -> Health {
        let mut status = json!({
            "observedGeneration": 2,
            "replicas": 2,
            "updatedReplicas": 2,
            "availableReplicas": 2,
            "conditions": [],
        });
        for (field, value) in fields.as_object().unwrap() {
            status[field] = value.clone();
        }
        health("apps", "Deployment", status)
    }

    fn daemon_set_of_three(updated: i64, available: i64) -> Health {
        let status = json!({
            "observedGeneration": 2,
            "desiredNumberScheduled": 3,
            "updatedNumberScheduled": updated,
            "numberAvailable": available,
        });
        health("apps", "DaemonSet", status)
    }

    fn stuck_and_unavailable() -> Value {
        json!([
            {"type": "Progressing", "status": "False"},
            {"type": "Available", "status": "False"},
        ])
    }

    fn pending(detail: &str) -> Health {
        Err(Problem::pending(detail))
    }

    #[track_caller]
    fn assert_failed(health: Health, reason: FailureReason) {
        assert_eq!(health.unwrap_err().cause, Cause::Failed(reason));
    }

    #[test]
    fn a_deployment_is_done_only_when_it_has_finished_rolling_out() {
        assert_eq!(deployment_with(json!({})), Ok(()));
        assert_eq!(
            deployment_with(json!({"replicas": 3, "updatedReplicas": 1})),
            pending("1 of 2 pods are updated")
        );
        assert_eq!(
            deployment_with(json!({"replicas": 3})),
            pending("1 old pod left")
        );
        assert_eq!(
            deployment_with(json!({"availableReplicas": 1})),
            pending("1 of 2 pods are available")
        );
    }

    #[test]
    fn conditions_about_an_earlier_spec_are_no_failure() {
        let health = deployment_with(json!({
            "observedGeneration": 1,
            "conditions": stuck_and_unavailable(),
        }));

        let detail = "its controller has not seen the change yet";
        assert_eq!(health, pending(detail));
    }

    #[test]
    fn a_stuck_deployment_is_not_progressing() {
        let health = deployment_with(json!({
            "replicas": 3,
            "updatedReplicas": 1,
            "conditions": [{"type": "Progressing", "status": "False"}],
        }));

        assert_failed(health, FailureReason::WorkloadNotProgressing);
    }

    #[test]
    fn a_stuck_deployment_without_available_pods_is_not_available() {
        let health = deployment_with(json!({
            "availableReplicas": 0,
            "conditions": stuck_and_unavailable(),
        }));

        assert_failed(health, FailureReason::WorkloadNotAvailable);
    }

    #[test]
    fn a_deployment_that_cannot_create_pods_is_not_progressing() {
        let health = deployment_with(json!({
            "replicas": 0,
            "updatedReplicas": 0,
            "availableReplicas": 0,
            "conditions": [{"type": "ReplicaFailure", "status": "True"}],
        }));

        assert_failed(health, FailureReason::WorkloadNotProgressing);
    }

    #[test]
    fn a_daemon_set_is_done_only_when_it_has_finished_rolling_out() {
        assert_eq!(daemon_set_of_three(3, 3), Ok(()));
        assert_eq!(
            daemon_set_of_three(2, 3),
            pending("2 of 3 pods are updated")
        );
        assert_eq!(
            daemon_set_of_three(3, 2),
            pending("2 of 3 pods are available")
        );
    }

    #[test]
    fn a_job_that_is_retrying_has_not_finished() {
        let health = health("batch", "Job", json!({"active": 1, "failed": 1}));

        assert_eq!(health, pending("it has not finished"));
    }

    #[test]
    fn a_failed_job_is_named() {
        let status = json!({"conditions": [{"type": "Failed", "status": "True"}]});

        let problem = health("batch", "Job", status).unwrap_err();

        assert!(problem.detail.contains("Job n/a has failed"), "{problem:?}");
    }

    #[test]
    fn a_complete_job_is_done() {
        let status = json!({"conditions": [{"type": "Complete", "status": "True"}]});

        assert_eq!(health("batch", "Job", status), Ok(()));
    }
}
