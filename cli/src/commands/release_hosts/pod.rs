//! The pod that releases one host.

use anyhow::anyhow;
use k8s_openapi::api::core::v1::{ContainerState, Pod};
use mco_crds::names::label::PROGRAM;
use serde_json::{Value, json};

pub(super) const POD_NAME: &str = "machine-config-release";

/// A container that waits for one of these reasons needs the user's help to start.
const HOPELESS_WAITS: [&str; 5] = [
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

/// What the pods on all nodes have in common.
pub(super) struct ReleasePod {
    pub(super) namespace: String,
    pub(super) image: String,
    pub(super) pull_secrets: Vec<String>,
}

impl ReleasePod {
    /// The pod has the daemon's access to its host, and none to the API server.
    pub(super) fn on_node(&self, node: &str) -> Value {
        let container = json!({
            "name": POD_NAME,
            "image": self.image,
            "command": ["machine-config-daemon", "release", "--root=/host"],
            "securityContext": {"privileged": true, "runAsUser": 0, "runAsGroup": 0},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [{"name": "host", "mountPath": "/host", "mountPropagation": "HostToContainer"}],
        });
        let pull_secrets = self.pull_secrets.iter().map(|name| json!({"name": name}));
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "generateName": format!("{POD_NAME}-"),
                "namespace": self.namespace,
                "labels": {PROGRAM: POD_NAME},
            },
            "spec": {
                "nodeName": node,
                "restartPolicy": "Never",
                "tolerations": [{"operator": "Exists"}],
                "hostNetwork": true,
                "hostPID": true,
                "automountServiceAccountToken": false,
                "imagePullSecrets": Vec::from_iter(pull_secrets),
                "containers": [container],
                "volumes": [{"name": "host", "hostPath": {"path": "/", "type": "Directory"}}],
            },
        })
    }
}

/// How the pod has ended, or `None` while it may still succeed.
pub(super) fn outcome_of(pod: &Pod) -> Option<anyhow::Result<()>> {
    let status = pod.status.as_ref()?;
    let container = status.container_statuses.iter().flatten().next();
    let state = container.and_then(|container| container.state.clone());
    let ContainerState {
        terminated,
        waiting,
        ..
    } = state.unwrap_or_default();

    if let Some(end) = terminated {
        if end.exit_code == 0 {
            return Some(Ok(()));
        }
        // A program that is killed prints nothing, but the kubelet gives a reason such as OOMKilled.
        let text = end.message.or(end.reason).unwrap_or_default();
        let message = Vec::from_iter(text.trim_start_matches("error: ").lines()).join(" ");
        return Some(Err(anyhow!(
            "its pod ended with status {}: {message}",
            end.exit_code
        )));
    }
    if status.phase.as_deref() == Some("Failed") {
        let message = status.message.as_deref().unwrap_or_default();
        return Some(Err(anyhow!("the kubelet did not run its pod: {message}")));
    }

    let wait = waiting?;
    if !HOPELESS_WAITS.contains(&wait.reason.as_deref()?) {
        return None;
    }
    let message = wait.message.unwrap_or_default();
    Some(Err(anyhow!(
        "its pod cannot start: {message}; check --image and --image-pull-secret"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome as text, which is empty for a success.
    fn judge(phase: &str, state: &Value) -> Option<String> {
        let container = json!({"name": "", "image": "", "imageID": "", "ready": false, "restartCount": 0, "state": state});
        let status =
            json!({"phase": phase, "message": "too many pods", "containerStatuses": [container]});
        let pod = serde_json::from_value(json!({"status": status})).unwrap();
        let outcome = outcome_of(&pod)?;
        Some(
            outcome
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default(),
        )
    }

    #[test]
    fn a_pod_that_may_still_succeed_has_no_outcome() {
        for state in [
            json!({}),
            json!({"running": {}}),
            json!({"waiting": {"reason": "ErrImagePull"}}),
        ] {
            assert_eq!(judge("Pending", &state), None, "{state}");
        }
    }

    #[test]
    fn only_the_exit_status_zero_is_a_success_and_a_failure_has_its_cause() {
        let succeeded = json!({"terminated": {"exitCode": 0}});
        assert_eq!(judge("Succeeded", &succeeded).unwrap(), "");

        let failed = json!({"terminated": {"exitCode": 1, "message": "error: disk full\n"}});
        assert_eq!(
            judge("Failed", &failed).unwrap(),
            "its pod ended with status 1: disk full"
        );
        assert!(
            judge("Failed", &json!({}))
                .unwrap()
                .ends_with("too many pods")
        );
        let no_image = json!({"waiting": {"reason": "ImagePullBackOff", "message": "not found"}});
        assert!(
            judge("Pending", &no_image)
                .unwrap()
                .contains("not found; check --image")
        );
    }
}
