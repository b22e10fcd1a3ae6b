//! A file that is not a usable manifest gets an error that says what the file is instead.

use std::fs;

use super::example_text::{examples_as_yaml, utf16};
use crate::support::{Folder, ROLE_LABEL, examples};

/// The first two lines of a MachineConfig.
const HEADER: &str = "apiVersion: machineconfiguration.openshift.io/v1\nkind: MachineConfig\n";

/// Asserts that a file with these contents stops a render of otherwise valid files.
///
/// A phrase such as `:4:` is the number of the line that the error must point to.
#[track_caller]
fn assert_refused(contents: impl AsRef<[u8]>, phrases: &[&str]) {
    let folder = Folder::new();
    folder.write("odd.yaml", contents);

    folder
        .mco("render -f examples -f odd.yaml")
        .assert_exit(1)
        .assert_prints(&["odd.yaml"])
        .assert_prints(phrases);
}

#[test]
fn butane_for_other_systems_and_bare_ignition_are_recognised() {
    let butane = "variant: fcos\nversion: 1.5.0\n";
    assert_refused(butane, &["Butane", "variant: openshift"]);

    let ignition = r#"{"ignition": {"version": "3.2.0"}}"#;
    assert_refused(ignition, &["bare Ignition", "--ignition"]);
}

#[test]
fn an_unrendered_template_is_recognised() {
    let as_a_value = [HEADER, "metadata:\n  name: {{ .Values.name }}\n"].concat();
    assert_refused(as_a_value, &["unrendered template", "helm template", ":4:"]);

    let around_the_object = ["{{- if .Values.on }}\n", HEADER, "{{- end }}\n"].concat();
    assert_refused(around_the_object, &["unrendered template"]);

    let in_a_string = [HEADER, "metadata:\n  name: \"50-{{ .Values.role }}\"\n"].concat();
    assert_refused(in_a_string, &["unrendered template"]);
}

#[test]
fn a_syntax_error_is_given_with_its_line() {
    let tab = [HEADER, "metadata:\n\tname: a\n"].concat();
    assert_refused(tab, &["a tab indents", ":4:"]);

    let uneven_indentation = [HEADER, "metadata:\n  name: a\n labels: {}\n"].concat();
    assert_refused(uneven_indentation, &["not valid YAML", ":5:"]);

    let truncated_json = "{\"kind\": \"List\",\n \"items\": [";
    assert_refused(truncated_json, &["not valid JSON", ":2:"]);
}

#[test]
fn text_that_was_pasted_from_a_web_page_is_recognised() {
    let fenced = ["```yaml\n", HEADER, "```\n"].concat();
    assert_refused(fenced, &["Markdown code fence"]);

    let no_break_space = [HEADER, "metadata:\n  name:\u{a0}a\n  labels: {}\n"].concat();
    assert_refused(no_break_space, &["no-break space"]);
}

#[test]
fn an_unreadable_encoding_is_named() {
    let latin_1 = b"# ok\n# caf\xe9\n";
    assert_refused(latin_1, &["not UTF-8", ":2:"]);

    let unmarked_utf16 = utf16(&examples_as_yaml(), u16::to_le_bytes);
    let phrases = [
        "UTF-16 without a byte order mark",
        "save the file as UTF-8",
        ":1:",
    ];
    assert_refused(unmarked_utf16, &phrases);
}

#[test]
fn a_wrong_api_version_is_reported() {
    let other_group = "apiVersion: other/v1\nkind: MachineConfig\nspec: {kernelArguments: [a]}\n";
    assert_refused(other_group, &["\"other/v1\" is not known"]);

    let remedy = "apiVersion: machineconfiguration.openshift.io/v1 ";
    assert_refused(HEADER.replace("/v1", "/v1alpha1"), &[remedy]);
    assert_refused(HEADER.replace("openshift", "openshfit"), &[remedy]);
}

#[test]
fn a_wrong_or_missing_kind_is_reported() {
    let lower_case = HEADER.replace("MachineConfig", "machineconfig");
    assert_refused(lower_case, &["kind: MachineConfig"]);

    assert_refused("spec: {kernelArguments: [a]}\n", &["kind is missing"]);
}

#[test]
fn metadata_that_the_api_server_would_refuse_is_reported() {
    let invalid_name = [HEADER, "metadata: {name: 50_Motd}\n"].concat();
    assert_refused(invalid_name, &["metadata.name", "lower-case"]);

    let boolean_label = [HEADER, "metadata: {name: a, labels: {b: true}}\n"].concat();
    assert_refused(boolean_label, &["metadata.labels.b", "quotes"]);
}

#[test]
fn of_two_equal_keys_the_last_counts_as_with_kubectl() {
    let folder = Folder::new();
    let worker_config = fs::read_to_string(examples().join("chrony.yaml")).unwrap();
    let master_role_first = format!("  labels:\n    {ROLE_LABEL}: master\n");
    let with_two_roles = worker_config.replace("  labels:\n", &master_role_first);
    folder.write("a.yaml", with_two_roles);

    // The default pool is `worker`, so the file is rendered only if the second role counts.
    folder
        .mco("render -f a.yaml")
        .assert_exit(0)
        .assert_prints(&["/etc/chrony.conf"])
        .assert_prints(&["warning: this key stands twice", "a.yaml:14:"]);
}
