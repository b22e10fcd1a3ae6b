//! `kubectl mco validate`, which reports the errors and warnings in manifests.

use std::fs;

use serde_json::json;

use crate::support::{
    Folder, ROLE_LABEL, all_examples, file_config, ignition_config, kubelet_config, machine_config,
    object,
};

/// A MachineConfig with two errors (a bad data URL and a decimal mode) and one misplaced key.
const TWO_MISTAKES: &str = include_str!("../fixtures/two-mistakes.yaml");

#[test]
fn each_problem_has_its_file_line_snippet_and_remedy() {
    let folder = Folder::new();
    folder.write("a.yaml", TWO_MISTAKES);

    let output = folder.mco("validate a.yaml").assert_exit(1);

    let summary = "Checked 1 MachineConfig and 0 pools: 2 errors, 1 warning.\n";
    assert_eq!(output.stdout, summary);
    let decimal_mode = "\
error: MachineConfig/50-motd: spec.config.storage.files[1].mode (/etc/motd): \
644 is decimal, and means 01204
  --> a.yaml:19:11
19 |           mode: 644
   |           ^^^^^^^^^
   = write 0644, or 420 in JSON
";
    let bad_data_url = "a.yaml:17:36\n17 | ... source: 'data:,é%'";
    output
        .assert_prints(&[decimal_mode, bad_data_url])
        .assert_prints(&["warning: ", "a.yaml:21:11"]);
}

#[test]
fn json_output_is_as_documented() {
    let folder = Folder::new();
    folder.write("a.yaml", TWO_MISTAKES);

    let output = folder.mco("validate -f a.yaml -o json").assert_exit(1);

    // `take` leaves null behind, so that the rest of the report can be compared whole.
    let mut report = output.json();
    let problems = report["problems"].take();
    let expected_report = json!({
        "valid": false,
        "machineConfigs": 1,
        "pools": 0,
        "otherObjects": 0,
        "filesPassedOver": 0,
        "problems": null,
    });
    assert_eq!(report, expected_report);

    let decimal_mode = json!({
        "severity": "error",
        "file": "a.yaml",
        "line": 19,
        "column": 11,
        "object": "MachineConfig/50-motd",
        "field": "spec.config.storage.files[1].mode (/etc/motd)",
        "problem": "644 is decimal, and means 01204",
        "remedy": "write 0644, or 420 in JSON",
    });
    assert_eq!(problems[1], decimal_mode);
}

#[test]
fn warnings_fail_only_under_strict() {
    let folder = Folder::new();
    let doubtful_pool_spec = json!({
        "machineConfigSelector": {"matchLabels": {ROLE_LABEL: "gpu"}},
        "nodeSelector": {"matchLabels": {"gpu": null}},
        "maxUnavailible": 2,
    });
    let objects = [
        machine_config("typo", "wroker", json!({})),
        object("MachineConfig", "unlabelled", json!({})),
        machine_config("for-a-pool-elsewhere", "storage", json!({})),
        object("MachineConfigPool", "gpu", doubtful_pool_spec),
        kubelet_config("pods", json!({"maxPod": 1})),
        object("HostConfig", "invented", json!({})),
    ];
    folder.save_list("a.json", &objects);

    let warnings = [
        "did you mean the role worker?",
        "add the label",
        "did you mean maxUnavailable?",
        "write \"\"",
        "maxPod: it is not known",
        "\"HostConfig\" is not known",
    ];
    folder
        .mco("validate a.json")
        .assert_exit(0)
        .assert_prints(&warnings)
        .assert_omits("elsewhere");
    folder.mco("validate --strict a.json").assert_exit(1);
}

#[test]
fn pools_merges_and_disruption_policies_are_checked_too() {
    let folder = Folder::new();
    let lower_case_operator = json!({"key": ROLE_LABEL, "operator": "in", "values": ["a"]});
    let pool_spec = json!({
        "machineConfigSelector": {"matchExpressions": [lower_case_operator]},
        "maxUnavailable": "2",
    });
    let rule_without_actions = json!({"nodeDisruptionPolicy": {"files": [{"path": "/a"}]}});
    let mut disruption_policy = object("MachineConfiguration", "cluster", rule_without_actions);
    disruption_policy["apiVersion"] = json!("operator.openshift.io/v1");
    let objects = [
        file_config("10-a", "/a", 0o644, ""),
        file_config("20-b", "/a/b", 0o644, ""),
        object("MachineConfigPool", "gpu", pool_spec),
        disruption_policy,
    ];
    folder.save_list("a.json", &objects);

    let output = folder.mco("validate a.json").assert_exit(1);

    output.assert_prints(&[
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
    // Each secret stands on or beside a mistake, so that a snippet would quote it.
    let contents = json!({"source": "data:,hunter2 "});
    let sections = json!({
        "storage": {"files": [
            {"path": "/Some(384)", "mode": 0o600, "contents": contents},
            {"path": "/None", "mode": null, "contents": contents},
        ]},
        "passwd": {"users": [
            {"name": "core", "passwordHash": "hunter2:", "passwordHsh": "hunter2"},
        ]},
    });
    let config = ignition_config("a", sections);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"key": "hunter2"}});
    let list = json!({"kind": "List", "items": [secret, config]});
    folder.write("one-line.json", list.to_string());
    folder.write("block.yaml", mco_manifests::to_yaml(&config));
    folder.write("broken.yaml", "a:\n    b: 1\n  passwordHash: hunter2\n");

    for name in ["one-line.json", "block.yaml", "broken.yaml"] {
        folder
            .mco(&format!("validate -f {name}"))
            .assert_exit(1)
            .assert_prints(&["passwordHash"])
            .assert_omits("hunter2");
        folder
            .mco(&format!("validate -o json -f {name}"))
            .assert_omits("hunter2");
    }
    folder
        .mco("validate --show-secrets block.yaml")
        .assert_prints(&["data:,hunter2"]);
}

