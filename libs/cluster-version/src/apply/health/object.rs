//! Reads from an applied object's status whether it is done.

use mco_common::counted;
use mco_release::Identity;
use serde_json::Value;

use crate::decide::{FailureReason, Health, Problem};

/// Whether a workload has to finish rolling out. Other kinds of object ignore this.
#[derive(Clone, Copy)]
pub(crate) enum Rollout {
    /// Only a failure counts.
    NotAwaited,
    /// All pods but this many, which are on nodes that are not Ready, must be in order.
    Awaited { excused_pods: i64 },
}

/// An object of a kind that is not checked here is done as soon as it is applied.
pub(crate) fn of_object(identity: &Identity, json: &Value, rollout: Rollout) -> Health {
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
        ("apps", "Deployment") => deployment(&live, rollout),
        ("apps", "DaemonSet") => check_rollout(&live, &Pods::of_daemon_set(&live), rollout),
        ("apps", "StatefulSet") => check_rollout(&live, &Pods::of_replicas(&live), rollout),
        ("batch", "Job") => job(&live),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => crd(&live),
        _ => Ok(()),
    }
}

fn deployment(live: &LiveObject, rollout: Rollout) -> Health {
    if live.has_current_status() {
        check_deployment_conditions(live)?;
    }

    let pods = Pods::of_replicas(live);
    check_rollout(live, &pods, rollout)?;
    let old_pods = live.status_count("replicas") - pods.updated;
    if old_pods > 0 && matches!(rollout, Rollout::Awaited { .. }) {
        let old_pods = counted(old_pods as usize, "old pod");
        return Err(Problem::pending(format!("{old_pods} left")));
    }
    Ok(())
}

fn check_deployment_conditions(live: &LiveObject) -> Health {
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
    Ok(())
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

fn check_rollout(live: &LiveObject, pods: &Pods, rollout: Rollout) -> Health {
    let Rollout::Awaited { excused_pods } = rollout else {
        return Ok(());
    };
    if !live.has_current_status() {
        let detail = "its controller has not seen the change yet";
        return Err(Problem::pending(detail));
    }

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

    // A DaemonSet cannot replace a pod on a node that is down. Other workloads use another node.
    let cannot_be_replaced = match live.identity.kind.as_str() {
        "DaemonSet" => excused_pods,
        _ => 0,
    };

    if updated + cannot_be_replaced < wanted - held_back {
        let detail = format!("{updated} of {wanted} pods are updated");
        return Err(Problem::pending(detail));
    }
    // While no pod is up, the change itself may be what has taken the nodes down.
    let may_be_unavailable = if available > 0 { excused_pods } else { 0 };
    if available + may_be_unavailable < wanted {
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
    /// Until a workload's controller has seen the latest spec, the workload's status describes an
    /// earlier one, and that includes its conditions.
    fn has_current_status(&self) -> bool {
        let generation = self.json["metadata"]["generation"].as_i64();
        self.status_count("observedGeneration") >= generation.unwrap_or_default()
    }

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
        health_with(Rollout::Awaited { excused_pods: 0 }, group, kind, status)
    }

    fn health_with(rollout: Rollout, group: &str, kind: &str, status: Value) -> Health {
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
        of_object(&identity, &live, rollout)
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
    fn nodes_that_are_down_do_not_excuse_every_pod() {
        let health = |available: i64| {
            let status = json!({
                "observedGeneration": 2,
                "desiredNumberScheduled": 3,
                "updatedNumberScheduled": 3,
                "numberAvailable": available,
            });
            let excused_pods = 3 - available;
            health_with(
                Rollout::Awaited { excused_pods },
                "apps",
                "DaemonSet",
                status,
            )
        };

        assert_eq!(health(1), Ok(()));
        assert_eq!(health(0), pending("0 of 3 pods are available"));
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
    fn a_workload_that_is_not_awaited_can_still_fail() {
        let of_deployment = |status| health_with(Rollout::NotAwaited, "apps", "Deployment", status);
        let rolling = json!({"observedGeneration": 2, "replicas": 3, "updatedReplicas": 1});
        let stuck = json!({"observedGeneration": 2, "conditions": stuck_and_unavailable()});

        assert_eq!(of_deployment(rolling), Ok(()));
        assert_failed(of_deployment(stuck), FailureReason::WorkloadNotAvailable);
    }

    #[test]
    fn an_excused_pod_of_a_deployment_need_not_be_available_but_must_be_replaced() {
        let with_one_excused = |updated: i64, available: i64| {
            let status = json!({
                "observedGeneration": 2,
                "replicas": 2,
                "updatedReplicas": updated,
                "availableReplicas": available,
            });
            health_with(
                Rollout::Awaited { excused_pods: 1 },
                "apps",
                "Deployment",
                status,
            )
        };

        assert_eq!(with_one_excused(2, 1), Ok(()));
        assert_eq!(with_one_excused(2, 0), pending("0 of 2 pods are available"));
        assert_eq!(with_one_excused(1, 1), pending("1 of 2 pods are updated"));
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
