//! Rules of the disruption policy that would not do what they say.

use mco_tests::deploy_folder;
use serde_json::{Value, json};

use crate::support::*;

fn configuration(name: &str, policy: Value) -> Value {
    json!({
        "apiVersion": "operator.openshift.io/v1",
        "kind": "MachineConfiguration",
        "metadata": {"name": name},
        "spec": {"nodeDisruptionPolicy": policy},
    })
}

fn file_rule(path: &str, action: Value) -> Value {
    json!({"files": [{"path": path, "actions": [action]}]})
}

/// The admission policy and `kubectl mco validate` refuse the same rules, and both name the rule.
#[tokio::test]
async fn a_rule_that_would_be_ignored_is_refused_by_name() {
    let cluster = Cluster::new(Masters(0), Workers(0)).await;
    let none = json!({"type": "None"});
    let restart = |unit| json!({"type": "Restart", "restart": {"serviceName": unit}});

    // A rule that was stored before the admission policy does not lock its object.
    let older = configuration("cluster", file_rule("/etc/old*", none.clone()));
    cluster.apply(older).await;
    let policies = deploy_folder().join("policies.yaml");
    cluster
        .oc(&format!("apply -f {}", policies.display()))
        .await;

    let unit_rule = json!({"units": [{"name": "chronyd", "actions": [none]}]});
    let cases = [
        (file_rule("/etc/*.conf", none.clone()), "/etc/*.conf"),
        (file_rule("etc/a", none.clone()), "etc/a"),
        (file_rule("/etc/b", json!({"type": "Restart"})), "/etc/b"),
        (file_rule("/etc/c", restart("")), "/etc/c"),
        (
            json!({"sshkey": {"actions": [{"type": "Reload"}]}}),
            "sshkey",
        ),
        (unit_rule, "chronyd"),
    ];
    for (policy, name) in cases {
        let manifest = cluster.write_json("object.json", &configuration("cluster", policy));
        let apply = ["apply", "--dry-run=server", "-f", &manifest];
        assert_contains(&cluster.wait_until_oc_fails(&apply).await, name);
        let validate = format!("validate -f {manifest}");
        assert_contains(&cluster.mco_fails(&validate).await, name);
    }

    let misnamed = cluster.write_json("object.json", &configuration("mine", json!({})));
    let refusal = cluster
        .wait_until_oc_fails(&["apply", "-f", &misnamed])
        .await;
    assert_contains(&refusal, "named cluster");

    cluster.oc("label machineconfiguration cluster a=b").await;
    let sound = file_rule("/etc/a.d", restart("a.service"));
    cluster.apply(configuration("cluster", sound)).await;
}