#[test]
fn the_example_node_configs_are_valid_together() {
    Folder::with_all_examples()
        .mco("validate --strict -f examples")
        .assert_exit(0)
        .assert_prints(&["Checked 13 NodeConfigs"]);
}

#[test]
fn the_example_rollout_policies_are_valid() {
    // Two of them are for the workers, and a pool has only one policy.
    let folder = Folder::with_all_examples();
    for entry in folder.path().join("examples/policies").read_dir().unwrap() {
        let name = entry.unwrap().file_name();
        folder
            .mco(&format!(
                "validate --strict -f examples/policies/{}",
                name.display()
            ))
            .assert_exit(0);
    }
}

#[test]
fn a_rollout_policy_is_checked_down_to_a_misspelt_key() {
    struct Mistake {
        right: &'static str,
        wrong: &'static str,
        error: &'static str,
    }
    let mistakes = [
        Mistake {
            right: "Europe/Berlin",
            wrong: "Berlin",
            error: "spec.timeZone",
        },
        Mistake {
            right: "soak:",
            wrong: "soke:",
            error: "the key canary.soke is unknown",
        },
        Mistake {
            right: "kind: RolloutPolicy",
            wrong: "kind: RollOutPolicy",
            error: "write apiVersion: mco-rs.dev/v1alpha1 and kind: RolloutPolicy",
        },
    ];
    let folder = Folder::new();
    let example = fs::read_to_string(all_examples().join("policies/weekend.yaml")).unwrap();

    for mistake in mistakes {
        folder.write("policy.yaml", example.replace(mistake.right, mistake.wrong));
        folder
            .mco("validate policy.yaml")
            .assert_exit(1)
            .assert_prints(&[mistake.error, "policy.yaml"]);
    }
}

#[test]
fn a_user_that_a_node_would_refuse_is_an_error() {
    let folder = Folder::new();
    let users = json!([{"name": "ops", "sshAuthorizedKeys": ["ssh-ed25519 AAAA"]}]);
    let mut config = ignition_config("50-ops", json!({"passwd": {"users": users}}));

    // The pool infra is not among the files.
    for role in ["worker", "infra"] {
        config["metadata"]["labels"][ROLE_LABEL] = json!(role);
        folder.write("a.json", config.to_string());

        folder
            .mco("validate a.json")
            .assert_exit(1)
            .assert_prints(&["users[0] (ops)", "only the user core", "1 error"]);
    }
}

#[test]
fn an_empty_role_is_a_warning() {
    let folder = Folder::new();
    let mut config = ignition_config("50-a", json!({}));
    config["metadata"]["labels"][ROLE_LABEL] = json!("");
    folder.write("a.json", config.to_string());

    folder
        .mco("validate --strict a.json")
        .assert_exit(1)
        .assert_prints(&["no pool selects it"]);
}

#[test]
fn a_disruption_rule_that_does_less_than_it_says_is_reported() {
    let folder = Folder::new();
    folder.write(
        "a.yaml",
        "apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata: {name: cluster}
spec:
  nodeDisruptionPolicy:
    files:
    - {path: '/etc/{a,b}', actions: [{type: None, restart: {serviceName: a.service}}]}
    units:
    - {name: .service, actions: [{type: Restart, restart: {serviceName: a@.service}}]}
",
    );

    folder
        .mco("validate a.yaml")
        .assert_exit(1)
        .assert_prints(&[
            "braces",
            "ignores the service",
            "not the name of a unit",
            "a template",
        ]);
}

#[test]
fn each_mistake_in_a_disruption_policy_has_its_line() {
    let folder = Folder::new();
    folder.write(
        "a.yaml",
        "apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata: {name: cluster}
spec:
  logLevel: Normal
  nodeDisruptionPolicy:
    unit: []
    files:
    - {path: /etc/a, actions: []}
    - {path: /etc/a/, actions: [{type: restart}]}
",
    );

    folder
        .mco("validate a.yaml")
        .assert_exit(1)
        .assert_prints(&["the key unit is unknown", "3 errors, 1 warning"])
        .assert_prints(&["has no actions", "a.yaml:9:"])
        .assert_prints(&[
            "hides an earlier one",
            "\"restart\" is unknown",
            "a.yaml:10:",
        ]);
}
