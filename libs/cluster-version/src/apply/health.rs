//! Whether an object that has been applied has done what it is for.

use mco_crds::names::condition::{AVAILABLE, DEGRADED};
use mco_crds::{ClusterOperatorStatus, OperandVersion};
use mco_release::Identity;
use serde_json::Value;

use crate::decide::progress::{Cause, Mode};

/// What is in the way, with its detail.
pub(super) type Health = Result<(), (Cause, String)>;

pub(super) fn of_operator(
    expected: &[OperandVersion],
    live: &ClusterOperatorStatus,
    mode: Mode,
) -> Health {
    let said = |type_| match live.conditions.get(type_) {
        None => format!("it has not reported {type_}"),
        Some(condition) if condition.message.is_empty() => {
            format!("{type_} is {}", condition.status)
        }
        Some(condition) => format!("{:.500}", condition.message),
    };
    if expected.is_empty() {
        return Err((
            Cause::NoVersions,
            "give its manifest a status.versions".into(),
        ));
    } else if !live.conditions.holds(AVAILABLE) {
        return Err((Cause::NotAvailable, said(AVAILABLE)));
    } else if live.conditions.denied(DEGRADED).is_none() && mode != Mode::Install {
        return Err((
            Cause::Degraded(live.conditions.get(DEGRADED).and_then(|it| it.since())),
            said(DEGRADED),
        ));
    }
    let difference = |OperandVersion { name, version }: &OperandVersion| match live
        .versions
        .iter()
        .find(|it| it.name == *name)
    {
        Some(found) if found.version == *version => None,
        Some(found) => Some(format!("{name} is {:?}, not {version:?}", found.version)),
        None => Some(format!("{name} is unset, not {version:?}")),
    };
    let differences: Vec<_> = expected.iter().filter_map(difference).collect();
    if differences.is_empty() {
        Ok(())
    } else {
        Err((Cause::Updating, differences.join("; ")))
    }
}

pub(super) fn of_object(identity: &Identity, live: &Value) -> Health {
    let object = Live { identity, live };
    let is_being_deleted = !live["metadata"]["deletionTimestamp"].is_null();
    match (&*identity.group, &*identity.kind) {
        ("apps", "Deployment" | "DaemonSet") if is_being_deleted => Err((
            Cause::Failed("WorkloadNotAvailable"),
            format!("{identity} is being deleted"),
        )),
        _ if is_being_deleted => pending("it is being deleted, and will be made again"),
        // Until then the status, conditions and all, is that of an earlier spec.
        ("apps", "Deployment" | "DaemonSet" | "StatefulSet")
            if Some(object.count("observedGeneration"))
                < live["metadata"]["generation"].as_i64() =>
        {
            pending("its controller has not seen the change yet")
        }
        ("apps", "Deployment") => object.deployment(),
        ("apps", "DaemonSet") => object.rolled(
            object.count("desiredNumberScheduled"),
            "updatedNumberScheduled",
            "numberAvailable",
        ),
        ("apps", "StatefulSet") => {
            object.rolled(object.replicas(), "updatedReplicas", "availableReplicas")
        }
        ("batch", "Job") => {
            object.fail_if("Failed", "True", "UpdatePayloadFailed", "has failed")?;
            if object.has("Complete", "True")
                || object.count("succeeded") > 0 && object.count("active") == 0
            {
                return Ok(());
            }
            pending("it has not finished")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition")
            if !object.has("Established", "True") =>
        {
            object.fail_if(
                "NamesAccepted",
                "False",
                "UpdatePayloadResourceInvalid",
                "has names that are taken",
            )?;
            pending("it is not established yet")
        }
        _ => Ok(()),
    }
}

fn pending(detail: impl Into<String>) -> Health {
    Err((Cause::Pending, detail.into()))
}

struct Live<'a> {
    identity: &'a Identity,
    live: &'a Value,
}

