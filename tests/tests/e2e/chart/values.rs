//! What the chart makes of its values.

use std::collections::BTreeSet;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use mco_tests::binary;
use serde_json::{Value, json};

use super::{TEMPLATE, find, render};
use crate::support::*;

/// The kind of each program's workload, and the program's name.
const WORKLOADS: [(&str, &str); 3] = [
    ("Deployment", "machine-config-operator"),
    ("Deployment", "machine-config-controller"),
    ("DaemonSet", "machine-config-daemon"),
];

/// A pod uses its own account, and the daemon takes its node's name from the environment.
const FLAGS_NOT_IN_THE_CHART: [&str; 3] = ["--help", "--kubeconfig", "--node-name"];

/// Values that differ from the defaults wherever they can.
pub(super) fn unusual_values() -> Value {
    let text = include_str!("../../../fixtures/unusual-values.yaml");
    serde_saphyr::from_str(text).unwrap()
}

fn pod_of<'a>(objects: &'a [Value], kind: &str, program: &str) -> &'a Value {
    &find(objects, kind, program)["spec"]["template"]
}

fn arguments_of(pod: &Value) -> Vec<String> {
    serde_json::from_value(pod["spec"]["containers"][0]["args"].clone()).unwrap()
}

fn run_start(program: &str, arguments: &[String]) -> std::process::Output {
    let mut command = Command::new(binary(program).unwrap());
    command.env_clear().env("NODE_NAME", "node");
    command.arg("start").args(arguments).output().unwrap()
}

fn flags_in_help(program: &str) -> BTreeSet<String> {
    let help = printed_text(&run_start(program, &["--help".to_owned()]));
    let mut flags = BTreeSet::new();
    for line in help.lines().filter(|line| line.starts_with("      --")) {
        flags.extend(
            line.split([' ', '[', '='])
                .find(|word| !word.is_empty())
                .map(String::from),
        );
    }
    flags.retain(|flag| flag.starts_with("--") && !FLAGS_NOT_IN_THE_CHART.contains(&flag.as_str()));
    flags
}

#[tokio::test]
async fn every_flag_of_every_program_has_a_value_in_the_chart() {
    let objects = render(&Helm::offline().await, &unusual_values()).await;

    for (kind, program) in WORKLOADS {
        let arguments = arguments_of(pod_of(&objects, kind, program));
        let flag_of = |argument: &String| argument.split('=').next().unwrap().to_owned();
        let flags = BTreeSet::from_iter(arguments.iter().map(flag_of));
        assert_eq!(flags, flags_in_help(program), "{program}");

        // A program checks each value as it reads it, and gets to the unknown flag only after that.
        let with_unknown_flag = [arguments, vec!["--unknown".to_owned()]].concat();
        let complaint = printed_text(&run_start(program, &with_unknown_flag));
        assert_contains(&complaint, "unexpected argument '--unknown'");
    }
}

