//! NodeConfigs in files, with no cluster. [`crate::plan`] has those that need one.

use serde_json::{Value, json};

use crate::support::{Folder, Output, config_map, custom_pool, node_config, secret};

const HEAD: &str = "\
apiVersion: mco-rs.dev/v1alpha1
kind: NodeConfig
metadata: {name: base}
spec:
  pools: [worker, master]
";

/// Validates a NodeConfig whose spec goes on with these lines, of which the first is line 6.
fn validate(lines: &str) -> Output {
    let folder = Folder::new();
    folder.write("a.yaml", format!("{HEAD}{lines}"));
    folder.mco("validate a.yaml")
}

fn with_reference(source: &str) -> Value {
    node_config(
        "base",
        json!({"files": [{"path": "/etc/a", source: {"name": "data", "key": "a"}}]}),
    )
}

#[test]
fn a_mistake_is_reported_once_with_its_line() {
    validate("  files:\n  - path: /etc/a\n    text: a\n    mode: \"0999\"\n")
        .assert_exit(1)
        .assert_prints(&["NodeConfig/base: spec.files[0]", "a.yaml:9:5", "1 error,"]);
}

#[test]
fn an_unknown_key_is_an_error_with_a_hint() {
    validate("  files:\n  - path: /etc/a\n    contents: a\n    onchange: {}\n  sysctl: {}\n")
        .assert_exit(1)
        .assert_prints(&[
            "a.yaml:8:5",
            "did you mean text?",
            "did you mean onChange?",
            "did you mean sysctls?",
        ]);
    validate("  hooks:\n    beforeDrains: []\n")
        .assert_exit(1)
        .assert_prints(&["did you mean beforeDrain?"]);
}

#[test]
fn a_version_that_yaml_reads_as_a_number_needs_quotes() {
    validate("  packages:\n  - name: jq\n    version: 1.10\n")
        .assert_exit(1)
        .assert_prints(&["a.yaml:8:5", "spec.packages[0].version", "put it in quotes"]);
    validate("  packages:\n  - name: jq\n    version: \"1.10\"\n").assert_exit(0);
}

#[test]
fn its_own_templates_excuse_no_mistake() {
    validate("  files:\n  - path: /etc/a\n    template: \"{{ nod.name }}\"\n")
        .assert_exit(1)
        .assert_prints(&["uses nod"]);
    validate("  files:\n  - path: /etc/a\n    template: \"{{ node.name }}\"\n    text: a\n")
        .assert_exit(1);
    validate("  files:\n  - path: /etc/a\n    template: |\n      {{ node.name }}\n   mode: [\n")
        .assert_exit(1)
        .assert_prints(&["not valid YAML"]);
    validate("  files:\n  - path: /etc/a\n    template: {{ node.name }} a\n")
        .assert_exit(1)
        .assert_prints(&["put it in quotes"]);
    validate("  files:\n  - path: /etc/a\n    template: {{ .Values.a }} a\n")
        .assert_exit(0)
        .assert_prints(&["unrendered template"]);
}

#[test]
fn a_misspelled_kind_is_an_error_and_another_projects_is_not() {
    let folder = Folder::new();
    for (from, to, status) in [
        ("NodeConfig", "Nodeconfig", 1),
        ("v1alpha1", "v1", 1),
        ("mco-rs.dev", "mco-rs.io", 1),
        ("mco-rs.dev", "node.eks.aws", 0),
    ] {
        folder.write("a.yaml", HEAD.replace(from, to));
        folder.mco("validate a.yaml").assert_exit(status);
    }
}

#[test]
fn a_referenced_object_is_checked_only_if_it_is_there() {
    let folder = Folder::new();
    let ca = json!({"name": "corp", "configMapKeyRef": {"name": "data", "key": "ca.crt"}});
    let mut config = with_reference("secretKeyRef");
    config["spec"]["trustedCAs"] = json!([ca]);
    folder.save_list("a.json", &[config]);
    folder.mco("validate --strict a.json").assert_exit(0);

    folder.save_list(
        "b.json",
        &[
            config_map("data", "ca.crt", "text"),
            secret("data", "b", "hunter2"),
        ],
    );
    folder
        .mco("validate a.json b.json --show-secrets")
        .assert_exit(1)
        .assert_omits("hunter2")
        .assert_prints(&["not a certificate", "Secret data has no key a"]);
}