impl Live<'_> {
    fn count(&self, field: &str) -> i64 {
        self.live["status"][field].as_i64().unwrap_or_default()
    }

    fn replicas(&self) -> i64 {
        self.live["spec"]["replicas"].as_i64().unwrap_or(1)
    }

    fn condition(&self, type_: &str) -> &Value {
        let mut all = self.live["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        all.find(|condition| condition["type"] == type_)
            .unwrap_or(&Value::Null)
    }

    fn has(&self, type_: &str, status: &str) -> bool {
        self.condition(type_)["status"] == status
    }

    fn fail_if(&self, type_: &str, status: &str, reason: &'static str, phrase: &str) -> Health {
        let message = self.condition(type_)["message"].as_str().unwrap_or(type_);
        if self.has(type_, status) {
            Err((
                Cause::Failed(reason),
                format!("{} {phrase}: {message:.500}", self.identity),
            ))
        } else {
            Ok(())
        }
    }

    fn deployment(&self) -> Health {
        self.fail_if(
            "ReplicaFailure",
            "True",
            "WorkloadNotProgressing",
            "cannot create its pods",
        )?;
        if self.has("Available", "False") {
            self.fail_if(
                "Progressing",
                "False",
                "WorkloadNotAvailable",
                "is not available",
            )?;
        }
        self.fail_if(
            "Progressing",
            "False",
            "WorkloadNotProgressing",
            "is not progressing",
        )?;
        self.rolled(self.replicas(), "updatedReplicas", "availableReplicas")?;
        let old = self.count("replicas") - self.count("updatedReplicas");
        if old > 0 {
            pending(format!(
                "{} left",
                mco_common::counted(old as usize, "old pod")
            ))
        } else {
            Ok(())
        }
    }

    /// With `OnDelete` or a partition, pods are not meant to be replaced unasked.
    fn rolled(&self, wanted: i64, updated: &str, available: &str) -> Health {
        let strategy = &self.live["spec"]["updateStrategy"];
        let held = if strategy["type"] == "OnDelete" {
            wanted
        } else {
            strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
        };
        match (self.count(updated), self.count(available)) {
            (updated, _) if updated < wanted - held => {
                pending(format!("{updated} of {wanted} pods are updated"))
            }
            (_, available) if available < wanted => {
                pending(format!("{available} of {wanted} pods are available"))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn verdict(kind: &str, mut status: Value, conditions: &[(&str, &str)]) -> String {
        let group = if kind == "Job" { "batch" } else { "apps" };
        let identity = Identity {
            group: group.into(),
            kind: kind.into(),
            namespace: "n".into(),
            name: "a".into(),
        };
        status["conditions"] = conditions
            .iter()
            .map(|(type_, status)| json!({"type": type_, "status": status}))
            .collect();
        format!(
            "{:?}",
            of_object(
                &identity,
                &json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status})
            )
        )
    }

    #[test]
    fn workloads_are_done_only_when_they_have_finished_rolling() {
        let deployment = |seen, all, updated, available| json!({"observedGeneration": seen, "replicas": all, "updatedReplicas": updated, "availableReplicas": available});
        let daemons = |updated, available| json!({"observedGeneration": 2, "desiredNumberScheduled": 3, "updatedNumberScheduled": updated, "numberAvailable": available});
        let stuck = [("Progressing", "False"), ("Available", "False")];
        for (kind, status, conditions, words) in [
            ("Deployment", deployment(2, 2, 2, 2), &[][..], "Ok"),
            ("Deployment", deployment(1, 2, 2, 2), &stuck, "has not seen"),
            (
                "Deployment",
                deployment(2, 3, 1, 2),
                &[],
                "1 of 2 pods are updated",
            ),
            ("Deployment", deployment(2, 3, 2, 2), &[], "1 old pod left"),
            (
                "Deployment",
                deployment(2, 2, 2, 1),
                &[],
                "1 of 2 pods are available",
            ),
            (
                "Deployment",
                deployment(2, 3, 1, 2),
                &stuck[..1],
                "WorkloadNotProgressing",
            ),
            (
                "Deployment",
                deployment(2, 2, 2, 0),
                &stuck,
                "WorkloadNotAvailable",
            ),
            (
                "Deployment",
                deployment(2, 0, 0, 0),
                &[("ReplicaFailure", "True")],
                "WorkloadNotProgressing",
            ),
            ("DaemonSet", daemons(3, 3), &[], "Ok"),
            ("DaemonSet", daemons(2, 3), &[], "2 of 3 pods are updated"),
            ("DaemonSet", daemons(3, 2), &[], "2 of 3 pods are available"),
            (
                "Job",
                json!({"active": 1, "failed": 1}),
                &[],
                "has not finished",
            ),
            (
                "Job",
                json!({}),
                &[("Failed", "True")],
                "Job n/a has failed",
            ),
            ("Job", json!({}), &[("Complete", "True")], "Ok"),
        ] {
            let said = verdict(kind, status, conditions);
            assert!(said.contains(words), "{said}");
        }
    }

    #[test]
    fn every_expected_version_counts_and_no_other() {
        let status = |versions: &[(&str, &str)], degraded| -> ClusterOperatorStatus {
            let versions: Value = versions
                .iter()
                .map(|(name, version)| json!({"name": name, "version": version}))
                .collect();
            let conditions = json!([{"type": "Available", "status": "True"}, {"type": "Degraded", "status": degraded}]);
            serde_json::from_value(json!({"versions": versions, "conditions": conditions})).unwrap()
        };
        let expected = status(&[("operator", "2"), ("operator-image", "b")], "").versions;
        let health = |live, mode| of_operator(&expected, &live, mode);
        let all = [("extra", "0"), ("operator", "2"), ("operator-image", "b")];
        assert_eq!(health(status(&all, "False"), Mode::Update), Ok(()));
        assert_eq!(health(status(&all, "True"), Mode::Install), Ok(()));
        assert_eq!(
            health(status(&all, "Unknown"), Mode::Update).unwrap_err().0,
            Cause::Degraded(None)
        );
        assert_eq!(
            health(ClusterOperatorStatus::default(), Mode::Update)
                .unwrap_err()
                .0,
            Cause::NotAvailable
        );
        assert_eq!(
            health(
                status(&[("operator", "2"), ("operator-image", "a")], "False"),
                Mode::Update
            ),
            Err((Cause::Updating, r#"operator-image is "a", not "b""#.into()))
        );
    }
}
