//! `validate`.

use serde_json::json;

use crate::support::*;

const TWO_MISTAKES: &str = "\
# A comment, and an empty document.
---
---
apiVersion: v1
kind: List
items:
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    name: 50-motd
    labels: {machineconfiguration.openshift.io/role: worker}
  spec:
    config:
      ignition: {version: 3.2.0}
      storage:
        files:
        - {path: /fine, contents: {source: 'data:,é%'}, mode: 0644}
        - path: /etc/motd
          mode: 644
          contents: {source: 'data:,'}
          owner: root
";

#[test]
fn each_problem_has_its_file_line_snippet_and_remedy() {
    let folder = Folder::new();
    folder.write("a.yaml", TWO_MISTAKES);
    let run = folder.mco("validate a.yaml").exits(1);
    assert_eq!(
        run.out,
        "Checked 1 MachineConfig and 0 pools: 2 errors, 1 warning.\n"
    );
    let expected = "\
error: MachineConfig/50-motd: spec.config.storage.files[1].mode (/etc/motd): 644 is decimal, and means 01204
  --> a.yaml:19:11
19 |           mode: 644
   |           ^^^^^^^^^
   = write 0644, or 420 in JSON
";
    run.says(&[
        expected,
        "a.yaml:17:36\n17 | ... source: 'data:,é%'",
        "warning: ",
        "a.yaml:21:11",
    ]);
}

#[test]
fn json_output_is_as_documented() {
    let folder = Folder::new();
    folder.write("a.yaml", TWO_MISTAKES);
    let mut result = folder.mco("validate -f a.yaml -o json").exits(1).json();
    assert_eq!(
        result["problems"].take()[1],
        json!({
            "severity": "error", "file": "a.yaml", "line": 19, "column": 11, "object": "MachineConfig/50-motd",
            "field": "spec.config.storage.files[1].mode (/etc/motd)",
            "problem": "644 is decimal, and means 01204", "remedy": "write 0644, or 420 in JSON",
        })
    );
    assert_eq!(
        result,
        json!({"valid": false, "machineConfigs": 1, "pools": 0, "problems": null})
    );
}

#[test]
fn warnings_fail_only_under_strict() {
    let folder = Folder::new();
    let pool = json!({"machineConfigSelector": {"matchLabels": {ROLE: "gpu"}}, "nodeSelector": {"matchLabels": {"gpu": null}}, "maxUnavailible": 2});
    folder.save(
        "a.json",
        &[
            machine_config("typo", "wroker", json!({})),
            object("MachineConfig", "unlabelled", json!({})),
            machine_config("for-a-pool-elsewhere", "storage", json!({})),
            object("MachineConfigPool", "gpu", pool),
            object("KubeletConfig", "pods", json!({})),
            object("NodeConfig", "invented", json!({})),
        ],
    );
    let words = [
        "did you mean the role worker?",
        "add the label",
        "did you mean maxUnavailable?",
        "write \"\"",
        "a KubeletConfig changes nodes",
        "\"NodeConfig\" is not known",
    ];
    folder
        .mco("validate a.json")
        .exits(0)
        .says(&words)
        .never_says("elsewhere");
    folder.mco("validate --strict a.json").exits(1);
}

#[test]
fn pools_merges_and_policies_are_checked_too() {
    let folder = Folder::new();
    let selector = json!({"matchExpressions": [{"key": ROLE, "operator": "in", "values": ["a"]}]});
    let mut policy = object(
        "MachineConfiguration",
        "cluster",
        json!({"nodeDisruptionPolicy": {"files": [{"path": "/a"}]}}),
    );
    policy["apiVersion"] = "operator.openshift.io/v1".into();
    let pool = object(
        "MachineConfigPool",
        "gpu",
        json!({"machineConfigSelector": selector, "maxUnavailable": "2"}),
    );
    folder.save(
        "a.json",
        &[
            file("10-a", "/a", 0o644, ""),
            file("20-b", "/a/b", 0o644, ""),
            pool,
            policy,
        ],
    );
    folder.mco("validate a.json").exits(1).says(&[
        "MachineConfig/20-b: spec.config.storage.files[0] (/a/b): it lies below /a",
        "MachineConfigPool/gpu: spec.machineConfigSelector.matchExpressions[0]",
        "MachineConfigPool/gpu: spec.maxUnavailable",
        "nodeDisruptionPolicy.files[0] cannot be read",
        "4 errors",
    ]);
}

#[test]
fn snippets_hide_secrets_unless_asked() {
    let folder = Folder::new();
    let private = |mode: Option<u32>| json!({"path": format!("/{mode:?}"), "mode": mode, "contents": {"source": "data:,hunter2 "}});
    let config = ignition(
        "a",
        json!({
            "storage": {"files": [private(Some(0o600)), private(None)]},
            "passwd": {"users": [{"name": "core", "passwordHash": "hunter2:", "passwordHsh": "hunter2"}]},
        }),
    );
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"key": "hunter2"}});
    folder.write(
        "one-line.json",
        json!({"kind": "List", "items": [secret, config]}).to_string(),
    );
    folder.write("block.yaml", mco_manifests::to_yaml(&config));
    folder.write("broken.yaml", "a:\n    b: 1\n  passwordHash: hunter2\n");
    for name in ["one-line.json", "block.yaml", "broken.yaml"] {
        folder
            .mco(&format!("validate {name}"))
            .exits(1)
            .says(&["passwordHash"])
            .never_says("hunter2");
        folder
            .mco(&format!("validate -o json {name}"))
            .never_says("hunter2");
    }
    folder
        .mco("validate --show-secrets block.yaml")
        .says(&["data:,hunter2"]);
}

#[test]
fn a_rollout_policy_is_checked_down_to_a_misspelt_key() {
    let folder = Folder::new();
    folder
        .mco("validate --strict -f examples/policies")
        .exits(0);
    let weekend = std::fs::read_to_string(examples().join("policies/weekend.yaml")).unwrap();
    for (right, wrong, words) in [
        ("Europe/Berlin", "Berlin", "spec.timeZone"),
        ("soak:", "soke:", "the key canary.soke is unknown"),
        (
            "kind: RolloutPolicy",
            "kind: RollOutPolicy",
            "write apiVersion: mco-rs.dev/v1alpha1 and kind: RolloutPolicy",
        ),
    ] {
        folder.write("policy.yaml", weekend.replace(right, wrong));
        folder
            .mco("validate policy.yaml")
            .exits(1)
            .says(&[words, "policy.yaml"]);
    }
}