#[test]
fn nothing_of_a_secret_that_does_not_parse_is_quoted() {
    let folder = Folder::new();
    for value in [
        "*hunter",
        "|\n    a\n hunter: two",
        "!!int hunter",
        "a\n  hunter:two: [",
        "\"\\hunter\"",
    ] {
        folder.write(
            "a.yaml",
            format!("apiVersion: v1\nkind: Secret\nstringData:\n  a: {value}\n"),
        );
        folder
            .mco("validate -f a.yaml --show-secrets")
            .assert_exit(1)
            .assert_prints(&["a.yaml:"])
            .assert_omits("hunter");
    }
}

#[test]
fn render_needs_the_config_map_and_names_no_config_with_a_secret() {
    let folder = Folder::new();
    folder.save_list("a.json", &[with_reference("configMapKeyRef")]);
    folder
        .mco("render -f a.json")
        .assert_exit(1)
        .assert_prints(&["ConfigMap data is not in these files"]);

    let mut binary = config_map("data", "other", "");
    binary["binaryData"] = json!({"a": "aGVs\nbG8="});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}});
    folder.save_list("b.json", &[binary, node]);
    folder
        .mco("render -f a.json -f b.json --node n")
        .assert_exit(0)
        .assert_prints(&["\nhello\n"]);

    folder.save_list("a.json", &[with_reference("secretKeyRef")]);
    folder
        .mco("render -f a.json")
        .assert_exit(0)
        .assert_prints(&["rendered-worker-<unknown>"]);
}

#[test]
fn two_sets_of_files_differ_exactly_if_their_secrets_do() {
    let folder = Folder::new();
    for (name, value) in [
        ("a.json", "hunter1"),
        ("b.json", "hunter1"),
        ("c.json", "hunter2"),
    ] {
        folder.save_list(
            name,
            &[with_reference("secretKeyRef"), secret("data", "a", value)],
        );
    }

    folder.mco("diff a.json b.json").assert_exit(0);
    folder
        .mco("diff a.json c.json --show-secrets")
        .assert_exit(1)
        .assert_prints(&["the secret changes"])
        .assert_omits("hunter");
}

#[test]
fn explain_names_the_node_config() {
    let folder = Folder::new();
    folder.write(
        "a.yaml",
        format!("{HEAD}  sysctls:\n    vm.swappiness: 1\n"),
    );

    folder
        .mco("explain vm.swappiness -f a.yaml")
        .assert_exit(0)
        .assert_prints(&["NodeConfig/base", "a.yaml:7"]);
    let json = folder.mco("explain vm.swappiness -f a.yaml -o json").json();
    assert_eq!(json["items"][0]["setBy"][0]["nodeConfig"], "base");
}

#[test]
fn a_broken_file_is_reported_before_a_cluster_is_sought() {
    let folder = Folder::new();
    folder.write("a.yaml", HEAD.replace("  pools", "\tpools"));

    for command in ["render --node n", "convert name"] {
        folder
            .mco(&format!("{command} -f a.yaml"))
            .assert_exit(1)
            .assert_prints(&["a tab"])
            .assert_omits("kubeconfig");
    }
}

#[test]
fn a_pool_with_secrets_that_any_node_could_join_gets_a_warning() {
    let warning = "pool vault has secrets and selects its nodes by the label vault";
    let validate_with = |source: &str| {
        let folder = Folder::new();
        folder.save_list("a.json", &[custom_pool("vault"), with_reference(source)]);
        folder.mco("validate a.json").assert_exit(0)
    };

    validate_with("secretKeyRef")
        .assert_prints(&[warning, "MachineConfigPool/vault"])
        .assert_omits("pool worker has secrets");
    validate_with("configMapKeyRef").assert_omits(warning);
}
