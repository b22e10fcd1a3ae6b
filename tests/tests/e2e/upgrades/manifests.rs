//! The manifests that the tests put in their releases.

use serde_json::{Value, json};

use crate::support::config_map;

/// A ConfigMap in the namespace `default` that holds one value. The tests read such values to
/// tell which release's manifests have been applied.
pub(super) fn setting(name: &str, value: &str) -> Value {
    config_map("default", name, json!({"value": value}))
}

/// Sets the annotation `release.openshift.io/<key>`, which changes how a manifest is applied.
pub(super) fn annotated(mut manifest: Value, key: &str) -> Value {
    manifest["metadata"]["annotations"][format!("release.openshift.io/{key}")] = json!("true");
    manifest
}

/// A ClusterOperator as a release holds it. The release waits until the real object reports each
/// of these names with its version.
pub(super) fn expected_operator(name: &str, versions: &[(&str, &str)]) -> Value {
    let mut entries = Vec::new();
    for (name, version) in versions {
        entries.push(json!({"name": name, "version": version}));
    }
    json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterOperator",
        "metadata": {"name": name},
        "status": {
            "versions": entries,
            "relatedObjects": [{"group": "", "resource": "namespaces", "name": name}],
        },
    })
}

pub(super) fn deployment(name: &str, image: &str) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": pod_template(name, image),
        },
    })
}

pub(super) fn job(name: &str, image: &str) -> Value {
    let mut template = pod_template(name, image);
    template["spec"]["restartPolicy"] = json!("Never");
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"template": template},
    })
}

fn pod_template(app: &str, image: &str) -> Value {
    json!({
        "metadata": {"labels": {"app": app}},
        "spec": {"containers": [{"name": "a", "image": image}]},
    })
}