#[tokio::test]
async fn the_values_reach_every_pod_and_text_stays_text() {
    let values = unusual_values();
    let objects = render(&Helm::offline().await, &values).await;

    for (kind, program) in WORKLOADS {
        let wanted = &values[program.trim_start_matches("machine-config-")];
        let pod = pod_of(&objects, kind, program);
        let spec = &pod["spec"];
        let container = &spec["containers"][0];

        assert_eq!(container["image"], "registry.example.com:5000/mco-rs:1.10");
        assert_eq!(container["imagePullPolicy"], "Always");
        assert_eq!(spec["imagePullSecrets"], values["imagePullSecrets"]);
        assert_eq!(spec["priorityClassName"], wanted["priorityClassName"]);
        assert_eq!(spec["nodeSelector"]["rack"], "007");
        assert_eq!(spec["tolerations"][0], wanted["tolerations"][0]);
        assert_eq!(
            spec["affinity"]["podAffinity"],
            wanted["affinity"]["podAffinity"]
        );
        assert_eq!(
            container["resources"]["limits"],
            wanted["resources"]["limits"]
        );
        assert_eq!(
            container["ports"][0]["containerPort"],
            wanted["metricsPort"]
        );
        assert_eq!(pod["metadata"]["annotations"], wanted["podAnnotations"]);
        let labels = json!({"app.kubernetes.io/name": program, "team": "true"});
        assert_eq!(pod["metadata"]["labels"], labels);
        assert_contains_all(&container["env"].to_string(), &["RUST_LOG", "HTTPS_PROXY"]);
        assert_eq!(list(&spec["volumes"]).len(), 2);
        assert_eq!(list(&container["volumeMounts"]).len(), 2);

        // Only these pods can get a startup taint lifted, so they must run in spite of it.
        let tolerates_startup_taint = json!({"key": "example.com/new", "operator": "Exists"});
        let is_tolerated = list(&spec["tolerations"]).contains(&tolerates_startup_taint);
        assert_eq!(is_tolerated, kind == "Deployment");
    }

    // The kubelet turns $$ back into $.
    let operator = arguments_of(pod_of(&objects, "Deployment", "machine-config-operator"));
    assert!(operator.contains(&"--payload-version=1 #: $$(HOME) {{ x }}".to_owned()));
    let mut encoded = objects
        .iter()
        .filter_map(|object| object["binaryData"]["template-0"].as_str());
    let template = BASE64_STANDARD.decode(encoded.next().unwrap()).unwrap();
    assert_eq!(
        String::from_utf8(template).unwrap(),
        values["controller"]["templates"][0]["text"]
    );

    assert!(
        !json!(objects)
            .to_string()
            .contains(":machine-config-system:")
    );
    for object in &objects {
        assert!(
            object["metadata"]["namespace"] != "machine-config-system",
            "{object}"
        );
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[tokio::test]
async fn each_monitoring_object_has_the_common_labels_and_its_own() {
    let monitoring = json!({
        "enabled": true,
        "labels": {"release": "stack", "team": "a"},
        "podMonitor": {"enabled": false},
        "alerts": {"labels": {"team": "b"}},
    });

    let objects = render(&Helm::offline().await, &json!({"monitoring": monitoring})).await;

    let alerts = &find(&objects, "PrometheusRule", "machine-config")["metadata"]["labels"];
    assert_eq!([&alerts["release"], &alerts["team"]], ["stack", "b"]);
    let dashboard = &find(&objects, "ConfigMap", "machine-config-dashboard")["metadata"]["labels"];
    assert_eq!(
        [&dashboard["team"], &dashboard["grafana_dashboard"]],
        ["a", "1"]
    );
    assert!(!objects.iter().any(|object| object["kind"] == "PodMonitor"));
}

#[tokio::test]
async fn a_bad_value_is_refused_by_its_name() {
    let helm = Helm::offline().await;
    let template = |name| json!({"path": format!("worker/files/{name}"), "text": ""});
    let cases = [
        (json!({"controler": {}}), "controler"),
        (
            json!({"controller": {"maxUnavaliable": 1}}),
            "maxUnavaliable",
        ),
        // To a template, 0 is the same as no value, which would mean no limit.
        (
            json!({"controller": {"maxUnavailable": 0}}),
            "maxUnavailable",
        ),
        (
            json!({"controller": {"maxUnavailable": "150%"}}),
            "maxUnavailable",
        ),
        (
            json!({"controller": {"updateTaint": "false"}}),
            "updateTaint",
        ),
        (
            json!({"controller": {"leaderElect": false}}),
            "set controller.replicas to 1",
        ),
        (json!({"settle": 5}), "settle"),
        (json!({"daemon": {"undoAfter": "10 minutes"}}), "undoAfter"),
        (json!({"daemon": {"undoAfter": "4s"}}), "undoAfter"),
        (json!({"daemon": {"maxUnavailable": "3"}}), "maxUnavailable"),
        (
            json!({"clusterVersion": {"pullTimeout": "0s"}}),
            "pullTimeout",
        ),
        (
            json!({"controller": {"kubeletConfigDir": "/a/../b"}}),
            "kubeletConfigDir",
        ),
        (
            json!({"controller": {"templates": [template("a"), template("a/b")]}}),
            "cannot be two files",
        ),
        (
            json!({"logLevel": "info", "daemon": {"extraEnv": [{"name": "RUST_LOG"}]}}),
            "both set RUST_LOG",
        ),
        // YAML reads the tag 1.10 as the number 1.1.
        (json!({"image": {"tag": 1.1}}), "tag"),
        (
            json!({"image": {"repository": "example.com/mco-rs:1"}}),
            "repository",
        ),
        (json!({"namespace": "Nodes"}), "namespace"),
        (json!({"namespace": "default"}), "give it one of its own"),
    ];
    for (values, words) in cases {
        helm.write_values(&values);

        assert_contains(&helm.fails(TEMPLATE).await, words);
    }
}
