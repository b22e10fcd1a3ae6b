//! The Helm chart in `deploy/chart`. Each test uses its package, in a folder outside the checkout.
//!
//! No kubelet runs the workloads here. For that, see [`crate::hosts`].

mod life;
mod one_source;
mod values;

use serde_json::Value;

use crate::support::*;

/// `helm template` for the oldest Kubernetes that we support.
const TEMPLATE: &str = "template mco-rs mco-rs.tgz --kube-version=1.32.0 -f values.yaml";

/// The objects that the chart makes of these values.
async fn render(helm: &Helm, values: &Value) -> Vec<Value> {
    helm.write_values(values);
    let objects = mco_manifests::parse_documents(&helm.run(TEMPLATE).await).unwrap();
    objects.into_iter().filter(Value::is_object).collect()
}

#[track_caller]
fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let is_wanted = |object: &&Value| object["kind"] == kind && object["metadata"]["name"] == name;
    let found = objects.iter().find(is_wanted);
    found.unwrap_or_else(|| panic!("there is no {kind} {name}"))
}
